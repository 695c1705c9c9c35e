from tests.support.wheels import torch_wheel
from torchbisect import matrix

PROBE = """
import os, subprocess, sys

def probe(log):
    library = os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/probe.so"
    open(library, "w").close()
    code = f"print(file=open({log!r}, 'a'))  # cdll.LoadLibrary({library!r})"
    subprocess.check_call([sys.executable, "-c", code])
"""


def test_a_probe_that_has_loaded_is_not_repeated_in_warm_runs(empty_index, script, tmp_path):
    files = {
        "torch/_inductor/__init__.py": "from .cpu_vec_isa import probe",
        "torch/_inductor/cpu_vec_isa.py": PROBE,
        "torch/probing.py": "def run(log):\n    from ._inductor import probe\n    probe(log)",
    }
    empty_index.add(torch_wheel("2.8.0", files=files))
    log = tmp_path / "probes"
    repro = script(f"import torch.probing\ntorch.probing.run({str(log)!r})")

    def probes(**options):
        log.write_text("")
        (cell,) = matrix(repro, torch="2.8", fresh=True, writable=log, **options).cells
        assert cell.result.outcome == "pass"
        return len(log.read_text())

    # The first run shows which modules to import ahead.
    assert [probes(), probes(), probes(), probes(cold=True)] == [1, 1, 0, 1]
