"""Reading a file's history from GitHub, and from a clone, with no run."""

import pytest

from tests.support.repository import Repository
from torchbisect.engine.bisect.causes import Operator
from torchbisect.engine.bisect.lines.diffing import diff
from torchbisect.engine.bisect.lines.hunks import SourceFile
from torchbisect.engine.bisect.lines.line_history import LineHistory
from torchbisect.engine.bisect.operators.suspects import find_kernel_suspects
from torchbisect.engine.history.git import FileChange, GitHistory
from torchbisect.engine.history.github import GitHub
from torchbisect.engine.history.github_range import GitHubRange
from torchbisect.engine.history.github_requests import GitHubError
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings

FILE = "src/lib/a.py"


def code(factor, other=0):
    return f"def f(x):\n    x += 1\n    return x * {factor}\n\ndef g():\n    return {other}\n"


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path / "upstream")
    made.commit_all([("Start", {FILE: code(2), "src/lib/b.py": ""})])
    made.git("tag", "old")
    return made


@pytest.fixture
def server(repository, serve_github):
    return serve_github(repository.folder, "owner/lib")


@pytest.fixture
def connect(server, tmp_path):
    return lambda: GitHub(load_settings(), "owner/lib", tmp_path / "github", Progress())


@pytest.fixture
def writers(connect):
    def find(paths=("lib/a.py", "lib/a.py"), old="old"):
        github = connect()
        history = GitHubRange(github, github.find(old), github.find("main"))
        guilty = diff(paths, SourceFile(code(2)), SourceFile(code(3)))
        return [touch.edit.commit.title for touch in LineHistory(guilty, history).touches()]

    return find


@pytest.mark.parametrize("has_patches", [True, False])
def test_a_renamed_file_is_followed_across_pages(repository, server, writers, has_patches):
    rename = {FILE: None, "src/lib/z.py": code(3), "src/lib/b.py": "x = 1\n", "README": "a"}
    repository.commit_all([("Fault", {FILE: code(3)}), ("Rename", rename)])
    server.has_patches, server.files_per_page = has_patches, 2
    assert writers(("lib/z.py", "lib/z.py")) == ["Fault"]


def test_the_reland_is_found_wherever_the_halving_lands(repository, writers):
    steps = [("Fault (#1)", 3), *[("Beside", 3)] * 6, ('Revert "Fault (#1)"', 2), ("Again", 3)]
    repository.commit_all([(title, {FILE: code(k, n + 1)}) for n, (title, k) in enumerate(steps)])
    assert writers() == ["Again"]


def test_a_commit_that_only_the_old_release_has_is_found(repository, writers):
    repository.commit_all([("Fault", {FILE: code(3)})])
    repository.commit_all([("Mend the release", {FILE: code(2)})], "release", "main")
    repository.commit_all([("Beside", {FILE: code(3, 1)})])
    assert writers(old="release") == ["Mend the release"]


def test_a_branch_that_began_before_the_range_is_searched(repository, writers):
    repository.commit_all([("Fault", {FILE: code(3)})], "topic", "main")
    start, *_ = repository.commit_all([(f"Beside {n}", {FILE: code(2, n)}) for n in (1, 2, 3)])
    repository.git("reset", "--hard")
    repository.git("merge", "topic")
    assert writers(old=start) == ["Fault"]


@pytest.mark.parametrize("status", [404, 429])
def test_files_come_from_the_api_if_their_own_host_refuses(repository, server, writers, status):
    repository.commit_all([("Fault", {FILE: code(3)})])
    server.raw_status = status
    assert writers() == ["Fault"]


def test_passing_faults_are_retried_and_a_stale_token_is_dropped(server, connect, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    server.faults = [(429, {"retry-after": "0"}), (502, {}), b"", (401, {})]
    assert connect().default_branch() == "main"
    assert server.tokens == ["Bearer secret"] * 4 + [None]


def test_a_damaged_or_empty_reply_is_not_cached(repository, server, connect):
    server.faults = [b"{}", b"<html>", b"[]"]
    with pytest.raises(GitHubError, match="empty or damaged"):
        connect().find("main")
    assert connect().commits_of_file("main", FILE, None) == []
    assert [each.title for each in connect().commits_of_file("main", FILE, None)] == ["Start"]


def test_the_commits_of_an_operators_files_are_suspects(repository, connect):
    titles = ["Fix add (#1)", 'Revert "Fix add (#1)"', "Tidy (#2)", "Speed up add (#3)"]
    repository.commit_all([(title, {"aten/Add.cpp": title}) for title in titles])
    repository.commit_all([("Fix add elsewhere (#4)", {"aten/Other.cpp": ""})])
    github = connect()
    history = GitHubRange(github, github.find("old"), github.find("main"))
    operator = Operator(name="aten.add", files=["aten/Add.cpp"])
    *_, suspects = find_kernel_suspects([operator], history, None)
    assert [each.pull_request for each in suspects] == [3, 2, 1, None]


@pytest.mark.parametrize("verb", ["Reapply", "Reland"])
def test_a_change_that_landed_again_is_the_first_suspect(repository, connect, verb):
    def commit(message):
        return repository.commit_all([(message, {"aten/Add.cpp": message})])[0]

    first = commit("Speed up add (#1)")
    revert = commit(f'Revert "Speed up add (#1)"\n\nThis reverts commit {first}.')
    commit("Fix typos (#2)")
    commit(f'{verb} "Speed up add (#1)" (#3)\n\nThis reverts commit {revert}.')
    github = connect()
    history = GitHubRange(github, github.find("old"), github.find("main"))
    operator = Operator(name="aten.add", files=["aten/Add.cpp"])
    *_, suspects = find_kernel_suspects([operator], history, None)
    assert [each.pull_request for each in suspects[:2]] == [3, 2]
    assert (suspects[0].revert, suspects[0].relands_pull_request) == (False, 1)


def test_an_expired_token_does_not_send_every_file_through_the_api(
    repository, server, connect, monkeypatch
):
    shas = repository.commit_all([("Edit", {FILE: code(n)}) for n in range(3, 9)])
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    server.has_expired_tokens = True
    github = connect()
    assert [github.read(sha, FILE) for sha in shas] == [code(n).encode() for n in range(3, 9)]
    assert len(server.tokens) == 1


def test_a_partial_clone_gets_all_versions_in_one_fetch_though_it_is_refused_once(
    repository, tmp_path
):
    repository.git("config", "uploadpack.allowFilter", "true")
    shas = repository.commit_all([("Edit", {FILE: code(n)}) for n in range(3, 9)])
    clone, log = tmp_path / "clone.git", tmp_path / "fetches"
    repository.git("clone", "--bare", "--filter=blob:none", repository.folder.as_uri(), clone)
    counted = f'echo >> {log}; [ "$(wc -l < {log})" -gt 1 ] && git-upload-pack'
    repository.git("-C", clone, "config", "remote.origin.uploadpack", counted)
    blobs = [repository.git("rev-parse", f"{sha}:{FILE}") for sha in shas]
    history = GitHistory(clone)
    history.fetch_blobs(blobs)
    texts = [history.contents([FileChange(FILE, "0", blob, False)])[FILE] for blob in blobs]
    assert texts == [code(n).encode() for n in range(3, 9)]
    assert log.read_text() == "\n\n"
