"""The engine, with every tensor kept, against TensorFlow Lite."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.harness import Bench, Row, median_ms

REPEATS = 15
Resolver = tf.lite.experimental.OpResolverType


def require_same(case: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    """A fast wrong answer is no result."""
    tolerance = 1e-3 * np.abs(theirs).max() if theirs.dtype.kind == "f" else 0
    if not np.allclose(ours, theirs, rtol=0, atol=tolerance):
        sys.exit(f"{case}: the engine's values differ from the peer's")


def tflite(model: Path, image: np.ndarray, resolver: Any, keep_tensors: bool) -> Any:
    interpreter = tf.lite.Interpreter(
        str(model),
        num_threads=1,
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=keep_tensors,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
    interpreter.invoke()
    return interpreter


def mobilenet(bench: Bench, kind: str, image: np.ndarray) -> Iterator[Row]:
    case = f"MobileNetV2 {kind}"
    model = bench.made(f"mobilenet_v2_{kind}.tflite", "make_mobilenet.py", bench.cache)
    np.save(bench.cache / "image.npy", image)
    arguments: list[str | Path] = [model, "--input", bench.cache / "image.npy"]
    reference = tflite(model, image, Resolver.BUILTIN_REF, keep_tensors=True)
    for index, values in bench.dumped(arguments, "index").items():
        require_same(case, values, reference.get_tensor(index))

    optimized = tflite(model, image, Resolver.BUILTIN_WITHOUT_DEFAULT_DELEGATES, keep_tensors=True)
    xnnpack = tflite(model, image, Resolver.AUTO, keep_tensors=False)
    ours, two_threads, optimized_ms, xnnpack_ms = bench.race(
        bench.engine([*arguments, "--keep-tensors"], REPEATS),
        bench.engine([*arguments, "--keep-tensors"], REPEATS, threads=2),
        partial(median_ms, optimized.invoke, REPEATS),
        partial(median_ms, xnnpack.invoke, REPEATS),
    )
    yield Row(case, ours, "TFLite optimized kernels, tensors kept", optimized_ms, goal=1.5)
    yield Row(case, ours, "XNNPACK, no tensors kept", xnnpack_ms)
    yield Row(f"{case}, two threads", two_threads, "Layerscope, one thread", ours)


def measure(bench: Bench) -> Iterator[Row]:
    random = np.random.default_rng(0)
    yield from mobilenet(bench, "int8", random.integers(-128, 128, (1, 224, 224, 3), np.int8))
    yield from mobilenet(bench, "float", random.uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32))
