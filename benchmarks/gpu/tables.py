"""Prepares the rows of all tables at once, then times and prints them one by one."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.packages import Package
from benchmarks.pool import Failure, Overdue, Pool, Task, result_of
from benchmarks.tables import print_headings, print_row

from .peers import Rival
from .race import Race, package_engine, race
from .settings import Settings

#: A kernel that never ends must not take the rest of the run with it.
ROW_SECONDS = 45


@dataclass(frozen=True)
class Row:
    name: str
    packages: Sequence[Package]
    #: Gives the inputs, the expected result and the peer.
    rival: Task
    #: Takes what `rival` gave, in the same process.
    measure: Callable[[Rival], Race]

    def tasks(self) -> list[Task]:
        return [self.rival, *(package.task() for package in self.packages)]


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]
    tolerance: float
    with_peer: bool
    #: The headings of the further columns.
    more: Sequence[str] = ()

    def headings(self) -> list[str]:
        if self.with_peer:
            return ["Ours, ms", "Theirs, ms", "Speedup", *self.more, "Our error", "Their error"]
        return ["Ours, ms", *self.more, "Our error"]


def measure_package(settings: Settings, package: Package, rival: Rival) -> Race:
    return race(
        package_engine(package.path, rival.feed), rival.engine, rival.expected, settings.with_profiles
    )


def _measure(row: Row) -> Race:
    return row.measure(result_of(row.rival))


def _figures(race: Race) -> dict[str, float]:
    figures = {"Ours, ms": race.ours_ms, **race.more}
    if race.theirs_ms is None:
        return figures
    return figures | {"Theirs, ms": race.theirs_ms, "Speedup": race.theirs_ms / race.ours_ms}


def _cell(figure: float) -> str:
    return f"{figure:.3g}" if figure < 100 else f"{figure:.0f}"


class Timekeeper:
    def __init__(self, pool: Pool, profiles: Path | None) -> None:
        self._pool = pool
        self._file = profiles
        self._profiles: dict[str, Any] = {}
        self._hung: set[Package] = set()

    def print_table(self, table: Table) -> bool:
        """Says whether every row ran and was right."""
        print()
        headings = table.headings()
        print_headings([table.title, *headings])
        columns: defaultdict[str, list[float]] = defaultdict(list)
        right = 0
        for row in table.rows:
            try:
                race = self._race(row)
            except Failure as failure:
                print(f"FAIL {row.name}: {failure}", flush=True)
                continue
            is_right = race.error <= table.tolerance
            right += is_right
            cells = {"Our error": f"{race.error:.1e}" + f", over {table.tolerance}" * (not is_right)}
            if race.their_error is not None:
                cells["Their error"] = f"{race.their_error:.1e}"
            for heading, figure in _figures(race).items():
                columns[heading].append(figure)
                cells[heading] = _cell(figure)
            print_row([row.name, *(cells.get(heading, "") for heading in headings)])
            self.record(f"{table.title}: {row.name}", asdict(race))
        if len(columns["Ours, ms"]) > 1:
            means = (
                _cell(statistics.geometric_mean(columns[key])) if columns[key] else "" for key in headings
            )
            print_row(["Geometric mean", *means])
        return right == len(table.rows)

    def _race(self, row: Row) -> Race:
        if not self._pool.has_done(row.tasks()):
            raise Failure("it could not be prepared")
        if row.packages[0] in self._hung:
            raise Failure("its package did not return from an earlier call")
        try:
            race: Race = self._pool.call(row.rival, ROW_SECONDS, _measure, row)
        except Overdue:
            self._hung.add(row.packages[0])
            raise
        return race

    def record(self, title: str, profile: Any) -> None:
        """After each row, so that a run which is cut short leaves what it had."""
        if self._file:
            self._profiles[title] = profile
            self._file.write_text(json.dumps(self._profiles))
