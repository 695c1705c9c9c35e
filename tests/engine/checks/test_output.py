"""What counts as another output, from texts alone."""

import pytest

from torchbisect.engine.checks.output.comparison import Output, compare


def differs(old, new, tolerance=None):
    runs = ([each] if isinstance(each, str) else each for each in (old, new))
    return compare(*(Output(texts, tolerance=tolerance) for texts in runs))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("loss 0.1234", "loss 0.1235"),
        ("0.30000001192092896", "0.30000004172325134"),
        ("tensor([1., 0.5000])", "tensor([1.0000e+00, 5.0000e-01])"),
        ("tensor([0.0000, 0.0002])", "tensor([-0.0000, 0.0001])"),
        ("0.33", "0.3333"),
        ("[1, 2,\n   3]", "[1,  2, 3]"),
        ("torch 2.7.1+cu126", "torch 2.8.0.dev20250601+cpu"),
        ("<Foo at 0x7f3a9c0012d0>", "<Foo at 0x55d1e2aa00>"),
        ("in /tmp/tmpab12/x.so", "in /opt/venv/lib/y.so"),
        ("took 0.5 s at 12:00:01, 300 MiB", "took 1.25 s at 13:59:59, 1.2 GiB"),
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
    assert differs(old, new).diff() == "-x 1\n+x 2"


def test_a_diff_is_bounded_and_shows_the_place_of_the_difference():
    long = differs("1 " * 30_000 + "good", "1 " * 30_000 + "bad").diff()
    assert len(long) < 1000
    assert "good" in long
    assert "bad" in long
    many = differs("1\n" * 30_000, "2\n" * 30_000).diff().split("\n")
    assert len(many) == 41
    assert many[-1] == " ... and 59960 more lines"


@pytest.mark.parametrize("longer", ["x 1\nSize (2)\ny", "x 1\n(2) ok\ny", "x 1\n(2, 3)\ny"])
def test_a_line_that_only_grows_is_shown_on_both_sides(longer):
    line = longer.split("\n")[1]
    assert differs("x 1\n(2)\ny", longer).diff() == f"-(2)\n+{line}"
    assert differs(longer, "x 1\n(2)\ny").diff() == f"-{line}\n+(2)"
    assert differs("x 1\ny", "x 1\nnew\ny").diff() == "+new"
