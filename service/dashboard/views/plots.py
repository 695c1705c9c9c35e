"""The geometry of a plot of time or memory across builds."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.checks.quantities import formatted
from torchbisect.engine.matrix.grid import Grid, Series
from torchbisect.runners.common.words import counted

TOP, BOTTOM = 26, 186  # in pixels; an x is a percentage of the width
_LEFT, _RIGHT = 9, 99
_MOST_LABELS = 8


@dataclass(frozen=True)
class PlotColumn:
    name: str
    x: float
    median: float
    runs: list[float]  # the y of each
    title: str
    is_labelled: bool


@dataclass(frozen=True)
class PlotStep:
    before: PlotColumn
    after: PlotColumn
    label: str


@dataclass(frozen=True)
class Plot:
    title: str
    ticks: list[tuple[float, str]]
    columns: list[PlotColumn]
    steps: list[PlotStep]


def bisection_plot(bisection: Bisection) -> Plot | None:
    values = {each.version: each.values for each in bisection.tested if each.values}
    steps = [
        (str(change.rungs[0].before), str(change.rungs[0].after), change.ratio)
        for change in bisection.changes
    ]
    return (
        _plot(bisection.repro, bisection.quantity, values, steps)
        if values and bisection.quantity
        else None
    )


def grid_plots(grid: Grid) -> list[Plot]:
    return [_series_plot(grid, series) for series in grid.series]


def _series_plot(grid: Grid, series: Series) -> Plot:
    """A step is marked where a build begins to differ from the baseline, or stops differing."""
    own = (
        d for d in grid.differences if (d.row, d.evidence.quantity) == (series.row, series.quantity)
    )
    differing = {d.after: (d.evidence.ratio or 1) > 1 for d in own}
    middles = {version: statistics.median(values) for version, values in series.values.items()}
    steps = [
        (str(a), str(b), middles[b] / middles[a])
        for a, b in pairwise(middles)
        if differing.get(a) != differing.get(b)
    ]
    values = {str(version): each for version, each in series.values.items()}
    return _plot(str(series.row), series.quantity, values, steps)


def _plot(
    name: str,
    quantity: str,
    values: Mapping[str, Sequence[float]],
    steps: Sequence[tuple[str, str, float | None]],
) -> Plot:
    """The axis starts at zero, so that a ratio looks as large as it is."""
    highest = max(max(each) for each in values.values())
    ends = {end for step in steps for end in step[:2]}

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / highest, 1)

    columns = {}
    for number, (version, runs) in enumerate(values.items()):
        middle, low, high = (formatted(quantity, f(runs)) for f in (statistics.median, min, max))
        columns[version] = PlotColumn(
            version,
            round(_LEFT + (_RIGHT - _LEFT) * (number + 0.5) / len(values), 2),
            y(statistics.median(runs)),
            list(map(y, runs)),
            f"{version}: {middle}, from {low} to {high} in {counted(len(runs), 'run')}",
            len(values) <= _MOST_LABELS or version in ends or number in (0, len(values) - 1),
        )
    return Plot(
        f"{quantity.capitalize()} of {name}",
        [
            (y(highest * share), formatted(quantity, highest * share) if share else "0")
            for share in (0, 0.5, 1)
        ],
        list(columns.values()),
        [
            PlotStep(columns[a], columns[b], f"\N{MULTIPLICATION SIGN}{ratio:.2f}")
            for a, b, ratio in steps
            if ratio and {a, b} <= columns.keys()
        ],
    )
