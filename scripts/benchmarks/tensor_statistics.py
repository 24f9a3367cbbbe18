"""A tensor's statistics and histogram, against NumPy's min, max, mean and histogram together."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from benchmarks.harness import Bench, Row, median_ms

COUNT = 100_000_000
BINS = 256


def write_identity_model(path: Path, values: np.ndarray) -> None:
    element_type = helper.np_dtype_to_tensor_dtype(values.dtype)
    x, y = (helper.make_tensor_value_info(name, element_type, values.shape) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
    onnx.save(helper.make_model(graph), path)


def numpy_figures(values: np.ndarray) -> tuple[Any, ...]:
    low, high = values.min(), values.max()
    return low, high, values.mean(), np.histogram(values, BINS, (float(low), float(high)))


def require_same(values: np.ndarray, ours: Any) -> None:
    """A fast wrong answer is no result."""
    counts, _ = np.histogram(values, np.array(ours["histogram"]["edges"]))
    figures = [ours["stats"][name] for name in ("min", "max", "mean")]
    expected = [values.min(), values.max(), values.mean(dtype=np.float64)]
    if not np.array_equal(counts, ours["histogram"]["counts"]) or not np.allclose(figures, expected, rtol=1e-9):
        sys.exit(f"{values.dtype}: the statistics differ from NumPy's")


def compare(bench: Bench, values: np.ndarray) -> Row:
    with tempfile.TemporaryDirectory(dir=bench.cache) as name:
        model, array = Path(name, "identity.onnx"), Path(name, "x.npy")
        write_identity_model(model, values)
        np.save(array, values)
        describe = partial(bench.layerscope, "tensor", model, "x", "--input", array, "--repeat", "1")
        require_same(values, describe())
        ours, theirs = bench.race(lambda: describe()["stats_ms"], partial(median_ms, partial(numpy_figures, values), 1))
    return Row(f"Statistics and histogram, 100 M {values.dtype}", ours, "NumPy", theirs, goal=1)


def measure(bench: Bench) -> Iterator[Row]:
    values = np.random.default_rng(0).standard_normal(COUNT, np.float32)
    yield compare(bench, values)
    yield compare(bench, (20 * values).astype(np.int8))
