"""A stand-in for PyTorch's wheel index, with the habits that the real one is known for."""

import hashlib
from functools import cache

from packaging.utils import parse_wheel_filename

from tests.support.server import Server

KEPT_NIGHTLIES = 60


@cache
def _public_version(filename):
    return parse_wheel_filename(filename)[1].public


class _Bucket(Server):
    missing_status = 403

    def refusal(self, path, headers):
        return 403 if "+" in path else super().refusal(path, headers)


class _SecondHost(_Bucket):
    def refusal(self, path, headers):
        anonymous = headers.get("User-Agent", "").lower().startswith("python")
        return 403 if anonymous else super().refusal(path, headers)


class PyTorchIndex(_Bucket):
    """Pages are here. Files are on both hosts, and but for candidates are linked on the second."""

    def __init__(self):
        super().__init__()
        self.second_host = _SecondHost()
        self._files = {}  # page -> {filename: href}

    def stop(self):
        super().stop()
        self.second_host.stop()

    def add(self, channel, variant, file):
        """`channel` is "", "test/" or "nightly/". Returns the file's path."""
        filename, data = file
        path = f"/whl/{channel}{variant}/{filename.replace('+', '%2B')}"
        self.pages[path] = self.second_host.pages[path] = data
        href = path if channel == "test/" else self.second_host.url + path
        href += "" if channel == "nightly/" else f"#sha256={hashlib.sha256(data).hexdigest()}"
        package = parse_wheel_filename(filename)[0]
        merged = [f"/whl/nightly/{package}/"] if channel == "nightly/" else []
        for page in [f"/whl/{channel}{variant}/{package}/", *merged]:
            self._files.setdefault(page, {})[filename] = href
            self._write(page, package)
        return path

    def _write(self, page, package):
        versions = {name: _public_version(name) for name in self._files[page]}
        newest = sorted({*versions.values()}, key=lambda v: v.rpartition("dev")[2])
        hidden = set(newest[:-KEPT_NIGHTLIES] if "/nightly/" in page else [])
        links = [
            f'<a href="{href}">{name}</a><br/>\n'
            for name, href in sorted(self._files[page].items())
            if versions[name] not in hidden
        ]
        head = f"<!DOCTYPE html>\n<html><body><h1>Links for {package}</h1>\n"
        self.pages[page] = (
            f"{head}{''.join(links)}</body></html>\n<!--TIMESTAMP 1773532800-->".encode()
        )
