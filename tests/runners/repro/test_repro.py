import pytest

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.repro.corpus import find_repros
from torchbisect.runners.repro.repro import load_repro


def test_a_plain_script_is_a_repro_with_defaults(script):
    repro = load_repro(script(name="plain"))
    assert repro.name == "plain"
    assert repro.command == ("python", "plain.py")
    assert repro.header.options.timeout == 300
    assert repro.header.options.device == "any"


def test_the_revision_follows_files_that_are_brought_along(script):
    path = script(options='files = ["helper.py"]')
    script("x = 1", name="helper")
    first = load_repro(path).revision
    assert load_repro(path).revision == first
    script("x = 2", name="helper")
    assert load_repro(path).revision != first


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("dependencies = [oops]", "", "line 2"),
        ('dependencies = ["a b c"]', "", "'a b c' is not a valid requirement"),
        ('dependencies = ["--index-url x"]', "", "is not a valid requirement"),
        ('dependencies = "numpy"', "", "dependencies: Input should be a valid list"),
        ("timeout = 5", "", "timeout: unknown key"),
        ("", "timout = 5", "timout: unknown key"),
        ("", "timeout = 0", "greater than 0"),
        ("", 'device = "tpu"', "'any', 'cpu' or 'cuda'"),
        ("", 'known-bad = "2.8"', "not a version specifier"),
        ("", 'known-bad = [{match = "("}]', "not a valid regular expression"),
        ("", 'known-bad = [{match = "a{99999999999999999999}"}]', "not a valid regular expression"),
        pytest.param("a = " + "[" * 2000, "", "over 100 levels of nesting", id="deep"),
        ("""dependencies = ['a; os_name == "\\n"']""", "", "is not a valid requirement"),
        ("", 'files = ["../secret"]', "must be inside"),
        ("", 'files = ["absent.py"]', "No such file"),
        ("", 'env = {"A=B" = "c"}', "cannot be set"),
    ],
)
def test_a_broken_header_names_the_file_and_the_cause(script, header, options, message):
    with pytest.raises(BadInputError, match=r"repro\.py: broken header") as caught:
        load_repro(script(header=header, options=options))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"import torch\nif True\n", "line 2: syntax error"),
        (b"x = 1\nreturn x\n", "line 2: syntax error"),
        (b"# /// script\n# dependencies = []\nimport torch\n", "no closing"),
        (b"# only a comment\n", "contains no code"),
        (b"x = '\xe9'\n", "not UTF-8"),
        (b"\x7fELF\0\0", "binary"),
    ],
)
def test_a_script_that_cannot_run_is_refused(tmp_path, data, message):
    (tmp_path / "bad.py").write_bytes(data)
    with pytest.raises(BadInputError, match=message):
        load_repro(tmp_path / "bad.py")


def test_a_long_chain_of_attributes_is_read(script):
    assert not load_repro(script("a" + ".b" * 400)).mentions_compile


def test_a_header_is_read_through_a_bom_and_crlf(script):
    path = script(options="timeout = 7")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_repro(path).header.options.timeout == 7


@pytest.mark.parametrize(
    ("body", "mentions"),
    [
        ("import torch\ntorch.compile(abs)", True),
        ("import torch as t\n@t.compile\ndef f(): ...", True),
        ("from torch import compile", True),
        ("import re, torch\nre.compile('torch.compile')", False),
    ],
)
def test_only_torchs_compile_counts_as_asking_to_compile(script, body, mentions):
    assert load_repro(script(body)).mentions_compile is mentions


def test_a_folder_gives_its_scripts_but_not_their_helpers(script):
    folder = script(name="b", options='files = ["helper.py"]').parent
    script("", name="helper")
    script(name="a")
    script(name="_private")
    assert [repro.name for repro in find_repros([folder], None)] == ["a", "b"]


def test_two_repros_of_one_name_are_refused(script, tmp_path):
    (tmp_path / "repro.py").write_text("pass")
    with pytest.raises(BadInputError, match="both named repro"):
        find_repros([script(), tmp_path / "repro.py"], None)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(BadInputError, match="Did you mean subclass_backward"):
        find_repros(["subclas_backward"], None)


def test_each_repro_of_the_corpus_links_its_report_and_takes_its_device():
    corpus = find_repros([], None)
    assert len(corpus) >= 10
    for repro in corpus:
        assert repro.header.options.issue
        assert b"TORCHBISECT_DEVICE" in repro.files[f"{repro.name}.py"]
