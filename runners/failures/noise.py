"""What differs between two runs of one bug, and how to take it out."""

import re

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NOT_PATH = r"""\s'"`:,;()\[\]<>"""
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\b0x[0-9a-fA-F]{5,}\b", "0x?"),
        (r"\b[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}\b", "<id>"),
        (rf"(?<![\w/])/[^{_NOT_PATH}]*/(?:site|dist)-packages/", ""),
        (rf"(?<![\w/])/[^{_NOT_PATH}]*torchbisect-[\w-]+/work/", ""),
        (rf"(?<![\w/])(?:/[^{_NOT_PATH}]*)?/(?:tmp|var/folders)/[^{_NOT_PATH}]*", "<tmp>"),
        (r"\b(?=[a-z]*\d)(?=\d*[a-z])[a-z0-9]{24,}\b", "<id>"),
        (r"(?<![\d.])\d{10,}(?![\d.])", "<id>"),
        (r"(\.(?:py|cpp|cc|cu|cuh|h|hpp)\"?):\d+(?::\d+)?", r"\1"),
        (r"(\", line |\b(?i:pid|port|process)[ =:]+)\d+", r"\1N"),
        (r"\b(s|u|zf|zuf)\d+\b", r"\1N"),  # symbolic sizes
        (r"\b(buf|tmp|primals_|tangents_|__compiled_fn_|<eval_with_key>\.)\d\w*", r"\1N"),
        (r"\barg\d+_\d+\b", "argN"),
        (r"(?<![\w.])\d+(?:\.\d{3,}(?:e[-+]?\d+)?|(?:\.\d+)?e[-+]\d+)(?!\w|\.\d)", "<float>"),
    ]
]


def printable(text: str) -> str:
    """Without colour codes, or anything else that a terminal would obey or a database refuse."""
    text = _CONTROLS.sub("", _ESCAPES.sub("", text))
    return text.encode(errors="replace").decode()


def denoise(text: str) -> str:
    text = printable(text)
    for pattern, replacement in _NOISE:
        text = pattern.sub(replacement, text)
    return text
