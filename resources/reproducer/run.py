#!/usr/bin/env python3
"""Runs the model in this folder in its stock runtime, and prints how far its outputs are from the expected ones.

It needs numpy, and onnxruntime or one of ai-edge-litert, tflite-runtime and tensorflow.
Runtimes round in different ways, so each output has a tolerance in reproducer.json: what rounding alone does to it.
Floats may also differ by 1e-6 + 0.1 % of their largest value.
The exit status is 1 if an output is further off than that, and 2 if the runtime cannot run the model.
"""

import argparse
import contextlib
import ctypes
import importlib
import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

Arrays = list[np.ndarray]


def run_tflite(model: Path, inputs: Arrays, optimized: bool, accelerator: str | None) -> Arrays:
    with contextlib.suppress(ImportError):  # LiteRT hands out bfloat16 only once this has given NumPy the type
        importlib.import_module("ml_dtypes")
    modules = ["ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow.lite.python.interpreter"]
    lite = importlib.import_module(next((m for m in modules if importlib.util.find_spec(m.split(".")[0])), modules[0]))

    def run_with(resolver: Any) -> Arrays:
        delegates = [lite.load_delegate(accelerator)] if accelerator else None
        interpreter = lite.Interpreter(
            str(model), experimental_delegates=delegates, experimental_op_resolver_type=resolver
        )
        interpreter.allocate_tensors()
        for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], value.astype(detail["dtype"]))
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]

    if optimized:
        return run_with(lite.OpResolverType.AUTO)
    try:
        return run_with(lite.OpResolverType.BUILTIN_REF)
    except (RuntimeError, ValueError) as refusal:  # some operators, such as blockwise ones, have no reference kernel
        print(f"The reference kernels refuse the model, so the builtin ones run it: {refusal}".strip())
        return run_with(lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def run_onnx(model: Path, inputs: Arrays, optimized: bool, accelerator: str | None) -> Arrays:
    ort = importlib.import_module("onnxruntime")

    # NumPy has no bfloat16, which is the upper half of a float32.
    def to_runtime(array: np.ndarray, kind: str) -> Any:
        if kind != "tensor(bfloat16)":
            return ort.OrtValue.ortvalue_from_numpy(array)
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type((array.view(np.uint32) >> 16).astype(np.uint16), 16)

    def from_runtime(value: Any) -> np.ndarray:
        if value.data_type() != "tensor(bfloat16)":
            return value.numpy()
        halves = np.frombuffer(ctypes.string_at(value.data_ptr(), 2 * int(np.prod(value.shape()))), np.uint16)
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(value.shape())

    options = ort.SessionOptions()
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(str(model), options, providers=[accelerator or "CPUExecutionProvider"])
    feed = {arg.name: to_runtime(array, arg.type) for arg, array in zip(session.get_inputs(), inputs, strict=True)}
    return [from_runtime(value) for value in session.run_with_ort_values(None, feed)]


def run(folder: Path, optimized: bool = False, accelerator: str | None = None) -> Arrays:
    listing = json.loads((folder / "reproducer.json").read_text(encoding="utf-8"))
    inputs = [np.load(folder / entry["file"]) for entry in listing["inputs"]]
    runtime = run_onnx if listing["model"].endswith(".onnx") else run_tflite
    return runtime(folder / listing["model"], inputs, optimized, accelerator)


def report(title: str, found: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    if found.shape != expected.shape:
        print(f"{title}: shape {found.shape}, expected {expected.shape}")
        return False
    differs = (found != expected) & ~((found != found) & (expected != expected))
    gap = np.abs(found[differs].astype(np.complex128) - expected[differs]).max(initial=0)
    if expected.dtype.kind not in "biu":
        tolerance += 1e-6 + 1e-3 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    agrees = bool(gap <= tolerance)
    verdict = f", {'within' if agrees else 'beyond'} the {tolerance:.6g} that rounding explains" if gap else ""
    print(f"{title}: {differs.sum()} of {differs.size} values differ, by at most {gap:.6g}{verdict}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimized", action="store_true", help="the runtime's defaults, not its reference kernels")
    parser.add_argument("--accelerator", help="a TFLite delegate's library, or an ONNX Runtime execution provider")
    arguments = parser.parse_args()
    folder = Path(__file__).parent
    try:
        outputs = run(folder, arguments.optimized or bool(arguments.accelerator), arguments.accelerator)
    except Exception as problem:  # ONNX Runtime's errors have no other base
        print(f"run.py: the model could not be run: {problem}", file=sys.stderr)
        return 2
    entries = json.loads((folder / "reproducer.json").read_text(encoding="utf-8"))["outputs"]
    agrees = True
    for index, (found, entry) in enumerate(zip(outputs, entries, strict=True)):
        tolerance = entry.get("tolerance", 0)
        if "expected" in entry:
            expected = np.load(folder / entry["expected"])
            agrees &= report(f"output {index} against the expected", found, expected, tolerance)
        else:
            print(f"output {index}: {found.dtype} {found.shape}, with nothing expected")
        if "device" in entry:
            report(f"output {index} against the device's", found, np.load(folder / entry["device"]), tolerance)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
