from itertools import combinations

from torchbisect.engine.search.moves import fewest_moves
from torchbisect.engine.search.verdict import Verdict

MOVES = [f"p{n:02}" for n in range(60)]


def search(guilty, is_untestable=lambda _moved: False):
    """Returns the answer, and how many mixes were run, the two ends included."""
    tested = {frozenset(), frozenset(MOVES)}

    def test(moves):
        tested.add(moved := frozenset(moves))
        if is_untestable(moved):
            return Verdict.UNKNOWN
        return Verdict.BAD if moved >= set(guilty) else Verdict.GOOD

    return sorted(fewest_moves(MOVES, test)), len(tested)


def test_one_of_sixty_takes_nine_runs_and_any_pair_sixteen():
    for guilty in [*combinations(MOVES, 1), *combinations(MOVES, 2)]:
        found, runs = search(guilty)
        assert found == list(guilty)
        assert runs <= (16 if len(guilty) > 1 else 9)


def test_mixes_that_cannot_be_tested_are_never_taken_for_bad():
    for guilty in MOVES:
        found, _ = search([guilty], lambda moved: ("p10" in moved) != ("p45" in moved))
        assert guilty in found
        assert set(found) <= {guilty, "p10", "p45"}
