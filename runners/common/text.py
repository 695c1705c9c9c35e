"""Normalise text that people have saved or pasted: UTF-8, line feeds and ordinary spaces."""

import ast
import codecs
import io
import re
import threading
import tokenize
import warnings
from collections import deque
from contextlib import suppress

import webencodings

from torchbisect.runners.common.errors import BadInputError

_CODING = re.compile(r"\A((?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*)([-\w.]+)")
_CODING_BYTES = 2000
_MOST_STRAY_QUOTES = 100  # valid code has none
_WIDE = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
_INVISIBLE = "\u200b\u2060\ufeff"
_PARSING = threading.Lock()
_compiled: deque[str] = deque(maxlen=4)  # a draft parses the same code many times
_STRINGS = ("STRING", "FSTRING_MIDDLE")


def decode(data: bytes, origin: str, encoding: str = "utf-8") -> str:
    """Decode a file, and give it line feeds. A byte-order mark overrides `encoding`."""
    try:
        named = webencodings.Encoding(encoding, codecs.lookup(encoding))
        text: str = webencodings.decode(data, named, errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise BadInputError(
            f"{origin}, line {line}: it is not {error.encoding.upper()}. Save it as UTF-8."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInputError(
            f"{origin}, line {line}: it contains a NUL byte, so it is binary, UTF-32, or UTF-16 "
            "without a byte-order mark. Save it as UTF-8."
        )
    return re.sub(r"(?<!\r)\r++\n|\r", "\n", text.lstrip("\ufeff"))


def decode_script(data: bytes, origin: str) -> str:
    """Decode Python code or requirements, which may state their encoding in a coding line.

    That line is rewritten, so that it is still right when the code is saved as UTF-8.
    """
    stated = _CODING.match(data[:_CODING_BYTES].decode("latin-1").replace("\r\n", "\n"))
    encoding = stated[2] if stated else "utf-8"
    try:
        "#".encode(encoding)  # unlike `codecs.lookup`, this refuses codecs such as zlib
        text = decode(data, origin, encoding)
    except (LookupError, UnicodeError):
        raise BadInputError(
            f"{origin}: its coding line names an unknown encoding: {encoding}"
        ) from None
    return _stating_utf8(text)


def _stating_utf8(source: str) -> str:
    return _CODING.sub(r"\1utf-8", source[:_CODING_BYTES]) + source[_CODING_BYTES:]


def from_json(text: str) -> str:
    """Clean text from a notebook or an issue of carriage returns and unpaired surrogates."""
    return text.encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")


def is_web_link(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"https?://[^\s<>]+", text))


def syntax_tree(source: str | bytes) -> ast.Module:
    """Parse under a lock, because Python 3.11 raises SystemError if two threads parse at once."""
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse(source: str) -> ast.Module:
    """Parse and compile, which also finds a stray `return`. Raises SyntaxError for invalid code."""
    try:
        tree = syntax_tree(source)
        with _PARSING, warnings.catch_warnings(action="ignore"):
            if source not in _compiled:
                compile(tree, "", "exec", dont_inherit=True)
                _compiled.append(source)
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply for Python to read", ("", 1, 1, "")) from None
    except ValueError as error:  # such as a NUL, or half a surrogate pair
        raise SyntaxError(str(error), ("", 1, 1, "")) from None
    return tree


def plain_code(source: str) -> str:
    """Replace the special spaces of web pages, and make the indentation consistent."""
    # A special space may have hidden a coding line.
    return _one_indentation(_stating_utf8(_plain_blanks(source)))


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
    parts, done, stray_quotes = [], 0, 0
    with suppress(tokenize.TokenError, SyntaxError):
        flat = "\n".join(_unindented(line) for line in readable.split("\n"))
        for token in tokenize.generate_tokens(io.StringIO(flat).readline):
            if tokenize.tok_name[token.type] in _STRINGS:
                first, last = (starts[row - 1] + column for row, column in (token.start, token.end))
                parts += [plain_blanks(source[done:first]), source[first:last]]
                done = last
            # For each stray quote, the tokenizer reads on to the end of the line.
            stray_quotes += token.type == tokenize.ERRORTOKEN and token.string in "'\""
            if stray_quotes > _MOST_STRAY_QUOTES:
                break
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
            with suppress(SyntaxError, RecursionError):
                readings[ast.dump(parse(text))] = text
        return next(iter(readings.values())) if len(readings) == 1 else source
    except SyntaxError:
        pass
    return source
