"""The races of one run, as tables."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.cpu.engines import ENGINES
from benchmarks.cpu.race import Outcome, Timing
from benchmarks.tables import print_headings, print_row


@dataclass(frozen=True)
class Setting:
    threads: int
    batch: int
    busy: int

    def __str__(self) -> str:
        beside = f", beside {self.busy} busy process{'es' * (self.busy > 1)}" if self.busy else ""
        return f"{self.threads} thread{'s' * (self.threads > 1)}, batch {self.batch}{beside}"


@dataclass(frozen=True)
class Result:
    model: str
    setting: Setting
    outcomes: dict[str, Outcome]
    floor_ms: float

    def median_ms(self, engines: Iterable[str]) -> float:
        """Of the fastest among these."""
        outcomes = (self.outcomes[engine] for engine in engines)
        return min(outcome.median_ms for outcome in outcomes if isinstance(outcome, Timing))

    def speedups(self) -> tuple[float, float]:
        """Over ONNX Runtime, and over the fastest peer."""
        ours = self.median_ms(["ingot"])
        return self.median_ms(["onnxruntime"]) / ours, self.median_ms(set(self.outcomes) - {"ingot"}) / ours


def by_setting(results: Sequence[Result]) -> dict[Setting, list[Result]]:
    settings = dict.fromkeys(result.setting for result in results)
    return {setting: [result for result in results if result.setting == setting] for setting in settings}


def title_of(engine: str) -> str:
    return f"{ENGINES[engine].title} {ENGINES[engine].version() or ''}".strip()


def cell_of(outcome: Outcome) -> str:
    if isinstance(outcome, str):
        return "fails"
    return " / ".join(f"{ms:.3g}" if ms < 100 else f"{ms:.0f}" for ms in (outcome.median_ms, outcome.p99_ms))


def print_tables(results: Sequence[Result]) -> None:
    for setting, rows in by_setting(results).items():
        engines = list(rows[0].outcomes)
        print(f"\n{setting}: median / 99th percentile, in ms\n")
        ratios = ["Speedup over ONNX Runtime", "Over the fastest peer", "Share of the floor"]
        print_headings(["Model", *map(title_of, engines), *ratios])
        for row in rows:
            speedups = (f"{speedup:.2f}" for speedup in row.speedups())
            share = f"{row.floor_ms / row.median_ms(['ingot']):.0%}"
            print_row([row.model, *map(cell_of, row.outcomes.values()), *speedups, share])
        if len(rows) > 1:
            means = map(statistics.geometric_mean, zip(*(row.speedups() for row in rows), strict=True))
            print_row(["Geometric mean", *[""] * len(engines), *(f"{mean:.2f}" for mean in means), ""])
    failures = {
        f"{ENGINES[engine].title} fails on {result.model}: {outcome}": None
        for result in results
        for engine, outcome in result.outcomes.items()
        if isinstance(outcome, str)
    }
    print("", *failures, sep="\n")
