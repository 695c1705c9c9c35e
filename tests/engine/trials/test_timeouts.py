from torchbisect.engine.trials.pair import Trial


def test_a_trial_gets_a_few_times_the_usual_time_and_never_more_than_the_repro():
    assert Trial().timeout(300) == 300
    assert Trial(usual_seconds=2).timeout(300) == 9
    assert Trial(usual_seconds=2, may_start_slowly=True).timeout(300) == 34
    assert Trial(usual_seconds=200).timeout(300) == 300
