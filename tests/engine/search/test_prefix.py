from hypothesis import given, settings
from hypothesis import strategies as st

from torchbisect.engine.search.prefix import deciding_range


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans(), st.booleans()), min_size=1))
def test_the_range_has_one_operator_and_flips_even_if_more_swaps_flip_back(calls):
    names, is_large, inner = zip(*calls, strict=True)
    flips = [False, *inner[:-1], True]
    found = deciding_range(names, is_large, flips.__getitem__)
    assert len({names[n] for n in found}) == 1
    assert not flips[found.start]
    assert flips[found.stop]


def test_a_large_difference_among_a_thousand_last_digits_takes_two_runs():
    names, tried = ["elu", "softmax"] * 500, []
    names[301] = "hardswish"

    def flips(count):
        tried.append(count)
        return count > 301

    assert deciding_range(names, [name == "hardswish" for name in names], flips) == range(301, 302)
    assert tried == [302, 301]
