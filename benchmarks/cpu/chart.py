"""The races of one run, as bars."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.charts import save_chart
from benchmarks.cpu.race import Timing
from benchmarks.cpu.results import Result, by_setting, title_of

COLOURS = {
    "ingot": "#d9730d",
    "onnxruntime": "#2f6fb5",
    "openvino": "#7fb2e5",
    "iree": "#6b6b6b",
    "tinygrad": "#b8b8b8",
}


def draw_chart(results: Sequence[Result], path: Path) -> None:
    panels = by_setting(results)
    figure = Figure(figsize=(9, 0.5 + 2.2 * len(panels)), layout="constrained")
    all_axes = figure.subplots(len(panels), sharey=True, squeeze=False)[:, 0]
    for axes, (setting, rows) in zip(all_axes, panels.items(), strict=True):
        engines = list(rows[0].outcomes)
        width = 0.86 / len(engines)
        for k, engine in enumerate(engines):
            speeds = [
                row.median_ms(["onnxruntime"]) / outcome.median_ms if isinstance(outcome, Timing) else 0
                for row in rows
                for outcome in [row.outcomes[engine]]
            ]
            places = [row + (k - (len(engines) - 1) / 2) * width for row in range(len(rows))]
            bars = axes.bar(places, speeds, width * 0.92, color=COLOURS[engine], label=title_of(engine))
            axes.bar_label(bars, [f"{speed:.2f}" if speed else "fails" for speed in speeds], fontsize=7.5)
        axes.set_title(f"Speed as a multiple of ONNX Runtime's: float32, {setting}", loc="left", fontsize=10)
        axes.set_xticks(range(len(rows)), [row.model for row in rows])
        axes.set_yticks([])
        axes.margins(x=0.01, y=0.12)
        axes.tick_params(length=0)
        axes.spines[["left", "right", "top"]].set_visible(False)
    handles, labels = all_axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False, fontsize=9)
    save_chart(figure, path)
