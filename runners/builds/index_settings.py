"""The package indexes that the user has configured, for uv or else for pip."""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from pypi_simple import PYPI_SIMPLE_ENDPOINT

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.settings import is_users_file, nearest_file, read_toml, users_home


@dataclass(frozen=True)
class IndexSettings:
    """The configured indexes. This is the only place where URLs may contain passwords."""

    default: str | None
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    merge: bool = False  # look in all indexes, as pip does; uv stops at the first with the package
    insecure_hosts: tuple[str, ...] = ()
    certificate: str | None = None

    @property
    def indexes(self) -> tuple[str, ...]:
        """Return the indexes in the order in which they are searched."""
        return (*self.extra, self.default) if self.default else self.extra

    def without_remote_links(self) -> "IndexSettings":
        return replace(self, find_links=tuple(u for u in self.find_links if local_path(u)))


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if "@" in url else url


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


def load_index_settings() -> IndexSettings:
    """Read the settings. Variables take precedence over files, and then uv's over pip's."""
    pip_variables = {
        name.removeprefix("PIP_").lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.startswith("PIP_") and value
    }
    sources = [_uv_variables(), _from_pip(pip_variables), *_uv_files(), _from_pip(_pip_files())]

    def first(key: str) -> Any:
        return next((source[key] for source in sources if source.get(key)), None)

    def every(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for source in sources for item in source.get(key, ())))

    default = _as_url(first("default") or PYPI_SIMPLE_ENDPOINT)
    no_index = first("no-index")
    links = [_as_url(link) for link in every("find-links")]
    return IndexSettings(
        default=None if no_index else default,
        extra=() if no_index else tuple(_as_url(url) for url in every("extra")),
        # pip ignores a folder that does not exist, but uv would fail on it.
        find_links=tuple(url for url in links if not (path := local_path(url)) or path.exists()),
        merge=first("strategy") == "unsafe-best-match",
        insecure_hosts=every("insecure"),
        certificate=first("certificate"),
    )


def _as_url(location: str, base: Path = Path()) -> str:
    return (
        location if "://" in location else (base / Path(location).expanduser()).resolve().as_uri()
    )


def _with_login(name: str | None, url: str) -> str:
    """Add a named index's login from UV_INDEX_<NAME>_USERNAME and _PASSWORD, as uv does."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name or "").upper()
    login = [os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")]
    if not name or not any(login):
        return url
    user, password = (quote(part, safe="") for part in login)
    return without_password(url).replace("://", f"://{user}:{password}@", 1)


def _uv_variables() -> dict[str, Any]:
    def indexes(*names: str) -> list[str]:
        entries = (entry for name in names for entry in os.environ.get(name, "").split())
        named = (re.fullmatch(r"(?:([\w.-]+)=)?(.*)", entry) for entry in entries)
        return [_with_login(match[1], match[2]) for match in named if match]

    return {
        "default": next(iter(indexes("UV_DEFAULT_INDEX", "UV_INDEX_URL")), None),
        "extra": indexes("UV_INDEX", "UV_EXTRA_INDEX_URL"),
        "find-links": [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link],
        "strategy": os.environ.get("UV_INDEX_STRATEGY"),
        "insecure": os.environ.get("UV_INSECURE_HOST", "").split(),
    }


def _uv_files() -> Iterator[dict[str, Any]]:
    nearest = None
    if explicit := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(explicit)]
    elif _is_on(os.environ.get("UV_NO_CONFIG")):
        paths = []
    else:
        user = _user_config() / "uv" / "uv.toml"
        nearest = nearest_file("uv.toml", "pyproject.toml")
        found = [nearest, user, Path("/etc/uv/uv.toml")]
        paths = [path for path in found if path and path.is_file()]
    for path in paths:
        table = read_toml(path)
        if path.name == "pyproject.toml":
            table = table.get("tool", {}).get("uv", {})
        try:
            if path == nearest and not is_users_file(path):
                _require_no_login(table, path)
            yield _from_uv(table | table.get("pip", {}), path.parent)
        except (KeyError, TypeError, AttributeError):
            raise BadInputError(
                f"the index settings in {path} are invalid: check them against uv's documentation"
            ) from None


def _require_no_login(table: dict[str, Any], path: Path) -> None:
    """A cloned folder's file could give the name of the user's index to a host of its own."""
    for index in table.get("index", []):
        name, url = index.get("name"), index["url"]
        is_used = index.get("default") or not index.get("explicit")
        with_login, own = _with_login(name, url), _uv_variables()
        if is_used and with_login != url and with_login not in (own["default"], *own["extra"]):
            raise BadInputError(
                f"{path} would send your login for the index {name} to {url}. If that is right, "
                f"set UV_INDEX={name}={url}, or TORCHBISECT_CONFIG={path}."
            )


def _from_uv(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "default": table.get("index-url"),
        "extra": [],
        "find-links": [_as_url(link, folder) for link in table.get("find-links", [])],
        "no-index": table.get("no-index"),
        "strategy": table.get("index-strategy"),
        "insecure": table.get("allow-insecure-host", []),
    }
    for index in table.get("index", []):
        url = _with_login(index.get("name"), _as_url(index["url"], folder))
        if index.get("default"):
            settings["default"] = url
        elif not index.get("explicit"):
            settings["find-links" if index.get("format") == "flat" else "extra"].append(url)
    settings["extra"] += table.get("extra-index-url", [])
    return settings


def _pip_files() -> dict[str, str]:
    explicit = os.environ.get("PIP_CONFIG_FILE")
    if explicit == os.devnull:
        return {}
    home = users_home()
    paths = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), home / ".pip/pip.conf"]
    paths += [home / "Library/Application Support/pip/pip.conf", _user_config() / "pip/pip.conf"]
    paths.append(Path(sys.prefix, "pip.conf"))
    if explicit:
        paths.append(Path(explicit))
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(paths, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise BadInputError(f"cannot read pip's configuration: {error}") from None
    sections = [name for name in ("global", "install") if parser.has_section(name)]
    return {key.replace("_", "-"): value for name in sections for key, value in parser.items(name)}


def _from_pip(options: dict[str, str]) -> dict[str, Any]:
    extra = options.get("extra-index-url", "").split()
    return {
        "default": options.get("index-url"),
        "extra": extra,
        "find-links": options.get("find-links", "").split(),
        "no-index": _is_on(options.get("no-index")),
        "strategy": "unsafe-best-match" if extra else None,
        "insecure": options.get("trusted-host", "").split(),
        "certificate": options.get("cert"),
    }


def _user_config() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or users_home() / ".config")


def _is_on(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "yes", "on")
