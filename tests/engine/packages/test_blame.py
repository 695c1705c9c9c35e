from dataclasses import replace

from benchmarks._environments import Environments, search


def test_no_innocent_package_is_blamed_in_simulated_environments():
    attempts = [search(Environments.make(seed)) for seed in range(400)]
    assert [each.faults for each in attempts if each.faults] == []
    assert any(each.has_group for each in attempts)


def test_packages_that_load_apart_are_never_left_as_a_group():
    for seed in range(200):
        truth = replace(Environments.make(seed), real=frozenset())
        assert not search(truth).has_group, seed
