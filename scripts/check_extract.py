#!/usr/bin/env python3
"""Extracts seeded node ranges of every runnable corpus model, and runs each with its own script in the stock runtime.

Needs numpy, tensorflow and onnxruntime. Integer TFLite outputs must be equal bit for bit.
"""

import argparse
import json
import random
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
LONGEST_RANGE = 12
# ONNX Runtime's sigmoid is good to about 1e-7 absolutely, which is only a few digits of an output near 0.
NEGLIGIBLE = 2e-7
LEAST_SQNR_DB = 80
LEAST_HALF_SQNR_DB = 50
# ONNX fixes no order of float sums, so a few codes may round the other way, and later nodes carry that on.
LEAST_ONNX_CODES_SQNR_DB = 40


def layerscope(program: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)


def sqnr_db(found: np.ndarray, expected: np.ndarray) -> float:
    signal = np.square(expected.astype(np.float64)).sum()
    return float(10 * np.log10(signal / np.square(found.astype(np.float64) - expected).sum()))


def mismatch(folder: Path) -> str | None:
    listing = json.loads((folder / "reproducer.json").read_text(encoding="utf-8"))
    outputs = runpy.run_path(str(folder / "run.py"))["run"](folder)
    is_onnx = listing["model"].endswith(".onnx")
    for found, entry in zip(outputs, listing["outputs"], strict=True):
        expected = np.load(folder / entry["expected"])
        if (found.shape, found.dtype) != (expected.shape, expected.dtype):
            return f"{entry['expected']} is {expected.dtype} {expected.shape}, not {found.dtype} {found.shape}"
        if np.array_equal(found, expected, equal_nan=True):
            continue
        if expected.dtype.kind != "f" and not is_onnx:
            return f"{entry['expected']} differs in {np.count_nonzero(found != expected)} of {found.size} values"
        if is_onnx and np.allclose(found, expected, rtol=0, atol=NEGLIGIBLE):
            continue
        least = LEAST_HALF_SQNR_DB if entry["type"] in ("float16", "bfloat16") else LEAST_SQNR_DB
        if is_onnx and any("Quantize" in op or op.startswith("QLinear") for op in listing["operators"]):
            least = LEAST_ONNX_CODES_SQNR_DB
        if not sqnr_db(found, expected) >= least:
            return f"{entry['expected']} agrees to only {sqnr_db(found, expected):.1f} dB"
    return None


def check_range(program: Path, model: Path, nodes: str, flags: list[str]) -> str | None:
    inputs = [word for path in sorted(model.parent.glob("input_*.npy")) for word in ("--input", path)]
    with tempfile.TemporaryDirectory() as folder:
        result = layerscope(program, "extract", model, *inputs, "--nodes", nodes, "-o", folder, *flags)
        if result.returncode != 0:
            return result.stderr.strip()
        try:
            return mismatch(Path(folder))
        except Exception as error:  # Each runtime has exceptions of its own.
            return f"the runtime refuses it: {error}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of the names of the cases to check (default: all)")
    parser.add_argument("--program", type=Path, default=ROOT / "build/layerscope")
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus")
    parser.add_argument("--ranges", type=int, default=3, help="for each model; the last one is scrambled")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    passed = failed = 0
    for kind in ("tflite", "onnx"):
        for model in sorted(arguments.corpus.glob(f"{kind}/*/model.{kind}")):
            case = model.parent.name
            if not (model.parent / "expected.npz").exists() or not any(c in case for c in arguments.cases or [""]):
                continue
            count = len(json.loads(layerscope(arguments.program, "info", model, "--json").stdout)["graphs"][0]["nodes"])
            chance = random.Random(f"{arguments.seed} {case}")
            for index in range(arguments.ranges):
                first = chance.randrange(count)
                nodes = f"{first}-{min(first + chance.randrange(LONGEST_RANGE), count - 1)}"
                flags = ["--scramble"] if index == arguments.ranges - 1 else []
                if problem := check_range(arguments.program, model, nodes, flags):
                    print(f"FAIL {kind}/{case} {nodes} {' '.join(flags)}: {problem}", flush=True)
                passed, failed = passed + (not problem), failed + bool(problem)
    print(f"{passed} of {passed + failed} ranges load in their stock runtime and give the expected outputs")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
