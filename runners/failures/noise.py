"""Remove the details that differ between two runs of one bug."""

import re
from collections.abc import Callable

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NOT_PATH = r"""\s'"`:,;()\[\]<>"""
_PATH = rf"[^{_NOT_PATH}]*"

# It starts only where a name starts, so each name is scanned a fixed number of times.
_SCRATCH_FOLDER = r"(?<![\w-])(?=[\w-]*?torchbisect-[\w-])[\w-]+"


def _tmp_unless_kept(match: re.Match[str]) -> str:
    return match["kept"] or "<tmp>"


def _path_pattern(pattern: str) -> str:
    """Match `pattern` at the start of an absolute path, or else the whole path as `kept`.

    If the pattern fails at a path's first slash, it fails at the later ones too. Consuming the
    path keeps the search from trying each of them, which would take quadratic time.
    """
    return rf"(?<![\w/])(?:{pattern}|(?P<kept>/{_PATH}))"


_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\b0x[0-9a-fA-F]{5,}\b", "0x?"),
    (r"\b[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}\b", "<id>"),
    (_path_pattern(rf"/{_PATH}/(?:site|dist)-packages/"), r"\g<kept>"),
    (_path_pattern(rf"/{_PATH}{_SCRATCH_FOLDER}/work/"), r"\g<kept>"),
    (_path_pattern(rf"(?:/{_PATH})?/(?:tmp|var/folders)/{_PATH}"), _tmp_unless_kept),
    (r"\b(?=[a-z]*\d)(?=\d*[a-z])[a-z0-9]{24,}\b", "<id>"),
    (r"(?<![\d.])\d{10,}(?![\d.])", "<id>"),
    (r"(\.(?:py|cpp|cc|cu|cuh|h|hpp)\"?):\d+(?::\d+)?", r"\1"),
    (r"(\", line |\b(?i:pid|port|process)[ =:]+)\d+", r"\1N"),
    (r"\b(s|u|zf|zuf)\d+\b", r"\1N"),  # symbolic sizes
    (r"\b(buf|tmp|primals_|tangents_|__compiled_fn_|<eval_with_key>\.)\d\w*", r"\1N"),
    (r"\barg\d+_\d+\b", "argN"),
    (r"(?<![\w.])\d+(?:\.\d{3,}(?:e[-+]?\d+)?|(?:\.\d+)?e[-+]\d+)(?!\w|\.\d)", "<float>"),
]
_NOISE = [(re.compile(pattern), replacement) for pattern, replacement in _RULES]


def printable(text: str) -> str:
    """Remove colour codes, control characters and anything else that a database would reject."""
    text = _CONTROLS.sub("", _ESCAPES.sub("", text))
    return text.encode(errors="replace").decode()


def denoise(text: str) -> str:
    """Replace addresses, temporary paths and other details that vary. Takes linear time."""
    text = printable(text)
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    return text
