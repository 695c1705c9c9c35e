"""Recognise the files that hold a user's credentials, so that none is stored with a repro."""

import re
from pathlib import PurePath

_FOLDERS = {".aws", ".azure", ".docker", ".gnupg", ".kaggle", ".kube", ".ssh", ".secrets"}
_NAME = re.compile(
    r"\.env([._-].*)?|.*\.env|\.envrc|[._]netrc|\.pypirc|\.npmrc|\.pgpass|\.s3cfg|\.boto"
    r"|\.git-credentials|\.vault-token|\.htpasswd|pip\.(conf|ini)|auth\.toml|kaggle\.json"
    r"|id_(rsa|dsa|ecdsa|ed25519)|(client_)?(secrets?|credentials)(\.(json|toml|ya?ml|ini|txt))?"
)
_TEMPLATE = re.compile(r"example|sample|template")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----")
_KEY_SUFFIXES = (".pem", ".key", ".json", "")


def is_credential(path: PurePath, data: bytes) -> bool:
    """`path` is relative to the folder of the project or the script."""
    name = path.name.lower()
    if _FOLDERS.intersection(path.parts):
        return True
    if _NAME.fullmatch(name):
        return not _TEMPLATE.search(name)
    # A key among the tests is a fixture, without which they would fail.
    is_fixture = any(part.startswith("test") for part in path.parts)
    return path.suffix in _KEY_SUFFIXES and not is_fixture and bool(_PRIVATE_KEY.search(data))
