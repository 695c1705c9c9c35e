from hypothesis import given, settings
from hypothesis import strategies as st

from torchbisect.engine.search.subset import Effect, GroupResult, GroupSearch


def search(size, causes, breakers=frozenset()):
    """Gives the first flip, and how many different groups were tested."""
    tested = set()

    def test(items):
        tested.add(items)
        if items & breakers:
            return GroupResult(Effect.BROKEN)
        return GroupResult(Effect.FLIP if causes <= items else Effect.SAME)

    found = GroupSearch(range(size), test, lambda item: item // 3, lambda item: item // 30)
    return next(found.flips(), None), len(tested)


@settings(deadline=None)
@given(
    st.frozensets(st.integers(0, 149), min_size=1, max_size=4), st.frozensets(st.integers(0, 149))
)
def test_exactly_the_causes_are_found_among_items_that_break_the_run(causes, others):
    assert search(150, causes, others - causes)[0] == sorted(causes)


def test_a_likely_cause_takes_few_tests_and_an_unlikely_one_far_fewer_than_its_rank():
    assert search(900, {1})[1] <= 5
    assert search(900, {800})[1] <= 45


def test_where_nothing_flips_nothing_is_found():
    assert search(60, {999}, {5, 40})[0] is None


def test_one_test_of_few_items_settles_that_none_is_the_cause():
    assert search(50, {999}) == (None, 1)


def test_items_that_change_the_result_are_combined_with_those_that_did_nothing():
    def test(items):
        if items & {20, 70}:
            return GroupResult(Effect.BROKEN, items & {20, 70})
        if 3 in items:
            return (
                GroupResult(Effect.FLIP)
                if 90 in items
                else GroupResult(Effect.BROKEN, is_near=True)
            )
        return GroupResult(Effect.SAME)

    found = GroupSearch(range(100), test, lambda item: item, lambda item: item)
    assert next(found.flips()) == [3, 90]
