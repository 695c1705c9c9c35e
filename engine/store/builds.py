"""The stored builds, and which of them have results."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from packaging.version import Version
from sqlalchemy import Engine, exists, func
from sqlmodel import col, select

from torchbisect.engine.store.counts import outcome_counts
from torchbisect.engine.store.repros import current_revision, repro_id
from torchbisect.engine.store.rows import read_build
from torchbisect.engine.store.sql import fetch, first
from torchbisect.engine.store.tables import BuildRow, ReproRow, ResultRow
from torchbisect.runners.builds.build import Build, Kind

_CACHED_ROWS = 4096
_VERSIONS_IN_QUERY, _REPROS_IN_QUERY = 50, 500


@dataclass(frozen=True)
class StoredVersion:
    """A published version of torch. It has a stored build for each variant and Python."""

    version: Version
    kind: Kind
    ids: tuple[str, ...]


def ids_of(columns: Collection[StoredVersion]) -> list[str]:
    return [key for column in columns for key in column.ids]


class Builds:
    def __init__(self, engine: Engine, project: str) -> None:
        self._engine = engine
        self._project = project
        self.get = lru_cache(_CACHED_ROWS)(self._read)  # a build's row never changes
        project_of = select(ReproRow.project).where(ReproRow.id == ResultRow.repro_id)
        self._is_used = exists().where(
            col(ResultRow.build_id) == BuildRow.id, project_of.scalar_subquery() == project
        )
        # These two take counts as their keys. Builds and results are never deleted.
        self._has_unused = lru_cache(1)(self._read_has_unused)
        self._columns = lru_cache(1)(self._read_columns)

    def columns(self) -> Sequence[StoredVersion]:
        """The versions on which the project has a result, newest first."""
        builds = first(self._engine, select(func.count()).select_from(BuildRow))
        if not self._has_unused(builds):
            return self._columns(builds, 0)
        # Another project stored a build, so any new result of ours may add a column.
        return self._columns(builds, sum(outcome_counts(self._engine, self._project).values()))

    def with_results(
        self, repros: Sequence[str], columns: Sequence[StoredVersion]
    ) -> Iterator[StoredVersion]:
        """Yield the columns on which a current revision of these repros ran. It reads lazily."""
        keys = [repro_id(self._project, name) for name in repros]
        for start in range(0, len(columns), _VERSIONS_IN_QUERY):
            batch, found = columns[start : start + _VERSIONS_IN_QUERY], set[str]()
            for offset in range(0, len(keys), _REPROS_IN_QUERY):
                query = select(ResultRow.build_id).where(
                    col(ReproRow.id).in_(keys[offset : offset + _REPROS_IN_QUERY]),
                    ResultRow.repro_id == ReproRow.id,
                    ResultRow.revision_id == current_revision(ReproRow.id),
                    col(ResultRow.build_id).in_(ids_of(batch)),
                )
                found.update(fetch(self._engine, query.distinct()))
            yield from (column for column in batch if not found.isdisjoint(column.ids))

    def _read(self, key: str) -> Build:
        return read_build(first(self._engine, select(BuildRow).where(BuildRow.id == key)))

    def _read_has_unused(self, _builds: int) -> bool:
        return bool(first(self._engine, select(BuildRow.id).where(~self._is_used).limit(1)))

    def _read_columns(self, _builds: int, _results: int) -> Sequence[StoredVersion]:
        query = select(BuildRow.version, col(BuildRow.details)["kind"].as_string(), BuildRow.id)
        query = query.where(BuildRow.package == "torch", self._is_used)
        published = [
            (_parsed(version), kind, key)
            for version, stored, key in fetch(self._engine, query)
            if (kind := Kind(stored or Kind.RELEASE)).is_published
        ]
        published.sort(key=lambda row: row[0], reverse=True)
        groups = ((version, [*rows]) for version, rows in groupby(published, lambda row: row[0]))
        return [
            StoredVersion(v, rows[0][1], tuple(key for _, _, key in rows)) for v, rows in groups
        ]


_parsed = lru_cache(_CACHED_ROWS)(Version)
