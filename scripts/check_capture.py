#!/usr/bin/env python3
"""Run the capture script on the samples with the real runtimes, and read each folder back.

    check_capture.py build/layerscope [--litert-python PATH] [--onnx-python PATH]

The first Python needs ai-edge-litert, and the second onnxruntime and onnx.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SAMPLES = Path(__file__).parent.parent / "resources" / "sample"
# Optimized kernels round otherwise than the reference ones, by a step here and there.
LEAST_OWN_SQNR_DB = 25


def ask(program: str, *arguments: str | Path) -> Any:
    return json.loads(subprocess.run([program, *arguments, "--json"], stdout=subprocess.PIPE, check=True).stdout)


def passes(program: str, python: str, model: Path, expects_delegate: bool) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        script, folder = Path(scratch, "capture.py"), Path(scratch, "capture")
        subprocess.run([program, "capture-script", "-o", script], check=True)
        subprocess.run([python, script, model, "-o", folder], check=True)
        record = ask(program, "delegation", model, "--evidence", folder)
        layers = ask(program, "compare", model, "--input", folder / "input_0.npy", "--trace", folder)["layers"]
    summary = record["summary"]
    worst = min((float(layer["own"]["sqnr_db"]) for layer in layers if layer["own"]), default=0)
    print(
        f"{model.name}: {record['source']}, {summary['delegated_nodes']} of {summary['nodes']} nodes delegated, "
        f"{len(layers)} layers traced, the worst at {worst:.1f} dB"
    )
    is_placed = summary["unplaced_nodes"] == 0 and (summary["partitions"] > 0) == expects_delegate
    return is_placed and worst >= LEAST_OWN_SQNR_DB


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("--litert-python", default=sys.executable)
    parser.add_argument("--onnx-python", default=sys.executable)
    arguments = parser.parse_args()
    results = [
        passes(arguments.program, arguments.litert_python, SAMPLES / "shapes_int8.tflite", expects_delegate=True),
        passes(arguments.program, arguments.litert_python, SAMPLES / "shapes_float.tflite", expects_delegate=True),
        passes(arguments.program, arguments.onnx_python, SAMPLES / "shapes_qdq.onnx", expects_delegate=False),
        passes(arguments.program, arguments.onnx_python, SAMPLES / "shapes_float.onnx", expects_delegate=False),
    ]
    print(f"capture: {sum(results)} passed, {len(results) - sum(results)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
