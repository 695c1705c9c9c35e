from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.version import Version

from torchbisect.engine.bisect.releases.pins import pin_specifier

RELEASES = [
    Version(v) for v in ("2.5.0", "2.5.1", "2.6.0", "2.7.0", "2.7.1", "2.7.2", "2.8.0", "2.10.0")
]


@given(st.lists(st.sampled_from("PF?"), min_size=len(RELEASES), max_size=len(RELEASES)))
def test_a_pin_allows_every_pass_and_no_release_next_to_a_failure(marks):
    passing, failing = (
        {v for v, m in zip(RELEASES, marks, strict=True) if m == mark} for mark in "PF"
    )
    pin = pin_specifier("torch", RELEASES, passing, failing)
    if not passing or not failing:
        assert pin is None
        return
    allowed = set(Requirement(pin).specifier.filter(RELEASES))
    assert passing <= allowed
    for place, release in enumerate(RELEASES):
        below, above = "".join(marks[: place + 1]).rstrip("?"), "".join(marks[place:]).lstrip("?")
        if below.endswith("F") or above.startswith("F"):
            assert release not in allowed
