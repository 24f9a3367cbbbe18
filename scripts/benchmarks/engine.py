"""The engine, with every tensor kept, against TensorFlow Lite and ONNX Runtime."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tensorflow as tf

from benchmarks.harness import Bench, Contestant, Row, median_ms

REPEATS = 15
TOKENS = 128
Resolver = tf.lite.experimental.OpResolverType


def engine(bench: Bench, arguments: list[str | Path], threads: int = 1) -> Contestant:
    return lambda: bench.layerscope("run", *arguments, "--threads", str(threads), "--repeat", str(REPEATS))["run_ms"]


def dumped(bench: Bench, arguments: list[str | Path], key: str) -> dict[Any, np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bench.layerscope("run", *arguments, "--dump", folder)
        entries = json.loads((folder / "trace.json").read_text())["tensors"]
        return {entry[key]: np.load(folder / entry["file"]) for entry in entries}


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
    for index, values in dumped(bench, arguments, "index").items():
        require_same(case, values, reference.get_tensor(index))

    optimized = tflite(model, image, Resolver.BUILTIN_WITHOUT_DEFAULT_DELEGATES, keep_tensors=True)
    xnnpack = tflite(model, image, Resolver.AUTO, keep_tensors=False)
    ours, two_threads, optimized_ms, xnnpack_ms = bench.race(
        engine(bench, arguments),
        engine(bench, arguments, threads=2),
        partial(median_ms, optimized.invoke, REPEATS),
        partial(median_ms, xnnpack.invoke, REPEATS),
    )
    yield Row(case, ours, "TFLite optimized kernels, tensors kept", optimized_ms, goal=1.5)
    yield Row(case, ours, "XNNPACK, no tensors kept", xnnpack_ms)
    yield Row(f"{case}, two threads", two_threads, "Layerscope, one thread", ours)


def minilm_model(bench: Bench) -> Path:
    folder = bench.cache / "all-MiniLM-L6-v2"
    if not (folder / "onnx/model.onnx").exists():
        from huggingface_hub import hf_hub_download  # needed only once

        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", local_dir=folder)
    return folder / "onnx/model.onnx"


def minilm(bench: Bench, random: np.random.Generator) -> Iterator[Row]:
    case = f"all-MiniLM-L6-v2, {TOKENS} tokens"
    model = minilm_model(bench)
    feed = {
        "input_ids": random.integers(1000, 30000, (1, TOKENS), np.int64),
        "attention_mask": np.ones((1, TOKENS), np.int64),
        "token_type_ids": np.zeros((1, TOKENS), np.int64),
    }
    arguments: list[str | Path] = [model]
    for name, values in feed.items():
        np.save(bench.cache / f"{name}.npy", values)
        arguments += ["--input", f"{name}={bench.cache / name}.npy"]

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    run = partial(session.run, None, feed)
    require_same(case, dumped(bench, arguments, "name")[session.get_outputs()[0].name], run()[0])

    ours, theirs = bench.race(engine(bench, arguments), partial(median_ms, run, REPEATS))
    yield Row(case, ours, "ONNX Runtime, optimizations off", theirs, goal=0.5)


def measure(bench: Bench) -> Iterator[Row]:
    random = np.random.default_rng(0)
    yield from mobilenet(bench, "int8", random.integers(-128, 128, (1, 224, 224, 3), np.int8))
    yield from mobilenet(bench, "float", random.uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32))
    yield from minilm(bench, random)
