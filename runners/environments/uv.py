"""Run uv with the user's indexes and with a cache of its own, which torchbisect may prune."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from runners.builds.index_settings import IndexSettings
from runners.common.errors import SetupError
from runners.common.progress import Progress
from runners.common.settings import Settings
from runners.common.supervised import run_supervised, supervise_arguments
from runners.environments.cache import Cache
from runners.environments.environment import Pin
from runners.failures.noise import printable

# These configure network access. Other UV_ variables would change what is installed.
_KEPT = re.compile(
    r"UV_(HTTP_\w+|CONCURRENT_\w+|NATIVE_TLS|SYSTEM_CERTS|KEYRING_PROVIDER|OFFLINE|CREDENTIALS_DIR"
    r"|PYTHON_(INSTALL_\w+|DOWNLOADS\w*|PREFERENCE)|(NO_)?MANAGED_PYTHON)"
)
_PROJECT_ENVIRONMENT = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME")


class UvError(SetupError):
    """uv's error message, on one line."""


class Uv:
    def __init__(
        self, settings: Settings, indexes: IndexSettings, cache: Cache, progress: Progress
    ) -> None:
        self._cache = cache
        self._progress = progress
        self._find_links = indexes.find_links
        self._no_index = ["--no-index"] if indexes.default is None else []
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if name not in _PROJECT_ENVIRONMENT
            and (not name.startswith("UV_") or _KEPT.fullmatch(name))
        }
        # Indexes are passed in variables, because other users could read passwords in flags.
        ours = {
            "UV_NO_CONFIG": "1",
            "UV_CACHE_DIR": str(cache.uv_folder),
            "UV_LINK_MODE": "hardlink",
            "UV_DEFAULT_INDEX": indexes.default,
            "UV_INDEX": " ".join(indexes.extra),
            "UV_INDEX_STRATEGY": "unsafe-best-match" if indexes.merge else None,
            "UV_INSECURE_HOST": " ".join(indexes.insecure_hosts),
            "UV_PYTHON_DOWNLOADS": None if settings.upstream else "never",
            "SSL_CERT_FILE": indexes.certificate,
        }
        self._variables |= {name: value for name, value in ours.items() if value}
        self.may_fetch_python = self._variables.get("UV_PYTHON_DOWNLOADS") != "never"

    def run(
        self,
        *arguments: str | Path,
        files: Mapping[str, str] | None = None,
        answer: str | None = None,
        find_links: Sequence[str] = (),
        on_output: Callable[[str], None] = lambda _text: None,
    ) -> str:
        """Run uv in a folder that holds `files`. Returns the file `answer`, or else the output."""
        command = [find_uv_bin(), "--color=never", *map(str, arguments)]
        command += self._no_index if arguments[0] == "pip" else []
        with self._cache.using_uv(), tempfile.TemporaryDirectory(prefix="torchbisect-") as folder:
            for name, text in (files or {}).items():
                Path(folder, name).write_text(text, encoding="utf-8")
            arguments_json = supervise_arguments(command, folder, remove=folder)
            links = ",".join([*self._find_links, *find_links])
            variables = self._variables | ({"UV_FIND_LINKS": links} if links else {})
            exit_report, log = run_supervised(arguments_json, variables, self._progress, on_output)
            if exit_report.status != 0:
                raise UvError(_error_message(log))
            return Path(folder, answer).read_text(encoding="utf-8") if answer else log

    def install(
        self, pins: Sequence[Pin], where: Sequence[str | Path], detail: Callable[[str], None]
    ) -> None:
        """Install exactly these wheels. `where` holds uv's flags for the destination."""
        output: list[str] = []

        def count_downloads(text: str) -> None:
            output.append(text)
            started, done = (
                len(re.findall(f"Download{end} ", "".join(output))) for end in ("ing", "ed")
            )
            detail(f"{done} of {started} large wheels downloaded" if done < started else "linking")

        wheels = "\n".join(pin.wheel.requirement(pin.name) for pin in pins)
        try:
            self.run(
                *("pip", "install", "--no-deps", "--no-build", "-r", "wheels.txt", *where),
                files={"wheels.txt": wheels},
                on_output=count_downloads,
            )
        except UvError as error:
            if "No space left" in str(error):
                raise SetupError(self._cache.disk_full_message()) from None
            raise SetupError(f"the install failed: {error}") from None


def _error_message(log: str) -> str:
    text = printable(log)
    if start := re.search(r"(?m)^error:", text):
        text = text[start.end() :]
    text = re.sub(r"\n\s*(cause|Caused by):", ":", text)
    return " ".join(text.split())[:2000] or "uv was killed"
