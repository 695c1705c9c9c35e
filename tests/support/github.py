"""A stand-in for GitHub's REST API, over a real repository. It serves no clones."""

import json
import subprocess
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.server import Server


class GitHub(Server):
    def __init__(self, repository, name):
        super().__init__()
        self._git = repository.git
        self._root = f"/api/repos/{name}"
        self.tokens = []
        self.limited = []  # the status and headers with which to refuse the next requests

    def refusal(self, path, headers):
        self.headers = {}
        parts = urlsplit(path)
        if not parts.path.startswith(self._root):
            return 404
        self.tokens.append(headers.get("Authorization"))
        if self.limited:
            status, self.headers = self.limited.pop(0)
            return status
        query = {key: int(values[0]) for key, values in parse_qs(parts.query).items()}
        try:
            self.pages[path] = json.dumps(
                self._answer(unquote(parts.path.removeprefix(self._root)), query)
            ).encode()
        except subprocess.CalledProcessError:
            return 422
        return None

    def _answer(self, path, query):
        if path.startswith("/commits/"):
            return self._commits("-1", path.removeprefix("/commits/"))[0]
        if not path.startswith("/compare/"):
            return {"default_branch": "main"}
        base, head = path.removeprefix("/compare/").split("...")
        commits = self._commits("--reverse", f"{base}..{head}")
        size = min(query.get("per_page", 30), 100)
        start = (query.get("page", 1) - 1) * size
        return {
            "total_commits": len(commits),
            "commits": commits[start : start + size] if query else commits[-250:],
            "merge_base_commit": {"sha": self._git("merge-base", base, head)},
        }

    def _commits(self, *arguments):
        records = self._git("log", "-z", "--format=%H %P%n%B", *arguments, "--").split("\0")
        heads = [
            (head.split(), message) for head, message in (r.split("\n", 1) for r in records if r)
        ]
        return [
            {"sha": sha, "parents": [{"sha": p} for p in parents], "commit": {"message": message}}
            for (sha, *parents), message in heads
        ]
