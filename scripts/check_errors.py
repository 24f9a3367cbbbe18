#!/usr/bin/env python3
"""Check the total errors of `layerscope compare` against every errors.json of the corpus.

    check_errors.py LAYERSCOPE CORPUS

TFLite figures must agree within 0.05 dB. Two correct ONNX engines drift apart, so there the limits are those that
the corpus's README measured: 1.5 dB for a tensor of 1024 elements or more, 6.7 dB for a smaller one, and a median of
0.5 dB.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

TFLITE_DB = 0.05
LARGE_TENSOR = 1024
LARGE_DB, SMALL_DB, MEDIAN_DB = 1.5, 6.7, 0.5
IDENTICAL_DB = 120  # beyond this, a figure only tells how its tool rounds


def layerscope(program: str, command: str, model: Path, inputs: list[Path], *more: str | Path) -> Any:
    arguments = [program, command, model, "--json", *more]
    for path in inputs:
        arguments += ["--input", path]
    return json.loads(subprocess.run(arguments, capture_output=True, text=True, check=True).stdout)


def compared_layers(program: str, case: Path, model: str, inputs: list[Path]) -> list[dict[str, Any]]:
    twin = case.parent / json.loads((case / "case.json").read_text())["twin"] / model
    return list(layerscope(program, "compare", case / model, inputs, "--reference", twin)["layers"])


def difference(layer: dict[str, Any] | None, expected_db: float) -> float:
    if layer is None or layer["total"] is None:
        return math.inf
    return abs(min(float(layer["total"]["sqnr_db"]), IDENTICAL_DB) - min(expected_db, IDENTICAL_DB))


def check_tflite(program: str, case: Path) -> bool:
    layers = compared_layers(program, case, "model.tflite", sorted(case.glob("float_input_*.npy")))
    by_index = {layer["tensor_index"]: layer for layer in layers}
    expected = json.loads((case / "errors.json").read_text())["layers"]
    gaps = {
        row["quant_tensor"]: difference(by_index.get(row["quant_tensor"]), float(row["sqnr_db"])) for row in expected
    }
    misses = [index for index, gap in gaps.items() if gap > TFLITE_DB]
    print(
        f"{case.name}: {len(gaps)} tensors, worst {max(gaps.values()):.4f} dB" + (f"; off: {misses}" if misses else "")
    )
    return not misses


def element_counts(program: str, case: Path, inputs: list[Path]) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        layerscope(program, "run", case / "model.onnx", inputs, "--dump", folder)
        entries = json.loads((folder / "trace.json").read_text())["tensors"]
        return {entry["name"]: np.load(folder / entry["file"], mmap_mode="r").size for entry in entries}


def check_onnx(program: str, case: Path) -> bool:
    inputs = sorted(case.glob("input_*.npy"))
    counts = element_counts(program, case, inputs)
    # ONNX Runtime's quantizer renames the tensors at the model's two ends.
    by_name = {
        layer["tensor"].removesuffix("_QuantizeLinear_Input").removesuffix("_QuantizeLinear_Output"): layer
        for layer in compared_layers(program, case, "model.onnx", inputs)
    }
    gaps, misses = [], []
    for row in json.loads((case / "errors.json").read_text())["activations"]:
        if row.get("xmodel_err") is None:
            continue
        layer = by_name.get(row["name"])
        gaps.append(difference(layer, row["xmodel_err"]))
        if gaps[-1] > (LARGE_DB if layer and counts[layer["tensor"]] >= LARGE_TENSOR else SMALL_DB):
            misses.append(row["name"])
    median = statistics.median(gaps)
    summary = f"{case.name}: {len(gaps)} tensors, median {median:.4f} dB, worst {max(gaps):.4f} dB"
    print(summary + (f"; off: {misses}" if misses else ""))
    return not misses and median <= MEDIAN_DB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("corpus", type=Path)
    args = parser.parse_args()

    results = [
        check(args.program, errors.parent)
        for folder, check in (("tflite", check_tflite), ("onnx", check_onnx))
        for errors in sorted(args.corpus.glob(f"{folder}/*/errors.json"))
    ]
    print(f"{sum(results)} of {len(results)} cases agree")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
