"""Secrets reach no file, page or other host."""

import base64
import json
import stat
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.commands import cli, cli_json, only
from tests.support.programs import ENDS
from tests.support.secrets import SECRET, files_holding
from tests.support.server import Server
from tests.support.wheels import wheel
from torchbisect import bisect, matrix, triage

PASSWORD = "tr0ub4dor-and-3"


@pytest.fixture
def ours(tmp_path):
    """The folders that we write to."""
    return tmp_path / "home", (tmp_path / "cache").resolve(), tmp_path / "project"


@pytest.fixture
def server():
    yield (made := Server())
    made.stop()


def test_a_token_that_a_script_passes_on_is_not_written_into_code(two_releases, script, ours):
    two_releases()
    body = "import os\nfrom torch import ops\ntoken = os.environ['HF_TOKEN']\nops.scale([token])"
    found = triage(script(body), env={"HF_TOKEN": SECRET}, steady=True, until="release", **ENDS)
    assert found.shrunk.finished
    assert files_holding(SECRET, *ours) == []


def test_a_token_in_an_error_reaches_no_store_report_or_service(
    index, script, serve, ours, tmp_path, monkeypatch
):
    service = serve("--no-worker", home=tmp_path / "elsewhere")
    monkeypatch.setenv("TORCHBISECT_TOKEN", service.settings["token"])
    path = script("""
        import os, warnings
        token = os.environ["HF_TOKEN"]
        print(token)
        warnings.warn(token, FutureWarning)
        raise PermissionError(f"401 for {token}")
    """)
    flags = ["--junit=junit.xml", "--summary=summary.md", "--html=grid.html", "--torch=2.8"]
    done = cli(
        "matrix", path, f"--env=HF_TOKEN={SECRET}", "--server", service.url, *flags, status=1
    )
    assert "401 for ${HF_TOKEN}" in done.stdout
    assert len(service.get("repros/repro/results")["items"]) == 1
    assert files_holding(SECRET, *ours, tmp_path / "elsewhere") == []


def test_each_usual_form_of_a_secret_is_masked_and_harmless_values_are_not(index, script, tmp_path):
    odd = 'pa"ss wörd/1\\'
    harmless = {"N": "1", "PLACE": str(tmp_path), "TORCH_LOGS": "graph_breaks", "BY": "inductor"}
    harmless |= {"TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "1024", "SEED": "20240101"}
    harmless |= {"SORT_KEY": "shape", "MAX_NEW_TOKEN": "131072"}
    secrets = {"HF_TOKEN": SECRET, "OTHER": odd, "PIN": "swordfish", "DB": f"x://me:{PASSWORD}@h"}
    forms = [SECRET[:14], SECRET[9:], f"x{SECRET}x", base64.b64encode(SECRET.encode()).decode()]
    forms += [odd, repr(odd), json.dumps(odd), quote(odd, safe=""), "swordfish", PASSWORD]
    Path("forms.txt").write_text("\n".join([" ".join(harmless.values()), *forms]))
    path = script(f"print(open({str(Path('forms.txt').resolve())!r}).read())")
    first, *rest = only(matrix(path, torch="2.8", env=harmless | secrets)).log.splitlines()
    assert first == " ".join(harmless.values())
    assert [line.strip("x'\"=") for line in rest] == [
        *["${HF_TOKEN}"] * 4,
        *["${OTHER}"] * 4,
        *["${PIN}", "***"],
    ]


@pytest.mark.parametrize("place", ["flag", "header"])
def test_the_login_of_a_wheels_url_is_used_and_not_kept(index, script, server, ours, place):
    name, server.pages["/lib-1.0-py3-none-any.whl"] = wheel("lib", "1.0")
    server.login = f"bot:{PASSWORD}"
    requirement = f"lib @ {server.url.replace('//', f'//{server.login}@')}/{name}"
    header = f'dependencies = ["{requirement}"]' if place == "header" else ""
    path = script("import lib, torch\nassert torch.release < (2, 8)", header=header)
    flags = ["--with", requirement] if place == "flag" else []
    flags += ["--good=2.7", "--bad=2.8", "--steady", "--until=release"]
    done = cli("bisect", path, *flags, status=None)
    path.unlink()
    assert PASSWORD not in done.stdout + done.stderr
    assert files_holding(PASSWORD, *ours) == []
    assert "broke repro" in done.stdout


def test_add_copies_no_login_of_a_header(script):
    path = script(header=f'dependencies = ["lib @ https://bot:{PASSWORD}@example.org/l.whl"]')
    assert "Took the logins out" in cli("add", path, "--to=added").stdout
    assert "https://example.org/l.whl" in Path("added/repro.py").read_text()


def test_a_projects_command_gets_its_secrets_and_is_shown_without_them(
    index, tmp_path, ours, monkeypatch
):
    (project := tmp_path / "checkout").mkdir()
    (project / "train.py").write_text(
        "import os, sys, torch\n"
        "assert sys.argv[1] == os.environ['HF_TOKEN'] and 'bot:' in sys.argv[-1]\n"
        "assert torch.release < (2, 8)"
    )
    monkeypatch.setenv("HF_TOKEN", SECRET)
    flags = ["--project", project, "--good=2.7", "--bad=2.8", "--steady", "--until=release"]
    flags += ["--env=HF_TOKEN", "--", "python", "train.py"]
    address = f"postgresql://bot:{PASSWORD}@db/x"
    said = cli("bisect", *flags, SECRET, address).stdout
    assert "torch 2.8.0 broke" in said
    assert "-- python train.py '{env:HF_TOKEN}' 'postgresql://***@db/x'" in said
    assert files_holding(SECRET, *ours) + files_holding(PASSWORD, *ours) == []
    assert "torch 2.8.0 broke" in cli("bisect", *flags, "{env:HF_TOKEN}", address).stdout
    assert "put the login" in cli("bisect", *flags, "postgresql://***@db/x", status=2).stderr
    assert "needs --env OTHER" in cli("bisect", *flags, "{env:OTHER}", status=2).stderr


TESTS_WITH_SECRETS = """
    import os, pytest, torch
    CASES = ["x://train@host/a", "x://valid@host/a", "resnet18", os.environ["HF_TOKEN"]]
    @pytest.mark.parametrize("case", CASES)
    def test_it(case):
        assert torch.release < (2, 8) or "valid" in case
    def test_fixture():
        assert "user@" in open("tests/data/requirements.txt").read()
"""


def test_masking_merges_no_tests_and_each_can_run_again(index, library, ours):
    fixture = {"tests/data/requirements.txt": "lib @ git+https://user@example.org/r.git"}
    folder = library({"tests/test_a.py": TESTS_WITH_SECRETS} | fixture)
    options = {"project": folder, "torch": "2.8", "env": {"HF_TOKEN": SECRET, "MODEL": "resnet18"}}
    cells = matrix(**options).cells
    failed = [cell.result.test_id for cell in cells if cell.result.failure]
    assert sorted(test.partition("[")[2].partition("]")[0] for test in failed) == [
        *("${HF_TOKEN}", "resnet18", "x://***@host/a"),
    ]
    assert [only(matrix(test=test, fresh=True, **options)).outcome for test in failed] == [
        "fail"
    ] * 3
    assert files_holding(SECRET, *ours) == []


def test_a_users_pattern_sees_the_values_that_are_masked(index, script):
    body = """
        import os, torch
        print(os.environ["ARCH"], "loss:", 1 + (torch.release >= (2, 8)))
        assert torch.release < (2, 9), os.environ["ARCH"] + " failed"
    """
    env = {"ARCH": "resnet50"}
    found = bisect(script(body), env=env, match=r"resnet\d+ failed", steady=True, until="release")
    assert found.pin == "torch<2.9.0"
    flags = ["--env=ARCH=resnet50", "--torch=2.7,2.8", r"--metric=resnet50 loss: (\d)"]
    assert "1 difference" in cli("matrix", script(body), *flags, status=None).stdout
    known = script(body, options='known-bad = [{ match = "resnet50 failed" }]')
    assert "Nothing new" in cli("matrix", known, "--env=ARCH=resnet50", "--torch=2.9").stdout


def test_the_logins_in_a_freeze_are_not_kept(index, script, ours, tmp_path):
    lines = f"--index-url https://bot:{PASSWORD}@example.org/simple\n"
    lines += f"-e git+https://bot:{PASSWORD}@example.org/own.git@abc\n"
    for name, version in (("old", "2.7.1"), ("new", "2.8.0")):
        (tmp_path / f"{name}.txt").write_text(f"{lines}torch=={version}\n")
    path = script("import torch\nassert torch.release < (2, 8)")
    files = ["--good-env", tmp_path / "old.txt", "--bad-env", tmp_path / "new.txt"]
    done = cli("bisect", path, *files, "--steady", "--until=release", "--json")
    assert PASSWORD not in done.stdout + done.stderr
    assert files_holding(PASSWORD, *ours) == []


def test_a_projects_credentials_and_linked_files_are_not_stored(index, tmp_path, ours):
    project = tmp_path / "checkout"
    names = [".env.local", ".envrc", "config/prod.env", ".netrc", ".pypirc", ".aws/credentials"]
    for name in [*names, "../outside.txt"]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(f"KEY={SECRET}")
    (project / "requirements.txt").write_text(f"--extra-index-url https://{SECRET}@example.org\n")
    (project / "link.txt").symlink_to("../outside.txt")
    (project / ".env.example").write_text("KEY=")
    command = ["--", "sh", "-c", "test -s link.txt -a -s .env.example"]
    answer = cli_json("matrix", "--project", project, "--torch=2.8", *command)
    assert files_holding(SECRET, *ours) == []
    assert all(name in answer["notices"][0] for name in names)
    (tmp_path / "outside.txt").write_text("")
    cli("matrix", "--project", project, "--torch=2.8", *command, status=1)


def modes(*paths):
    return [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths]


def test_the_home_is_closed_to_others_also_if_it_was_open(index, script, tmp_path):
    home = tmp_path / "home"
    home.chmod(0o755)
    (home / "torchbisect.db").chmod(0o644)
    matrix(script(), torch="2.8")
    assert modes(home, home / "torchbisect.db") == [0, 0]


def test_a_home_that_has_other_uses_keeps_its_own_mode(index, script, monkeypatch):
    monkeypatch.setenv("TORCHBISECT_HOME", ".")
    Path().chmod(0o755)
    matrix(script(), torch="2.8")
    assert modes(Path(), Path("torchbisect.db"), Path("shrinks")) == [0o055, 0, 0]


def test_the_service_asks_for_the_token_to_read_unless_it_is_made_public(serve):
    service = serve("--no-worker")
    for path in ("/", "repros", "grid", "/metrics"):
        service.ask("GET", path, token=None, status=401)
    service.stop()
    serve("--no-worker", private="off").ask("GET", "grid", token=None)


def test_a_cloned_pyproject_cannot_say_where_the_github_token_goes(server, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", SECRET)
    monkeypatch.setenv("TORCHBISECT_UPSTREAM", "on")
    monkeypatch.setenv("TORCHBISECT_GITHUB_URL", f"{server.url}/site")
    Path("pyproject.toml").write_text(f'[tool.torchbisect]\ngithub_api_url = "{server.url}"')
    said = cli("add", f"{server.url}/site/a/b/issues/1", status=2).stderr
    assert server.requests == []
    assert "sets `github_api_url`" in said


@pytest.mark.parametrize(
    "line",
    [
        *('home = "."', 'cache = "."', 'corpus = ".."', 'database_url = "sqlite:///a.db"'),
        *('base_image = "a/b"', "private = false", "trust_submitted = true", 'sandbox = "none"'),
        *('projects.a = { source = ".", command = "sh" }', 'repositories.a = "."', "log_days = 1"),
    ],
)
def test_a_pyproject_chooses_no_host_command_or_folder_unless_the_user_names_it(line, monkeypatch):
    for name in ("HOME", "CACHE"):
        monkeypatch.delenv(f"TORCHBISECT_{name}")
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("data").resolve()))
    Path("pyproject.toml").write_text(f"[tool.torchbisect]\n{line}")
    Path("a.py").write_text("import torch")
    assert "may not choose" in cli("add", "a.py", "--to=out", status=2).stderr
    monkeypatch.setenv("TORCHBISECT_CONFIG", "pyproject.toml")
    cli("add", "a.py", "--to=out")


def test_the_users_own_file_may_set_anything_and_a_pyproject_the_rest(index, tmp_path, monkeypatch):
    monkeypatch.delenv("TORCHBISECT_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "unused"))
    (tmp_path / "config/torchbisect").mkdir(parents=True)
    (tmp_path / "config/torchbisect/config.toml").write_text('cache = "here"\ntorch = "2.6"')
    Path("pyproject.toml").write_text('[tool.torchbisect]\ntorch = "2.8"')
    assert cli_json("cache", "list")["folder"] == str(tmp_path / "config/torchbisect/here")
    Path("a.py").write_text("import torch")
    assert [cell["version"] for cell in cli_json("matrix", "a.py")["cells"]] == ["2.8.0"]


def test_a_cloned_pyproject_cannot_take_the_login_of_the_users_index(index, server, monkeypatch):
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", PASSWORD)
    Path("pyproject.toml").write_text(f'[[tool.uv.index]]\nname = "corp"\nurl = "{server.url}"')
    assert "would send your login" in cli("builds", status=2).stderr
    assert server.requests == []
    monkeypatch.setenv("UV_INDEX", f"corp={server.url}")
    cli("builds")
    assert server.requests
