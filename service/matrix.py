"""Run repros on builds, build by build."""

from collections.abc import Callable, Sequence

from packaging.version import Version

from runners import machine
from runners.builds.versions import select_versions
from runners.lab import Lab, Setting
from runners.repro import Repro
from service.cells import fill_cell
from service.grid import Grid, Row
from service.parallel import in_parallel
from service.store.store import Store


def run_matrix(
    lab: Lab,
    store: Store,
    repros: Sequence[Repro],
    torch: str | None = None,
    watch: Callable[[Grid], None] = lambda _grid: None,
) -> Grid:
    """`watch` is given the grid while it is still empty, and may read it as it fills."""
    versions = select_versions(lab.settings.torch if torch is None else torch, lab.catalog)
    target = lab.choose_target(repros, versions)
    by_name = {repro.name: repro for repro in repros}
    grid = Grid(
        [Row(name, with_) for name in by_name for with_ in lab.options.combinations()], versions
    )
    for repro in repros:
        store.add_repro(repro)
    watch(grid)

    def fill(place: tuple[Row, Version]) -> None:
        row, version = place
        grid.running.add(place)
        grid.filled[place] = fill_cell(
            lab, store, by_name[row.repro], version, Setting(target, row.with_)
        )
        grid.running.discard(place)

    workers = lab.settings.jobs or machine.parallel_runs()
    order = grid.rows
    for version in versions:
        in_parallel(fill, [(row, version) for row in order], workers, lab.progress)
        lab.release_builds()
        # The slowest go first on the next build, so that no core idles while they finish.
        seconds = {row: grid.filled[row, version].result.seconds or 0 for row in order}
        order = sorted(order, key=seconds.__getitem__, reverse=True)
    return grid
