"""A stand-in for GitHub's REST API and its raw files, over a real repository. It has no clones."""

import json
import subprocess
import time
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.server import Server

_FORMAT = "--format=%H %P%n%cI%n%an%n%B"


class GitHub(Server):
    def __init__(self, folder, name):
        super().__init__()
        self._folder, self._name = folder, name
        self.tokens = []  # of each request to the API
        self.allowed = 60  # requests to the API, after which its limit is spent for half an hour
        self.faults = []  # for the next requests to the API: a status and headers, or a body
        self.raw_status = None  # with which raw files are refused
        self.compare_status = None  # with which comparisons are refused
        self.has_expired_tokens = False
        self.has_patches = True
        self.files_per_page = 300
        self.texts = {}  # by path below the repository, such as /pulls/1

    @property
    def raw_reads(self):
        return sum("/raw/" in path for _, path in self.requests)

    def variables(self):
        paths = {"GITHUB": "", "GITHUB_API": "/api", "PYTORCH_INDEX": "/w", "PYTORCH_FILES": "/w"}
        urls = {f"TORCHBISECT_{name}_URL": self.url + path for name, path in paths.items()}
        others = {"TORCHBISECT_UPSTREAM": "on", "UV_PYTHON_DOWNLOADS": "never"}
        return urls | others | {"TORCHBISECT_EXTENSION_WHEELS_URL": f"{self.url}/w"}

    def refusal(self, path, headers):
        self.headers, parts = {}, urlsplit(path)
        place, query = unquote(parts.path), dict(parse_qsl(parts.query))
        api, raw = f"/api/repos/{self._name}", f"/{self._name}/raw/"
        if self.has_expired_tokens and headers.get("Authorization"):
            return 404 if place.startswith(raw) else 401
        if self.compare_status and "/compare/" in place:
            return self.compare_status
        try:
            if place.startswith(raw):
                if self.raw_status:
                    return self.raw_status
                self.pages[path] = self._file(*place.removeprefix(raw).split("/", 1))
            elif place.startswith(api):
                self.tokens.append(headers.get("Authorization"))
                return self._call(path, place.removeprefix(api), query)
        except subprocess.CalledProcessError:
            return 404
        return None if path in self.pages else 404

    def _call(self, path, place, query):
        if len(self.tokens) > self.allowed:
            reset = str(int(time.time()) + 1800)
            self.headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
            return 403
        if self.faults:
            if isinstance(fault := self.faults.pop(0), bytes):
                self.pages[path] = fault
                return None
            status, self.headers = fault
            return status
        if place.startswith("/contents/"):
            self.pages[path] = self._file(query["ref"], place.removeprefix("/contents/"))
        elif (answer := self.texts.get(place) or self._answer(place, query)) is not None:
            self.pages[path] = json.dumps(answer).encode()
        else:
            return 404
        return None

    def _answer(self, place, query):
        size = min(int(query.get("per_page", 30)), 100)
        match place.split("/", 2)[1:]:
            case []:
                return {"default_branch": self._text("symbolic-ref", "--short", "HEAD")}
            case ["commits"]:
                since = [f"--since={query['since']}"] if "since" in query else []
                listed = self._commits(*since, query["sha"], "--", query["path"])
                return self._page(listed, query, size)
            case ["commits", name] if name.endswith("/pulls"):
                return []
            case ["commits", name]:
                (commit,) = self._commits("-1", name, "--")
                files = self._page(self._changed(commit["sha"]), query, self.files_per_page)
                return commit | {"files": files}
            case ["compare", ends]:
                base, head = ends.split("...")
                commits = self._commits("--reverse", f"{base}..{head}")
                is_paged = query.keys() & {"page", "per_page"}
                fork = self._text("merge-base", base, head)
                return {
                    "total_commits": len(commits),
                    "behind_by": int(self._text("rev-list", "--count", f"{head}..{base}")),
                    "commits": self._page(commits, query, size) if is_paged else commits[-250:],
                    "merge_base_commit": self._commits("-1", fork)[0],
                }
        return None

    def _page(self, items, query, size):
        number = int(query.get("page", 1))
        if number * size < len(items):
            self.headers = {"Link": f'<{self.url}/api?page={number + 1}>; rel="next"'}
        return items[(number - 1) * size : number * size]

    def _changed(self, sha):
        show = ["show", "--format=", "--diff-merges=first-parent", "-M", sha]
        lines = self._text(*show, "--name-status").splitlines()
        files = []
        for _, *paths in (line.split("\t") for line in lines):
            files.append({"filename": paths[-1]})
            files[-1] |= {"previous_filename": paths[0]} if len(paths) > 1 else {}
            if self.has_patches and len(lines) < 50:
                patch = self._text(*show, "--", *paths)
                files[-1]["patch"] = patch[patch.find("@@") :]
        return files

    def _commits(self, *arguments):
        records = self._text("log", "-z", _FORMAT, *arguments).split("\0")
        return [
            {
                "sha": hashes.split()[0],
                "parents": [{"sha": parent} for parent in hashes.split()[1:]],
                "author": None,
                "commit": {
                    "message": message.strip(),
                    "author": {"name": name, "date": date},
                    "committer": {"name": name, "date": date},
                },
            }
            for hashes, date, name, message in (r.split("\n", 3) for r in records if r)
        ]

    def _file(self, ref, path):
        return self._git("cat-file", "blob", f"{ref}:{path}")

    def _text(self, *arguments):
        return self._git(*arguments).decode(errors="replace").strip("\n")

    def _git(self, *arguments):
        command = ["git", "-C", self._folder, *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout


@pytest.fixture
def serve_github(monkeypatch):
    """Puts a repository's folder behind the stand-in, and points every upstream address at it."""
    servers = []

    def serve(folder, name="pytorch/pytorch"):
        servers.append(server := GitHub(folder, name))
        for variable, value in server.variables().items():
            monkeypatch.setenv(variable, value)
        return server

    yield serve
    for server in servers:
        server.stop()
