"""The first few hundred histories of `benchmarks/answers.py`."""

from benchmarks.answers import simulate

HISTORIES = 200
FAILS_AS_A_BASELINE = [1735, 4636, 7818]  # only while another release is compared with it


def test_the_sentences_about_simulated_histories_are_true(tmp_path):
    tally = simulate(range(HISTORIES), tmp_path)
    assert tally.unknown_sentences == {}
    assert tally.pins_with_a_failure == []
    assert tally.wrong["steady"] == []
    assert len(tally.with_lines) > 10
    assert len(tally.innocent_lines) <= HISTORIES / 100
    assert sum(map(len, tally.wrong.values())) <= HISTORIES / 100


def test_a_failure_while_times_are_compared_is_not_forgotten(tmp_path):
    assert not simulate(FAILS_AS_A_BASELINE, tmp_path).wrong_forms
