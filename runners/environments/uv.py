"""Run uv with the user's indexes and with a cache of its own, which torchbisect may prune."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from torchbisect.runners.builds.index_settings import IndexSettings, local_path
from torchbisect.runners.builds.web import Web, host_of
from torchbisect.runners.common.errors import SetupError, UnreachableError
from torchbisect.runners.common.logins import Logins, with_logins
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.scratch import scratch_folder
from torchbisect.runners.common.settings import Settings
from torchbisect.runners.common.supervised import run_supervised, supervise_arguments
from torchbisect.runners.environments.cache import Cache
from torchbisect.runners.environments.environment import Pin
from torchbisect.runners.environments.uv_outages import UvError, run_until_fetched
from torchbisect.runners.failures.noise import printable

# These configure network access. Other UV_ variables would change what is installed.
_KEPT = re.compile(
    r"UV_(HTTP_\w+|CONCURRENT_\w+|NATIVE_TLS|SYSTEM_CERTS|KEYRING_PROVIDER|OFFLINE|CREDENTIALS_DIR"
    r"|PYTHON_(INSTALL_\w+|DOWNLOADS\w*|PREFERENCE)|(NO_)?MANAGED_PYTHON)"
)
_DROPPED = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "RUST_LOG")


class Uv:
    def __init__(
        self,
        settings: Settings,
        indexes: IndexSettings,
        web: Web,
        cache: Cache,
        progress: Progress,
        logins: Logins,
    ) -> None:
        self._logins = logins
        self._web = web
        self._cache = cache
        self._progress = progress
        self._find_links = indexes.find_links
        self._no_index = ["--no-index"] if indexes.default is None else []
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if name not in _DROPPED and (not name.startswith("UV_") or _KEPT.fullmatch(name))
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
        defaults: Mapping[str, str] | None = None,
    ) -> str:
        """Run uv in a folder that holds `files`. Returns the file `answer`, or else the output.

        `defaults` are environment variables, which the user's own replace.
        """
        command = [find_uv_bin(), "--color=never", *map(str, arguments)]
        command += self._no_index if arguments[0] == "pip" else []
        with self._cache.using_uv(), scratch_folder() as folder:
            for name, text in (files or {}).items():
                Path(folder, name).write_text(with_logins(text, self._logins), encoding="utf-8")
            arguments_json = supervise_arguments(command, str(folder), remove=str(folder))
            links = ",".join([*self._find_links, *find_links])
            # A killed uv would leave its own temporary files behind.
            variables = {**(defaults or {}), **self._variables, "TMPDIR": str(folder)}
            variables |= {"UV_FIND_LINKS": links} if links else {}
            exit_report, log = run_supervised(arguments_json, variables, self._progress, on_output)
            if exit_report.status != 0:
                raise UvError(_error_message(log))
            return Path(folder, answer).read_text(encoding="utf-8") if answer else log

    def run_online(
        self, urls: Sequence[str], *arguments: str | Path, log: bool = False, **options: Any
    ) -> str:
        """Run a command that needs the hosts of these URLs. `log` adds the resolver's steps."""
        urls = [url for url in urls if not local_path(url)]
        waiting = f"Waiting for {' and '.join(sorted(set(map(host_of, urls))))} to send packages."
        seconds, is_install = math.ceil(self._web.seconds), "install" in arguments

        def run(retries: int, *flags: str) -> str:
            limits = {"UV_HTTP_RETRIES": str(retries), "UV_HTTP_TIMEOUT": str(seconds)}
            logging = {"RUST_LOG": "uv_resolver::resolver=debug"} if log else {}
            with self._progress.if_slow(waiting) if urls else nullcontext():
                return self.run(*arguments, *flags, defaults=limits | logging, **options)

        try:
            if outage := self._web.skipped_host(urls):
                with suppress(UvError):  # uv's cache may hold all the wheels
                    if is_install:
                        return run(0, "--offline")
                raise outage
            return run_until_fetched(run, self._web, self._progress, urls if is_install else ())
        except UnreachableError as error:
            self._progress.notice(f"{error}.")
            raise SetupError(str(error)) from None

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
            self.run_online(
                [pin.wheel.url for pin in pins],
                *("pip", "install", "--no-deps", "--no-build", "-r", "wheels.txt", *where),
                files={"wheels.txt": wheels},
                on_output=count_downloads,
            )
        except UvError as error:
            if "No space left" in str(error):
                raise SetupError(self._cache.disk_full_message()) from None
            raise SetupError(f"the install failed: {error}") from None


def _error_message(log: str) -> str:
    text = re.sub(r"(?m)^(DEBUG|INFO|WARN) .*", "", printable(log))
    if start := re.search(r"(?m)^error:", text):
        text = text[start.end() :]
    text = re.sub(r"\n\s*(cause|Caused by):", ":", text)
    return " ".join(text.split())[:2000] or "uv was killed"
