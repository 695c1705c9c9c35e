from hypothesis import given, settings
from hypothesis import strategies as st

from service.search.subset import Answer, Effect, GroupSearch


def search(size, causes, breakers=frozenset()):
    """Gives the first flip, and how many different groups were tested."""
    tested = set()

    def test(items):
        tested.add(items)
        if items & breakers:
            return Answer(Effect.BROKEN)
        return Answer(Effect.FLIP if causes <= items else Effect.SAME)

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
