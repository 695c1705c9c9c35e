import pytest

from benchmarks._histories import History, search
from torchbisect.engine.search.boundary import Search
from torchbisect.engine.search.verdict import Verdict


def finish(size, see, installed=(), **options):
    """The boundary, and the positions that were run."""
    searching, asked = Search(size, **options), []
    searching.record(0, Verdict.GOOD)
    searching.record(size - 1, Verdict.BAD)
    while (position := searching.next(installed)) is not None:
        asked.append(position)
        searching.record(position, see(position))
    return searching.boundary(), asked


def from_(culprit, special=(), seen=Verdict.UNKNOWN):
    return lambda p: seen if p in special else Verdict.BAD if p >= culprit else Verdict.GOOD


@pytest.mark.parametrize(("steady", "extra"), [(True, 2), (False, 10)])
def test_a_steady_repro_is_never_wrong_and_needs_few_runs(steady, extra):
    for seed in range(500):
        history = History.make(seed, (1, 1))
        attempt = search(history, steady=steady)
        assert attempt.right
        assert attempt.runs <= history.halvings + extra


def test_the_range_of_a_flaky_repro_holds_the_culprit_99_times_in_100():
    assert sum(search(History.make(seed, (0.3, 0.9), 0.1)).right for seed in range(1000)) >= 990


def test_both_ends_are_confirmed_and_the_passing_one_is_repeated_most():
    boundary, asked = finish(65, from_(20))
    assert boundary.clear == 19
    assert boundary.bug == 20
    assert not boundary.flaky
    assert asked.count(19) > asked.count(20) >= 2
    assert boundary.confidence > finish(65, from_(20), steady=True)[0].confidence


def test_results_from_before_save_runs_but_confirm_nothing():
    searching = Search(100, steady=True)
    for position in (0, 40, 40, 41, 41, 99):
        searching.record(position, from_(41)(position), fresh=False)
    for position in (41, 40):
        assert searching.next() == position
        searching.record(position, from_(41)(position))
    assert searching.next() is None


def test_untestable_builds_widen_the_range():
    boundary, _ = finish(65, from_(20, {18, 19, 20, 21}))
    assert boundary.clear == 17
    assert boundary.bug == 22
    assert boundary.hidden_at is None


def test_what_is_known_to_be_untestable_is_never_asked_for():
    boundary, asked = finish(1001, from_(500), untestable=range(10, 990), steady=True)
    assert boundary.clear == 9
    assert boundary.bug == 990
    assert len(asked) <= 7


def test_a_long_stretch_of_another_bug_is_searched_at_its_edges():
    boundary, asked = finish(1001, from_(500, range(300, 700), Verdict.OTHER), steady=True)
    assert boundary.clear == 299
    assert boundary.hidden_at == 699
    assert boundary.bug == 700
    assert len(asked) < 35


def test_a_nearby_build_at_hand_is_preferred_and_a_far_one_is_not():
    assert finish(101, from_(20), installed={44, 5})[1][0] == 44
    assert finish(101, from_(20), installed={5})[1][0] == 50


def test_checkpoints_come_first():
    assert finish(101, from_(20), checkpoints=[3, 97])[1][:2] == [3, 97]


def test_the_upcoming_builds_are_those_that_either_outcome_leads_to():
    searching = Search(101)
    searching.record(0, Verdict.GOOD)
    searching.record(100, Verdict.BAD)
    assert searching.upcoming(searching.next()) == [finish(101, from_(c))[1][1] for c in (1, 100)]


def test_there_is_no_boundary_if_the_bug_shows_everywhere_or_never_again():
    assert finish(9, lambda _: Verdict.BAD)[0] is None
    assert finish(9, lambda _: Verdict.GOOD)[0] is None
