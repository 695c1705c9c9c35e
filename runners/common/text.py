"""Text as people save it, made plain: UTF-8, with line feeds and ordinary spaces."""

import ast
import codecs
import io
import re
import threading
import tokenize
import warnings
from contextlib import suppress

from runners.common.errors import BadInputError

_MARKS = {  # the longer ones first, since UTF-32's begins like UTF-16's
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
    """A coding line is rewritten, to stay true of the text once that is saved as UTF-8."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise BadInputError(f"{origin}: its coding line names no encoding: {encoding}") from None
    except UnicodeError as error:
        before = data[: getattr(error, "start", 0)].decode(encoding, errors="replace")
        line = before.count("\n") + 1
        raise BadInputError(
            f"{origin}, line {line}: it is not {encoding.upper().removesuffix('-SIG')}. "
            "Save it as UTF-8, or name its encoding in a coding line."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInputError(f"{origin}, line {line}: it holds a NUL, so it is binary and no text")
    return _CODING.sub(r"\1utf-8", re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff")))


def from_json(text: str) -> str:
    """A notebook's or an issue's text may hold carriage returns, and half a surrogate pair."""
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
    """One thread at a time: Python 3.11 raises SystemError when two make a tree at once."""
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse(source: str) -> ast.Module:
    """Also finds a stray `return`. Raises SyntaxError for whatever Python cannot read."""
    try:
        tree = syntax_tree(source)
        with _PARSING, warnings.catch_warnings(action="ignore"):
            compile(tree, "", "exec", dont_inherit=True)
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply for Python to read", ("", 1, 1, "")) from None
    return tree


def plain_code(source: str) -> str:
    """Without the blanks of a web page, and with one kind of indentation."""
    return _one_indentation(_plain_blanks(source))


def plain_blanks(text: str) -> str:
    return text.translate(dict.fromkeys(map(ord, _WIDE), " ") | dict.fromkeys(map(ord, _INVISIBLE)))


def _plain_blanks(source: str) -> str:
    """Those in a string are meant, unless the page has left no ordinary space at all."""
    odd = _WIDE + _INVISIBLE
    if source.isascii() or not any(blank in source for blank in odd):
        return source
    if " " not in source:
        return plain_blanks(source)
    lines = source.split("\n")
    # Of the same length, so that its tokens lie where the source's do.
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
    """A form feed sets the column back to 0, so no indentation can stop the tokenizer."""
    rest = line.lstrip(" \t\f")
    return "\f" * (len(line) - len(rest)) + rest


def _one_indentation(source: str) -> str:
    """Tabs among spaces are read as 4 or as 8, if that leaves one meaning."""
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
