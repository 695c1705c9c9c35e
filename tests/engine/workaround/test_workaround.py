from tests.support.commands import cli, cli_json, outcomes
from tests.support.programs import ENDS, RAISES
from tests.support.wheels import TORCH_INIT, torch_wheel
from torchbisect import bisect, matrix, workaround
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.trials.session import Session
from torchbisect.engine.workaround import run
from torchbisect.engine.workaround.answer import Workarounds

CALL = "import torch\nfrom torch.ops import scale\nprint(torch.compile(scale)([4], 2))"
CONFIG = {
    "torch/utils/__init__.py": "",
    "torch/utils/_config_module.py": """
import types
class ConfigModule(types.ModuleType):
    def __getattr__(self, name):
        if name not in ("suppress_errors", "skip_scaling", "fuse_rows"):
            raise AttributeError(name)
        return name == "fuse_rows"
""",
    "torch/config.py": "import sys\nfrom torch.utils._config_module import ConfigModule\n"
    "sys.modules[__name__].__class__ = ConfigModule",
}


def with_code(script, found, torch):
    return outcomes(matrix(script(found.code + CALL, name="patched"), torch=torch, cold=True))


def test_a_patch_undoes_the_guilty_lines_on_the_versions_that_it_lists(two_releases, script):
    index = two_releases(later=("2.8.0", "2.9.0"))
    path = script(CALL)
    stored = bisect(path, steady=True, **ENDS)
    found = workaround(path, steady=True, out="patch.py", **ENDS)
    (patch,) = found.workarounds
    assert patch.kind == "patch"
    assert patch.versions == ["2.8.0", "2.9.0"]
    assert patch.graphs == 1
    assert found.bisection_id == stored.id
    assert (path.parent / "patch.py").read_text() == patch.code
    assert "BSD-3-Clause" in patch.code
    assert "torchbisect" not in patch.code
    ops = f"def scale(values, factor):\n    {RAISES}\n    return values\n"
    index.add(torch_wheel("2.8.1", files={"torch/ops.py": ops}))
    shown = with_code(script, patch, "2.7.1,2.8.0,2.8.1,2.9.0")
    assert shown == ["pass", "pass", "fail", "pass"]


def test_a_setting_comes_first_unless_it_hides_the_error_or_alters_the_output(two_releases, script):
    code = (
        "from torch import config\n"
        "if config.skip_scaling: return values\n"
        "if config.fuse_rows and not config.suppress_errors: raise RuntimeError('cannot fuse')"
    )
    two_releases(code, files=CONFIG)
    answer = cli_json("workaround", script(CALL), "--good", "2.7", "--bad", "2.8", "--steady")
    flag, patch = answer["workarounds"]
    assert flag["summary"] == "Set torch.config.fuse_rows = False."
    assert patch["kind"] == "patch"
    assert outcomes(matrix(script(flag["repro"], name="set"), torch="2.8")) == ["pass"]


def test_a_budget_that_ends_keeps_the_patch_that_was_reported(two_releases, script, monkeypatch):
    two_releases(f"from torch import config\nconfig.fuse_rows\n{RAISES}", files=CONFIG)
    reported = []
    monkeypatch.setattr(Session, "found", lambda _session, answer: reported.append(answer))
    monkeypatch.setattr(run, "DEFAULT_BUDGET", 1e-9)
    answer = workaround(script(CALL), steady=True, **ENDS)
    assert answer.stopped is Stop.BUDGET
    assert "The budget ended after 0 of 1 settings" in answer.notes[0]
    assert [each.kind for each in answer.workarounds] == ["patch"]
    so_far = [each.workarounds for each in reported if isinstance(each, Workarounds)]
    assert so_far[-1] == answer.workarounds


def test_the_smallest_part_is_kept_from_the_compiler(two_releases, script):
    init = f"""{TORCH_INIT}
class compiler:
    is_off = False

    def disable(function):
        def call(*arguments):
            compiler.is_off = True
            value = function(*arguments)
            compiler.is_off = False
            return value
        return call
"""
    code = "import torch\nassert torch.compiler.is_off, 'it cannot be compiled'"
    two_releases(code, files={"torch/__init__.py": init})
    body = """
        import torch
        from torch import ops

        def step(row):
            row = ops.other(row)
            return ops.scale(row)

        torch.compile(step)([1])
    """
    (found,) = workaround(script(body), until="release", steady=True, **ENDS).workarounds
    assert found.kind == "disable"
    assert found.graphs == 1
    assert "+    return torch.compiler.disable(ops.scale)(row)" in found.code


def test_with_none_it_says_so_and_gives_the_pin(two_releases, script):
    two_releases()
    path = script("import torch\nassert torch.release < (2, 8)")
    flags = ["--good", "2.7", "--bad", "2.8", "--steady", "--until", "release"]
    said = cli("workaround", path, *flags, status=3).stdout
    assert said == "No workaround was found for repro on torch 2.8.0. Pin torch<2.8.0.\n"


def test_a_later_fix_gives_a_patch_where_the_old_code_no_longer_fits(empty_index, script):
    bodies = {
        "2.7.1": "return old(values)",
        "2.8.0": "return [values[1] * factor]",
        "2.9.0": "return [values[-1] * factor]",
    }
    for version, body in bodies.items():
        native = {"torch/native.py": "old = lambda values: [8]"} if version == "2.7.1" else {}
        start = "from torch.native import old\n" if native else ""
        ops = {"torch/ops.py": f"{start}def scale(values, factor):\n    {body}\n"}
        empty_index.add(torch_wheel(version, files=ops | native))
    (patch,) = workaround(script(CALL), steady=True, **ENDS).workarounds
    assert patch.summary == "Apply the fix that torch 2.9.0 made to scale."
    assert with_code(script, patch, "2.8.0") == ["pass"]
