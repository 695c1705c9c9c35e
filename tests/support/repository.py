"""Real git repositories, made commit by commit."""

import os
import subprocess

# Fixed, so that a history has the same hashes each time.
_WHO = {"NAME": "test", "EMAIL": "test@example.org", "DATE": "2025-01-01T00:00:00Z"}
_VARIABLES = {
    f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _WHO.items()
}


def _data(text):
    return f"data {len(text.encode())}\n{text}"


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, given=None):
        variables = os.environ | _VARIABLES | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = [
            "git",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
            "-C",
            self.folder,
            *arguments,
        ]
        return subprocess.run(
            command, input=given, env=variables, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, message, files=None):
        """`files` map paths to text, or to None for a removal. Returns the hash."""
        for name, text in (files or {}).items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_text(text)
        self.git("add", "--all", "--", *(files or ["."]))
        self.git("commit", "--allow-empty", "--quiet", "-m", message)
        return self.git("rev-parse", "HEAD")

    def fillers(self, count, folder):
        """Commits that change the package, and not what it does."""
        start = int(self.git("rev-list", "--count", "--all"))
        numbers = range(start, start + count)
        return [
            self.commit(f"Tidy up (#{n})", {f"{folder}/filler.py": f"number = {n}\n"})
            for n in numbers
        ]

    def commit_all(self, commits, branch="main", start=None):
        """Add pairs of a message and files quickly, an hour apart. Returns their hashes."""
        count = int(self.git("rev-list", "--count", "--all"))
        stream = []
        for number, (message, files) in enumerate(commits, count):
            when = f"test <test@example.org> {1735689600 + 3600 * number} +0000"
            stream += [f"commit refs/heads/{branch}", f"committer {when}", _data(message)]
            if count and number == count:
                stream.append(f"from {start or branch}^0")
            for name, text in files.items():
                stream += [f"D {name}"] if text is None else [f"M 644 inline {name}", _data(text)]
        self.git("fast-import", "--quiet", given="\n".join(stream) + "\n")
        return self.git("rev-list", "--reverse", f"-{len(commits)}", branch).split()

    def files(self, folder):
        """The text of the files below a folder, as they are checked out."""
        paths = (path for path in (self.folder / folder).rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_text() for path in paths}
