"""Normalise text that people have saved or pasted: UTF-8, line feeds and ordinary spaces."""

import ast
import codecs
import io
import re
import threading
import tokenize
import warnings
from contextlib import suppress

from runners.common.errors import BadInputError

_MARKS = {  # longest first, since UTF-32's mark begins like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CODING = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)([-\w.]+)")
_WIDE = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
_INVISIBLE = "\u200b\u2060\ufeff"
_PARSING = threading.Lock()
_STRINGS = ("STRING", "FSTRING_MIDDLE")


def decode(data: bytes, origin: str) -> str:
    """Decode a file. A coding line is rewritten, so that it is still right when saved as UTF-8."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise BadInputError(
            f"{origin}: its coding line names an unknown encoding: {encoding}"
        ) from None
    except UnicodeError as error:
        before = data[: getattr(error, "start", 0)].decode(encoding, errors="replace")
        line = before.count("\n") + 1
        raise BadInputError(
            f"{origin}, line {line}: it is not {encoding.upper().removesuffix('-SIG')}. "
            "Save it as UTF-8, or name its encoding in a coding line."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInputError(
            f"{origin}, line {line}: it contains a NUL byte, so it is binary and not text"
        )
    return _CODING.sub(r"\1utf-8", re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff")))


def from_json(text: str) -> str:
    """Clean text from a notebook or an issue of carriage returns and unpaired surrogates."""
    return text.encode(errors="replace").decode().replace("\r\n", "\n")


def is_web_link(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"https?://[^\s<>]+", text))


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if data[3:] and not any(data[start:16:2]) and all(data[1 - start : 16 : 2]):
            return encoding
    named = _CODING.match(data[:2000].decode("latin-1").replace("\r\n", "\n"))
    return named[2] if named else "utf-8"


def syntax_tree(source: str | bytes) -> ast.Module:
    """Parse under a lock, because Python 3.11 raises SystemError if two threads parse at once."""
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse(source: str) -> ast.Module:
    """Parse and compile, which also finds a stray `return`. Raises SyntaxError for invalid code."""
    try:
        tree = syntax_tree(source)
        with _PARSING, warnings.catch_warnings(action="ignore"):
            compile(tree, "", "exec", dont_inherit=True)
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply for Python to read", ("", 1, 1, "")) from None
    return tree


def plain_code(source: str) -> str:
    """Replace the special spaces of web pages, and make the indentation consistent."""
    return _one_indentation(_plain_blanks(source))


def plain_blanks(text: str) -> str:
    return text.translate(dict.fromkeys(map(ord, _WIDE), " ") | dict.fromkeys(map(ord, _INVISIBLE)))


def _plain_blanks(source: str) -> str:
    """Replace special spaces.

    Those in strings stay, unless the code has no ordinary space at all.
    """
    odd = _WIDE + _INVISIBLE
    if source.isascii() or not any(blank in source for blank in odd):
        return source
    if " " not in source:
        return plain_blanks(source)
    lines = source.split("\n")
    # The length is unchanged, so its tokens have the same positions as in the source.
    readable = source.translate(dict.fromkeys(map(ord, odd), "\f"))
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)
    parts, done = [], 0
    with suppress(tokenize.TokenError, SyntaxError):
        flat = "\n".join(_unindented(line) for line in readable.split("\n"))
        for token in tokenize.generate_tokens(io.StringIO(flat).readline):
            if tokenize.tok_name[token.type] in _STRINGS:
                first, last = (starts[row - 1] + column for row, column in (token.start, token.end))
                parts += [plain_blanks(source[done:first]), source[first:last]]
                done = last
    return "".join(parts) + plain_blanks(source[done:])


def _unindented(line: str) -> str:
    """Hide indentation from the tokenizer with form feeds, which reset the column to 0."""
    rest = line.lstrip(" \t\f")
    return "\f" * (len(line) - len(rest)) + rest


def _one_indentation(source: str) -> str:
    """Expand tabs that are mixed with spaces to 4 or 8 columns, if the result is unambiguous."""
    try:
        if "\t" in source:
            parse(source)
    except IndentationError:
        readings = {}
        for size in (8, 4):
            text = re.sub(r"(?m)^[ \t]+", lambda run, n=size: run[0].expandtabs(n), source)  # type: ignore[misc]
            with suppress(SyntaxError):
                readings[ast.dump(parse(text))] = text
        return next(iter(readings.values())) if len(readings) == 1 else source
    except SyntaxError:
        pass
    return source
