"""Prints the speed of tree ensembles beside ONNX Runtime, for one row and for many.

The models are trained here on seeded data, of which a twentieth is missing.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from benchmarks import peer
from benchmarks.commands import report
from benchmarks.tables import print_headings, print_row

FEATURES, TRAINING_ROWS = 32, 10_000
ROWS = 1, 10_000
PORTS = [("x", FloatTensorType([None, FEATURES]))]


def data(rows: int, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, FEATURES), np.float32)
    y = (np.sin(2 * x[:, :16]) * x[:, 16:]).sum(1) + random.standard_normal(rows)
    return np.where(random.random(x.shape) < 0.05, np.float32("nan"), x), y


def models() -> dict[str, Any]:
    x, y = data(TRAINING_ROWS, 0)
    boosted = xgboost.XGBRegressor(n_estimators=500, max_depth=8, learning_rate=0.05).fit(x, y)
    light = lightgbm.LGBMRegressor(
        n_estimators=500, max_depth=8, num_leaves=255, min_child_samples=5, verbose=-1
    ).fit(x, y)
    forest = RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(x, np.digitize(y, [-1, 1]))
    return {
        "XGBoost, 500 trees of depth 8": onnxmltools.convert_xgboost(boosted, initial_types=PORTS),
        "LightGBM, the same": onnxmltools.convert_lightgbm(light, initial_types=PORTS),
        "A random forest of 100 whole trees, 3 classes": to_onnx(forest, x[:1], options={"zipmap": False}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench trees", description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument("--seconds", type=float, default=1, help="to time each engine (default: 1)")
    arguments = parser.parse_args()
    print_headings(
        ["Model", "Threads", *(f"Rows: {rows:,}; ms, and speedup over {peer.TITLE}" for rows in ROWS)]
    )
    with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
        file, package, rows_file = (Path(scratch, name) for name in ("model.onnx", "package", "rows.npy"))
        for title, model in models().items():
            file.write_bytes(model.SerializeToString())
            report("compile", file, "-o", package)
            for threads in arguments.threads:
                cells = []
                for rows in ROWS:
                    np.save(rows_file, data(rows, 1)[0])
                    flags = (
                        f"--threads={threads}",
                        f"--seconds={arguments.seconds}",
                        f"--onnxruntime={peer.library()}",
                    )
                    race = report("bench", package, rows_file, "--vs=onnxruntime", "--vs-model", file, *flags)
                    cells.append(f"{race['ingot']['median_ms']:.3g}, {race['speedup']:.2f}")
                print_row([title, str(threads), *cells])


if __name__ == "__main__":
    main()
