"""Whatever a parser is given, it returns a result or a message, and it ends soon."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.conftest import fuzzing
from tests.fuzz.parsers import PARSERS, within

# At this length, a parser needs a small part of the time allowed, unless its cost is quadratic.
LONG, CPU_SECONDS = 60_000, 20


@st.composite
def damaged(draw, parser):
    """A sample in which some parts are replaced, by pieces of the format or by any text."""
    text = draw(st.sampled_from([*parser.samples, ""]))
    pieces = st.lists(st.sampled_from(parser.pieces) | st.text(max_size=3), max_size=6).map("".join)
    for _ in range(draw(st.integers(1, 4))):
        line_starts = [0, *(n + 1 for n, character in enumerate(text) if character == "\n")]
        start = draw(st.sampled_from(line_starts) | st.integers(0, len(text)))
        later = [n for n in line_starts if n >= start][:3]
        stop = draw(st.sampled_from([start, start + 1, start + 5, *later]))
        other_line = st.sampled_from("\n".join(parser.samples).splitlines(keepends=True))
        text = text[:start] + draw(pieces | other_line) + text[stop:]
    return text


@st.composite
def repetitive(draw, parser):
    """A sample into which a few pieces are put thousands of times."""
    text = draw(st.sampled_from([*parser.samples, ""]))
    unit = "".join(draw(st.lists(st.sampled_from(parser.pieces), min_size=1, max_size=3)))
    place = draw(st.integers(0, len(text)))
    times = draw(st.sampled_from([150, 700, 5000, LONG]))
    return text[:place], unit, min(times, LONG // len(unit)), text[place:]


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text_gives_a_result_or_a_message(name):
    @fuzzing
    @given(damaged(PARSERS[name]))
    def check(text):
        with within(CPU_SECONDS):
            PARSERS[name].gives_result_or_message(text)

    check()


@pytest.mark.parametrize("name", PARSERS)
def test_repetitive_text_gives_a_result_or_a_message(name):
    @settings(fuzzing, max_examples=max(fuzzing.max_examples // 30, 4))
    @given(repetitive(PARSERS[name]))
    def check(parts):
        start, unit, times, end = parts
        with within(CPU_SECONDS):
            PARSERS[name].gives_result_or_message(start + unit * times + end)

    check()
