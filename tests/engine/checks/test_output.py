"""What counts as another output, from texts alone."""

import pytest

from torchbisect.engine.checks.output.comparison import compare
from torchbisect.engine.checks.output.noise import learn
from torchbisect.runners.results.measurements import Source
from torchbisect.runners.results.printed import as_shown, without_chatter


def differs(old, new, tolerance=None):
    def learned(texts):
        shown = (without_chatter(as_shown(text)) for text in texts)
        return learn([[Source("stdout", "stream", text)] for text in shown]).sources

    runs = ([each] if isinstance(each, str) else each for each in (old, new))
    return compare(*map(learned, runs), tolerance)


def rows(comparison):
    return comparison.diff().partition("\n")[2]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("loss 0.1234", "loss 0.1235"),
        ("0.30000001192092896", "0.30000004172325134"),
        ("tensor([1., 0.5000])", "tensor([1.0000e+00, 5.0000e-01])"),
        ("tensor([0.0000, 0.2002])", "tensor([-0.0000, 0.2001])"),
        ("0.33", "0.3333"),
        ("[1, 2,\n   3]", "[1,  2, 3]"),
        ("<Foo at 0x7f3a9c0012d0>", "<Foo at 0x55d1e2aa00>"),
        ("2026-12-31 23:59:59,001 INFO done", "2027-01-01 00:00:01,950 INFO done"),
        (
            "\r 50%|█ | 1/2 [00:01<00:01, 1.0s/it]\r100%|██| 2/2 [00:02<00:00, 1.0s/it, loss=3]\n",
            "\r100%|██| 2/2 [00:00<00:00, 95.10it/s, loss=3]\n",
        ),
        ("\r 50%|█ | 1/2 [00:01<00:01, 1.0s/it]saved\n", "\r  0%|  | 0/2 [00:00<?, ?it/s]saved\n"),
        ("[W104 12:00:01.000000001 Context.cpp:12] Warning: old\nok", "ok"),
        ("W0104 12:00:01.000000 77 torch/_dynamo/utils.py:12] [0/0] slow\nok", "ok"),
        ("WARNING:torch._dynamo.utils:slow\nok", "ok"),
        ("[Gloo] Rank 0 is connected to 1 peer ranks.\nok", "ok"),
        (["a 1\nb 2\nc 3", "b 2\na 1\nc 3"], ["c 3\nb 2\na 1"]),
        ("Sun Dec 27 11:59:59 2026", "Mon Dec 28 00:00:01 2026"),
        ("{'a', 'b', 'c'}", "{'c', 'a', 'b'}"),
        ("\x1b[1mok\x1b[0m", "ok"),
        (["job 17: 5", "job 93: 5"], ["job 41: 5", "job 41: 5"]),
        (["a done", "a retry done"], ["a again done", "a again done"]),
        (["x: NaN"], ["x: nan"]),
    ],
)
def test_noise_and_layout_are_no_change(old, new):
    assert not differs(old, new)
    assert not differs(new, old)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lr 0.1", "lr 0.2"),
        ("INFO torch.float32", "INFO torch.float64"),
        ("schema 1.2.3", "schema 1.2.4"),
        ("data in /data/a/train", "data in /data/a/test"),
        (
            "I0104 12:00:01.000000 7 train.py:12] loss 1",
            "I0104 12:00:01.000000 7 train.py:12] loss 2",
        ),
        (["a 1\nb 2", "b 2\na 1"], ["b 3\na 1"]),
        ("lr 0.01", "lr 0.001"),
        ("rate 0.0625", "rate 0.125"),
        ("count 1000000", "count 1000001"),
        ("tensor(0.5)", "tensor(-0.5)"),
        ("0.0", "-0.0"),
        ("tensor([1.0])", "tensor([nan])"),
        ("torch.Size([2, 3])", "torch.Size([2, 3, 1])"),
        ("torch.float32", "torch.float64"),
        ("(2, 5)", "torch.Size([2, 5])"),
        ("a\n", "a\nb\n"),
        ("{'a', 'b'}", "{'a', 'c'}"),
        ("\x00\x01", "\x00\x02"),
        (["job 17: 5", "job 93: 5"], ["job 41: 6", "job 12: 6"]),
        (["loss 0.3", "loss 0.9"], ["loss nan", "loss nan"]),
    ],
)
def test_another_value_shape_or_type_is_a_change(old, new):
    assert differs(old, new)
    assert differs(new, old)


def test_a_tolerance_is_relative():
    assert [bool(differs("100.0", "104.0", each)) for each in (None, 0.03, 0.05)] == [
        True,
        True,
        False,
    ]
    assert differs("0.1234", "0.1235", 0)


def test_the_diff_has_only_the_lines_that_differ_by_more_than_noise():
    old, new = (["pid 1\nsame\nx 1", "pid 2\nsame\nx 1"], ["pid 3\nsame\nx 2"])
    assert rows(differs(old, new)) == "-x 1\n+x 2"


def test_a_diff_is_bounded_and_shows_the_place_of_the_difference():
    long = rows(differs("1 " * 30_000 + "good", "1 " * 30_000 + "bad"))
    assert len(long) < 1000
    assert "good" in long
    assert "bad" in long
    many = rows(differs("1\n" * 30_000, "2\n" * 30_000)).split("\n")
    assert len(many) == 41
    assert many[-1] == " ... and 59960 more lines"


@pytest.mark.parametrize("longer", ["x 1\nSize (2)\ny", "x 1\n(2) ok\ny", "x 1\n(2, 3)\ny"])
def test_a_line_that_only_grows_is_shown_on_both_sides(longer):
    line = longer.split("\n")[1]
    assert rows(differs("x 1\n(2)\ny", longer)) == f"-(2)\n+{line}"
    assert rows(differs(longer, "x 1\n(2)\ny")) == f"-{line}\n+(2)"
    assert rows(differs("x 1\ny", "x 1\nnew\ny")) == "+new"
