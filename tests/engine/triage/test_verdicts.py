"""Each triage ends in one verdict, which the report's symptom decides."""

import json
from pathlib import Path

import jsonschema_rs
import pytest

from tests.support.commands import cli, cli_json
from tests.support.reports import fenced
from tests.support.wheels import torch_wheel, wheel
from torchbisect import triage

QUICK = {"steady": True, "verdict_only": True}
FLAGS = ["--steady", "--verdict-only"]
BODIES = {
    "-": "return 1",
    "E": "raise ValueError('cannot scale a single value')",
    "O": "raise KeyError('an old layout')",
    "2": "return 2",
    "W": "warnings.warn('scaling a value is not reliable'); return 1",
}
CODE = fenced("from torch.ops import scale\nprint('scaled', scale())")
ERROR = fenced("ValueError: cannot scale a single value", "")


@pytest.fixture
def releases(empty_index):
    """Publishes 2.5.0 and later ones, each with the `scale` of its letter."""

    def publish(letters, bodies=BODIES):
        for minor, letter in enumerate(letters, 5):
            ops = f"import warnings\ndef scale():\n    {bodies[letter]}\n"
            empty_index.add(
                torch_wheel(f"2.{minor}.0", files={"torch/ops.py": ops}),
                uploaded=f"2025-0{minor}-01",
            )
        return empty_index

    return publish


def report(text):
    Path("report.md").write_text(text)
    return "report.md"


def ends(found):
    return [each.version for each in found.bisection.changes[0].releases]


def written():
    return {each.name for each in Path("report_triage").iterdir()} & {"issue.md", "reply.md"}


@pytest.mark.parametrize(
    ("letters", "verdict", "files", "says"),
    [
        ("--EE", "regression", {"issue.md"}, "torch 2.7.0 broke report."),
        ("-EE-", "fixed", {"issue.md", "reply.md"}, "torch 2.8.0 has the fix. torch 2.6.0 broke"),
        ("EEE-", "fixed", {"issue.md", "reply.md"}, "torch 2.8.0 fixed report."),
        ("OEEE", "always", {"issue.md"}, "torch 2.6.0, 2.7.0 and 2.8.0"),
        (
            "--EO",
            "regression",
            {"issue.md"},
            "2.8.0, the newest that was searched, fails in another way",
        ),
        ("----", "not_reproduced", {"reply.md"}, "never showed the report's error"),
        ("--OO", "not_reproduced", {"reply.md"}, "ran on torch 2.5.0 and 2.6.0"),
        ("OOOO", "other_failure", {"reply.md"}, "another reason than the report's: KeyError"),
    ],
)
def test_an_error_decides_the_verdict(releases, letters, verdict, files, says):
    releases(letters)
    done = cli("triage", report(f"It fails on torch 2.7.0.\n{CODE}{ERROR}"), *FLAGS, status=None)
    first = done.stdout.partition("\n\n")[0].replace("\n", " ")
    assert first.startswith(f"Verdict: {verdict}.")
    assert says in first
    assert "Further runs changed" not in done.stdout
    assert written() == files
    for name in files:
        assert f"Verdict: {verdict}." in Path("report_triage", name).read_text()[:60]


def test_the_pasted_output_is_the_bad_one_although_it_is_the_older(releases):
    releases("22--")
    found = triage(report(f"{CODE}It prints:\n" + fenced("scaled 2", "")), **QUICK)
    assert (found.verdict, found.symptom.matched, ends(found)) == (
        "fixed",
        True,
        ["2.6.0", "2.7.0"],
    )
    assert not found.bisection.changes[0].bug_is_new
    assert "Please upgrade to torch 2.7.0 or later." in found.reply
    again = triage("report.md", **QUICK)
    assert (again.verdict, ends(again)) == ("fixed", ends(found)), "stored runs give the same"


def test_a_small_repro_that_keeps_only_another_difference_is_dropped(releases):
    releases("-C", BODIES | {"C": "print('now scaling'); return 2"})
    code = fenced("from torch.ops import scale\nvalue = scale()\nprint('scaled', value)")
    found = triage(report(code + fenced("scaled 2", "")), steady=True, until="release")
    assert (found.verdict, found.shrunk) == ("regression", None)
    assert "print('scaled', value)" in found.markdown
    assert not Path("report_triage/small_repro.py").exists()


def test_a_bug_that_ended_before_the_release_of_the_dump_is_not_the_reporters(releases):
    releases("E---")
    found = triage(report(f"{CODE}{ERROR}PyTorch version: 2.7.0\n"), **QUICK)
    assert (found.verdict, found.symptom.versions("no")) == ("not_reproduced", ["2.7.0", "2.8.0"])


def test_runs_overrule_the_versions_in_prose(releases):
    releases("---E")
    found = triage(report(f"It works on torch 2.8, and fails on 2.5.\n{CODE}{ERROR}"), **QUICK)
    assert (found.verdict, ends(found)) == ("regression", ["2.7.0", "2.8.0"])


@pytest.mark.parametrize(
    ("searched", "verdict"), [("2.5..2.6", "regression"), ("2.5..2.7", "not_reproduced")]
)
def test_other_words_count_only_if_the_reporters_release_is_not_searched(
    releases, searched, verdict
):
    releases("-RR", BODIES | {"R": "raise ValueError('one value is too few')"})
    found = triage(report(f"It fails on torch 2.7.0.\n{CODE}{ERROR}"), torch=searched, **QUICK)
    assert (found.verdict, found.symptom.matched) == (verdict, False)


def test_a_dump_of_a_later_release_does_not_keep_the_search_from_a_passing_one(releases):
    releases("-RR", BODIES | {"R": "raise ValueError('one value is too few')"})
    found = triage(report(f"{CODE}{ERROR}PyTorch version: 2.7.0\n"), torch="2.5..2.6", **QUICK)
    assert (found.verdict, ends(found)) == ("regression", ["2.5.0", "2.6.0"])


def test_a_pass_after_the_release_of_the_dump_rules_out_no_older_one(releases):
    releases("-EE-")
    text = f"{CODE}{ERROR}PyTorch version: 2.7.0\n"
    found = triage(report(text), torch="2.5,2.6,2.8", **QUICK)
    assert (found.verdict, ends(found)) == ("fixed", ["2.5.0", "2.6.0"])


def test_an_error_that_the_script_only_prints_is_seen(releases):
    releases("-E")
    code = "from torch.ops import scale\ntry:\n    scale()\nexcept Exception as e:\n"
    code += "    print(f'{type(e).__name__}: {e}')"
    found = triage(report(fenced(code) + ERROR), **QUICK)
    assert (found.verdict, found.bisection.check) == ("regression", "output")


def test_a_warning_chooses_its_check(releases):
    releases("-W")
    warning = fenced("a.py:3: UserWarning: scaling a value is not reliable", "")
    found = triage(report(f"# A new warning\n{CODE}{warning}"), **QUICK)
    assert (found.verdict, found.bisection.check) == ("regression", "warnings")


def test_a_change_that_is_not_the_reports_is_not_written_up(releases):
    releases("-O")
    answer = cli_json(
        "triage", report(CODE + ERROR), "--good", "2.5", "--bad", "2.6", *FLAGS, status=3
    )
    assert (answer["verdict"], answer["symptom"]["matched"]) == ("not_reproduced", False)
    assert written() == {"reply.md"}


ON_CUDA = fenced("from torch.ops import scale\ndevice = 'cuda'\nscale()")


@pytest.mark.parametrize(
    ("letters", "text"),
    [
        ("--", ON_CUDA + ERROR),
        ("OO", ON_CUDA + ERROR),
        ("OO", ON_CUDA),
        ("-2", f"# Other values on MPS\n{CODE}"),
    ],
)
def test_a_report_for_another_device_is_not_judged_by_the_cpu(releases, letters, text):
    releases(letters)
    assert triage(report(text), **QUICK).verdict == "needs_hardware"


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("import torch\ntorch.save(net, path)", "no_repro"),
        ("save(\n    a=1\n    b=2,\n)", "no_repro"),
        ("import torch\nopen('weights.pt')", "other_failure"),
    ],
)
def test_a_failure_of_the_set_up_is_never_the_bug(releases, code, verdict):
    releases("--")
    found = triage(report(f"Saving fails.\n{fenced(code)}"), **QUICK)
    assert (found.verdict, found.markdown, written()) == (verdict, "", {"reply.md"})


def test_your_script_is_matched_with_a_report_that_has_none(releases, script):
    releases("-E")
    report(f"It fails.\n{ERROR}")
    right, wrong = (
        "from torch.ops import scale\nscale()",
        "import torch\nraise ValueError('made up')",
    )
    verdicts = [triage("report.md", repro=script(each), **QUICK).verdict for each in (right, wrong)]
    assert verdicts == ["regression", "other_failure"]


def test_of_two_scripts_the_one_with_the_symptom_is_taken(releases):
    releases("-E")
    found = triage(report(fenced("import torch\nprint(torch.release)") + CODE + ERROR), **QUICK)
    assert found.verdict == "regression"
    assert "scale()" in Path("report_triage/repro.py").read_text()


def test_a_package_of_the_dump_is_added_when_a_run_lacks_it(releases):
    bodies = {"-": "return 1", "E": f"import helper; {BODIES['E']}"}
    index = releases("-E", bodies)
    for version in ("1.0", "2.0"):
        index.add(wheel("helper", version))
    found = triage(report(f"{CODE}{ERROR}[pip3] helper==1.0\n"), **QUICK)
    assert found.verdict == "regression"
    assert found.mended == ["It needs helper==1.0, which the report's dump lists."]
    assert '"helper==1.0"' in Path("report_triage/repro.py").read_text()


@pytest.mark.real_uv
def test_a_dependency_that_has_moved_on_is_pinned_as_of_the_report(releases):
    index = releases("-E")
    calls = {"lib/__init__.py": "from torch.ops import scale\nscale()\n"}
    index.add(wheel("lib", "1.0", calls), uploaded="2025-05-20")
    index.add(wheel("lib", "2.0"), uploaded="2025-09-01")
    found = triage(
        report("It fails on torch 2.6.0.\n" + fenced("import torch, lib\nprint(1)") + ERROR),
        **QUICK,
    )
    assert found.verdict == "regression"
    assert "lib==1.0" in found.mended[0]


@pytest.mark.real_uv
def test_a_pinned_library_that_its_own_dependency_has_broken_is_no_regression(releases, script):
    index = releases("--")
    index.add(
        wheel("lib", "1.0", {"lib/__init__.py": "import lib_core\n"}, ["lib-core"]),
        uploaded="2025-05-20",
    )
    index.add(wheel("lib-core", "1.0"), uploaded="2025-05-01")
    broken = "import torch\nif torch.release >= (2, 6): raise ValueError('too new')\n"
    index.add(wheel("lib-core", "2.0", {"lib_core/__init__.py": broken}), uploaded="2025-09-01")
    own = script("import lib", header='dependencies = ["lib==1.0"]')
    found = triage(report("Exporting fails."), repro=own, **QUICK)
    assert found.verdict == "not_reproduced"
    assert "lib-core==1.0" in found.mended[0]


@pytest.mark.real_uv
@pytest.mark.real_runs
def test_a_missing_launcher_is_added(releases):
    start = "import os, subprocess, sys\ndef main():\n    os.environ['RANK'] = '0'\n"
    start += "    sys.exit(subprocess.call([sys.executable, sys.argv[-1]]))\n"
    points = {
        "launcher-1.dist-info/entry_points.txt": "[console_scripts]\ntorchrun = launcher:main\n"
    }
    releases("-E").add(wheel("launcher", "1", {"launcher.py": start} | points))
    code = "import os, launcher\nfrom torch.ops import scale\nos.environ['RANK']\nscale()"
    found = triage(report(fenced(code) + ERROR), **QUICK)
    assert found.verdict == "regression"
    assert "torchrun" in found.mended[0]


def test_one_release_saves_and_the_other_loads(releases):
    releases("-2")
    save = "import json\nfrom torch.ops import scale\njson.dump(scale(), open('m.json', 'w'))"
    load = "import json\nfrom torch.ops import scale\nassert json.load(open('m.json')) == scale()"
    text = f"Save with torch 2.5:\n{fenced(save)}Then load with torch 2.6:\n{fenced(load)}"
    found = triage(report(text), **QUICK)
    assert (found.verdict, ends(found)) == ("regression", ["2.5.0", "2.6.0"])


def test_a_reporters_text_stays_text_in_the_reply(releases):
    releases("--")
    steps = fenced("sudo ping @someone <b> '#12'", "bash")
    reply = triage(report(steps + CODE + ERROR), **QUICK).reply
    assert "`sudo ping @someone <b> '#12'`" in reply


def test_an_answer_fits_the_schema_of_the_skill(releases):
    releases("-E")
    cli("skill", "--to", "skill")
    answer = cli_json("triage", report(CODE + ERROR), *FLAGS)
    schema = json.loads(Path("skill/schemas/triage.json").read_text())
    jsonschema_rs.validate(schema, answer)
    text = Path("skill/SKILL.md").read_text()
    assert text == cli("skill").stdout
    for verdict in schema["properties"]["verdict"]["anyOf"][0]["enum"]:
        assert f"| `{verdict}` |" in text


def test_the_service_gives_the_same_verdicts(releases, serve):
    releases("-E")
    service = serve()
    for name, text in (("regression", CODE + ERROR), ("no_repro", ERROR)):
        job = service.begin("triages", repro=name, report=text, steady=True, budget=0.01)
        assert service.outcome(job)["answer"]["verdict"] == name
