import pytest

from torchbisect.runners.failures.noise import denoise


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at /a/site-packages/b/dist-packages/torch/x.py:3", "at torch/x.py"),
        ('File "/var/x/torchbisect-k2_x/work/a.py", line 4', 'File "a.py", line N'),
        ("/my-torchbisect-1/work/a.py and /torchbisect-/work/", "a.py and /torchbisect-/work/"),
        ("/usr/lib/a.so, /home/me/tmp/b.so, /var/folders/c", "/usr/lib/a.so, <tmp>, <tmp>"),
        ("PATH=/tmp/bin:/bin ./tmp/a a/tmp/b", "PATH=<tmp>:/bin .<tmp> a/tmp/b"),
        ("/" + "deep/" * 2000 + "site-packages/torch", "torch"),
    ],
    ids=range(6),
)
def test_the_parts_of_a_path_that_vary_are_removed(text, expected):
    assert denoise(text) == expected


@pytest.mark.parametrize("unit", ["./", "/-", "torchbisect-", "./torchbisect-a", "z", "1.", "pid "])
def test_a_huge_repetitive_line_is_handled(unit):
    """A pattern that takes quadratic time would need hours for this line."""
    line = "/" + unit * (10**6 // len(unit))
    assert denoise(line) == line
