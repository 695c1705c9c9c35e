"""uv's three commonest jobs, done in this process: a venv, a resolution and an install.

Only pure wheels from one healthy index are handled, and only if their newest versions fit together.
Anything else raises `NeedsUvError`, and the real uv does the job.
"""

import hashlib
import io
import platform
import re
import sys
import tomllib
import urllib.request
import zipfile
from email.parser import HeaderParser
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote, urljoin

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from torchbisect.runners.environments.uv_outages import UvError

_PYTHON = Path(sys.executable).resolve()
_SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
_PLAIN_LINK = re.compile(
    r'<a href="([^"]+)"(?: data-upload-time="[^"]+")?>([^<]+-py3-none-any.whl)'
)
_PLAIN_FLAGS = {"--no-build", "--no-header", "--quiet", "--refresh"}
_opener = urllib.request.OpenerDirector()
for _handler in ("HTTPHandler", "HTTPDefaultErrorHandler", "HTTPErrorProcessor"):
    _opener.add_handler(getattr(urllib.request, _handler)())
_opener.addheaders = [("User-Agent", "uv")]  # PyTorch's file host refuses Python's own
_metadata = {}  # by the hash of its wheel


class NeedsUvError(Exception):
    pass


def run(arguments, files, variables):
    """Do what uv would for these arguments. Returns the lock file, if it makes one."""
    match [str(word) for word in arguments]:
        case ["venv", "--quiet", "--python", python, folder] if Path(python) == _PYTHON:
            _make_venv(Path(folder))
        case ["pip", "install", "--no-deps", "--no-build", "-r", wheels, "--python", folder]:
            _install(files[wheels], Path(folder))
        case ["pip", "compile", _, "-c", _, "-o", _, *flags]:
            own = {"--python", sys.executable, "--python-version", platform.python_version()}
            _require(set(flags) <= _PLAIN_FLAGS | own and "UV_INDEX" not in variables)
            return _resolve(files, variables.get("UV_DEFAULT_INDEX", ""))
        case _:
            raise NeedsUvError
    return ""


def _require(condition):
    if not condition:
        raise NeedsUvError


def _make_venv(folder):
    (folder / _SITE_PACKAGES).mkdir(parents=True)
    (folder / "bin").mkdir()
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(_PYTHON)
    settings = f"home = {_PYTHON.parent}\ninclude-system-site-packages = false\n"
    (folder / "pyvenv.cfg").write_text(f"{settings}version_info = {platform.python_version()}\n")


def _install(listing, venv):
    _require((venv / _SITE_PACKAGES).is_dir())
    archives = [_open_wheel(line.partition(" @ ")[2]) for line in listing.splitlines()]
    names = [name for archive in archives for name in archive.namelist()]
    _require(not any(".data/" in name or name.endswith("/entry_points.txt") for name in names))
    for archive in archives:
        archive.extractall(venv / _SITE_PACKAGES)


def _fetch(url, **headers):
    """Returns None if the server has no such page."""
    _require(url.startswith("http://127.0.0.1:"))
    try:
        with _opener.open(urllib.request.Request(url, headers=headers), timeout=30) as response:
            return response.read()
    except HTTPError as error:
        error.close()
        _require(error.code == 404)
        return None
    except OSError:
        raise NeedsUvError from None


def _open_wheel(url, **headers):
    url, _, sha256 = url.partition("#sha256=")
    _require(sha256 and not sha256.startswith("0" * 32))
    data = _fetch(url, **headers)
    _require(data and hashlib.sha256(data).hexdigest() == sha256)
    _require(zipfile.is_zipfile(io.BytesIO(data)))
    return zipfile.ZipFile(io.BytesIO(data))


def _requirements_of(url):
    sha256 = url.partition("#sha256=")[2]
    if sha256 not in _metadata:
        archive = _open_wheel(url, Range="bytes=0-")  # a range does not count as a download
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        _metadata[sha256] = HeaderParser().parsestr(archive.read(name).decode())
    _require("Requires-Python" not in _metadata[sha256])
    return [Requirement(text) for text in _metadata[sha256].get_all("Requires-Dist", [])]


def _resolve(files, index):
    wanted = [Requirement(line) for line in files["requirements.in"].splitlines()]
    constraints = [Requirement(line) for line in files["constraints.txt"].splitlines()]
    locked = tomllib.loads(files.get("pylock.toml", "")).get("packages", [])
    preferred = {entry["name"]: entry["version"] for entry in locked}
    chosen = {}  # the version and the URL of each package
    for requirement in wanted:
        name = canonicalize_name(requirement.name)
        _require(not (requirement.extras or requirement.marker))
        if name not in chosen:
            url = requirement.url or _choose(name, wanted + constraints, preferred, index)
            filename = unquote(url.partition("#")[0].rpartition("/")[2])
            _require(filename.endswith("-py3-none-any.whl"))
            chosen[name] = parse_wheel_filename(filename)[1], url
            wanted += _requirements_of(url)
    for rule in wanted + constraints:
        if pinned := chosen.get(canonicalize_name(rule.name)):
            _require(rule.specifier.contains(pinned[0], prereleases=True))
            _require(rule.url in (None, pinned[1]))
    return "".join(_lock_entry(name, *chosen[name]) for name in sorted(chosen))


def _choose(name, rules, preferred, index):
    address = f"{index.rstrip('/')}/{name}/"
    if (page := _fetch(address)) is None:
        _require(name in ("numpy", "setuptools"))  # the resolver goes on without these
        raise UvError(f"No solution found: {name} was not found in the package registry")
    links = _PLAIN_LINK.findall(page.decode())
    _require(len(links) == page.count(b"<a "))
    urls = {parse_wheel_filename(filename)[1]: link for link, filename in links}
    specifiers = [rule.specifier for rule in rules if canonicalize_name(rule.name) == name]
    fitting = [v for v in urls if all(each.contains(v) for each in specifiers)]
    _require(fitting and not any(version.is_prerelease for version in urls))
    best = max(fitting, key=lambda version: (str(version) == preferred.get(name), version))
    return urljoin(address, urls[best])


def _lock_entry(name, version, url):
    url, _, sha256 = url.partition("#sha256=")
    wheel = f'{{ url = "{url}", hashes = {{ sha256 = "{sha256}" }} }}'
    return f'[[packages]]\nname = "{name}"\nversion = "{version}"\nwheels = [{wheel}]\n'
