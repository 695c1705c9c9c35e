"""Files and versions as people save and type them."""

import pytest

from tests.support.commands import only
from torchbisect import matrix
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.repro.repro import repro_from_files

CLEAN = """\
# /// script
# [tool.torchbisect]
# timeout = 7
# ///
import torch
if torch:
    text = "café au lait"
    assert text
"""


def read(data):
    return repro_from_files("r", data, {})


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.replace("\n", "\r\r\n").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace("    ", "\xa0 " * 2).replace("# ", "#\xa0").encode(),
        CLEAN.replace("torch\n", "torch\u200b\n").encode(),
        CLEAN.replace("    assert", "\tassert").encode(),
    ],
    ids=range(10),
)
def test_each_form_is_the_same_revision_as_the_clean_one(data):
    assert read(data).revision == read(CLEAN.encode()).revision
    assert read(data).header.options.timeout == 7


def test_a_coding_line_is_obeyed_and_a_strings_own_blanks_are_kept():
    repro = read("# coding: cp1252\nx\xa0= 'é\xa0€'\n".encode("cp1252"))
    names = {}
    exec(repro.files["r.py"], names)
    assert names["x"] == "é\xa0€"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x = 1\ny = '\xe9'\n", "line 2: it is not UTF-8"),
        ("x = 1\n".encode("utf-16-le"), "line 1: .* UTF-16 without a byte-order mark"),
        (b"# coding: zlib\nx = 1\n", "unknown encoding: zlib"),
        (b"# coding: klingon\nx = 1\n", "unknown encoding: klingon"),
        (b"if 1:\n    if 1:\n        x = 1\n\ty = 2\n", "line 4: syntax error: inconsistent use"),
        ("x = 1\ny = “a”\n".encode(), "line 2: syntax error: invalid character"),
    ],
)
def test_what_is_broken_or_ambiguous_names_its_line(data, message):
    with pytest.raises(BadInputError, match=message):
        read(data)


def test_versions_and_paths_as_people_type_them(index, script):
    path = script(name="mon reproducteur é")
    for text in ("v2.8", "2.8.0+cu128", "torch==2.8", " torch == 2.8.* ", "v2.8..torch==2.8.0+cpu"):
        result = only(matrix(path, torch=text))
        assert result.conditions.build.version == "2.8.0"
        assert result.outcome == "pass"
