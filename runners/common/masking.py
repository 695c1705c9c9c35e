"""Hide the values of `--env`, and logins, in what a run has printed or raised."""

import base64
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import quote, unquote, urlsplit

from torchbisect.runners.common.logins import Logins, logins_in, mask_logins

_SECRET_NAME = re.compile(
    r"(?i)(secret|passw(or)?d|passphrase|credentials?|cookie)(_|$)"
    r"|(^|_)(pass|pwd|pin|auth|pat|dsn)(_|$)"
)
_TOKEN_NAME = re.compile(r"(?i)(token|key)(_|$)")  # also that of settings, such as SORT_KEY
# The settings of torch and of the libraries below it, whose values appear in tracebacks.
_SETTING_NAME = re.compile(r"(PY)?TORCH|(ATEN|CUDA|CUBLAS|CUDNN|GLOO|MKL|NCCL|OMP|TRITON)_|PYTHON")
_COMMON_WORDS = {
    *("true", "false", "none", "auto", "default", "enabled", "disabled", "offline", "localhost"),
    *("debug", "info", "warning", "error", "critical", "cuda", "eager", "inductor", "aot_eager"),
    *("float16", "bfloat16", "float32", "float64"),
}
_NUMBERS = re.compile(r"[\d.,:+-]+(e[+-]?\d+)?")
_LONG_WORD = re.compile(r"[\w+/=-]{16,}", re.ASCII)
_SHORTEST_SECRET, _SHORTEST_MIXED, _SHORTEST_PLAIN, _LONGEST_NUMBER = 4, 6, 8, 10
# A message may quote only a part of a token. Any part of `_SHORTEST_PART` holds a whole block.
_BLOCK, _STRIDE, _SHORTEST_PART = 8, 4, 12


def is_secret(name: str, value: str) -> bool:
    """Whether the variable's name or the look of its value says so."""
    if _is_harmless(value):
        return False
    is_random = any(map(_has_letters_and_digits, re.findall(r"[A-Za-z0-9]{16,}", value)))
    is_token = _TOKEN_NAME.search(name) and _is_long_enough(value)
    return bool(_SECRET_NAME.search(name) or is_token or logins_in(value) or is_random)


def placeholder(name: str) -> str:
    return f"${{{name}}}"


def with_values(text: str, variables: Mapping[str, str]) -> str:
    """Undo the masking, so that a user's pattern is tried on what the run really wrote."""
    for name, value in variables.items():
        text = text.replace(placeholder(name), value)
    return text


class Masker:
    """Masks every value that could be a secret, and not only those that look like one."""

    def __init__(
        self, variables: Mapping[str, str], logins: Logins, stored: Collection[bytes] = ()
    ) -> None:
        """A value that is no secret is left alone if one of the `stored` texts has it anyway."""
        masks = {v: placeholder(n) for n, v in variables.items() if _is_masked(n, v, stored)}
        secrets = [value for name, value in variables.items() if is_secret(name, value)]
        urls = [*logins.values(), *logins_in(" ".join(variables.values())).values()]
        for password in filter(None, map(_password_of, urls)):
            masks.setdefault(password, "***")
            secrets.append(password)
        self._patterns = [
            (_pattern(form, anywhere=value in secrets), masks[value])
            for value in sorted(masks, key=len, reverse=True)
            for form in sorted(_forms(value), key=len, reverse=True)
        ]
        self._tokens = {
            word: masks[value]
            for value in secrets
            for form in _forms(value)
            for word in _LONG_WORD.findall(form)
        }

    def mask(self, text: str) -> str:
        for pattern, mask in self._patterns:
            text = mask.join(pattern.split(text))
        for token, mask in self._tokens.items():
            text = _without_parts(text, token, mask)
        return mask_logins(text)


def _is_harmless(value: str) -> bool:
    is_small_number = _NUMBERS.fullmatch(value) and len(value) < _SHORTEST_MIXED
    is_path = all(map(_is_path, value.split(":")))
    is_word = len(value) < _SHORTEST_SECRET or value.lower() in _COMMON_WORDS
    return bool(is_small_number or is_path or is_word)


def _is_path(text: str) -> bool:
    """A key in base64 can begin with a slash too, so its first folder must exist."""
    start = "/".join(text.split("/")[:2]) if text.startswith("/") else text.partition("/")[0]
    return os.access(start, os.F_OK)


def _is_masked(name: str, value: str, stored: Collection[bytes]) -> bool:
    if is_secret(name, value):
        return True
    is_number = _NUMBERS.fullmatch(value) and len(value) <= _LONGEST_NUMBER
    if _is_harmless(value) or is_number or _SETTING_NAME.match(name):
        return False
    return _is_long_enough(value) and not any(os.fsencode(value) in text for text in stored)


def _is_long_enough(value: str) -> bool:
    return len(value) >= (_SHORTEST_MIXED if _has_letters_and_digits(value) else _SHORTEST_PLAIN)


def _has_letters_and_digits(text: str) -> bool:
    return any(map(str.isalpha, text)) and any(map(str.isdigit, text))


def _password_of(url: str) -> str | None:
    login = urlsplit(url.rpartition("@")[0].replace("[", "%5B").replace("]", "%5D") + "@host")
    password = unquote(login.password or login.username or "")
    return password if len(password) >= _SHORTEST_MIXED else None


def _forms(value: str) -> list[str]:
    """The ways in which programs usually write a string."""
    data = os.fsencode(value)
    written = [value, repr(value)[1:-1], json.dumps(value)[1:-1], quote(data, safe="")]
    return list(dict.fromkeys([*written, base64.b64encode(data).decode().rstrip("=")]))


def _pattern(text: str, *, anywhere: bool) -> re.Pattern[str]:
    """A value that may be an ordinary word is left alone inside a longer word."""
    if anywhere and len(text) >= _SHORTEST_PLAIN:
        return re.compile(re.escape(text))
    return re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")


def _without_parts(text: str, token: str, mask: str) -> str:
    pieces, done = [], 0
    for start, end in sorted(set(_parts(text, token))):
        if start >= done:
            pieces += [text[done:start], mask]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _parts(text: str, token: str) -> Iterator[tuple[int, int]]:
    """Yield where the text has long parts of the token."""
    for offset in range(0, len(token) - _BLOCK + 1, _STRIDE):
        for found in re.finditer(re.escape(token[offset : offset + _BLOCK]), text):
            at = found.start()
            before = _common_start(token[:offset][::-1], text[max(at - offset, 0) : at][::-1])
            after = _common_start(token[offset:], text[at : at + len(token) - offset])
            if before + after >= _SHORTEST_PART:
                yield at - before, at + after


def _common_start(first: str, second: str) -> int:
    differences = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
