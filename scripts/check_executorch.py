#!/usr/bin/env python3
"""Hold ExecuTorch programs against the results of ExecuTorch's own runtime.

    check_executorch.py build/layerscope FOLDER... [--resnet PHOTOS]

Each folder, or folder of folders, has model.pte, input_0.npy, output_N.npy and case.json, as export_executorch.py
writes them. The outputs and the number of partitions must agree. A case with a twin.onnx is also compared with it.

With --resnet, the int8 ResNet-18 is first exported into the first folder, calibrated on a folder of JPEG photos.
Only that needs more than NumPy: see export_executorch.py.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

LEAST_FLOAT_DB = 80
# Where floats are computed between roundings, one that falls the other way changes all that follows.
LEAST_DRIFTING_DB = 25
# A layer that is paired with the wrong one of the twin, or in the wrong layout, is near 0 dB.
LEAST_TWIN_DB = 15


def ask(program: str, *arguments: str | Path) -> Any:
    done = subprocess.run([program, *arguments, "--json"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(f"{arguments[0]} ended with status {done.returncode}: {done.stderr.strip()}")
    return json.loads(done.stdout)


def sqnr_db(expected: Any, actual: Any) -> float:
    noise = np.sum((expected.astype(np.float64) - actual) ** 2)
    return float(10 * np.log10(np.sum(expected.astype(np.float64) ** 2) / noise)) if noise else float("inf")


def check_outputs(program: str, case: Path, graph: Any) -> str:
    drifts = any(node["op"].startswith("quantized_decomposed::") for node in graph["nodes"])
    worst = float("inf")
    with tempfile.TemporaryDirectory() as scratch:
        dump = Path(scratch) / "dump"
        ask(program, "run", case / "model.pte", "--input", case / "input_0.npy", "--dump", dump)
        files = {entry["name"]: entry["file"] for entry in json.loads((dump / "trace.json").read_text())["tensors"]}
        if len(graph["outputs"]) != len(list(case.glob("output_*.npy"))):
            raise ValueError(f"it has {len(graph['outputs'])} outputs, which is not the runtime's number")
        for position, output in enumerate(graph["outputs"]):
            expected, actual = np.load(case / f"output_{position}.npy"), np.load(dump / files[output["name"]])
            if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
                raise ValueError(f"output {position} is {actual.dtype}{actual.shape}, expected {expected.shape}")
            agreement = sqnr_db(expected, actual)
            if not agreement >= (LEAST_DRIFTING_DB if drifts else LEAST_FLOAT_DB):
                raise ValueError(f"output {position} agrees to {agreement:.1f} dB only")
            worst = min(worst, agreement)
    return "outputs equal" if np.isinf(worst) else f"outputs agree to {worst:.0f} dB"


def check_partitions(program: str, case: Path) -> str:
    found = ask(program, "delegation", case / "model.pte")["summary"]["partitions"]
    if found != (expected := json.loads((case / "case.json").read_text())["partitions"]):
        raise ValueError(f"it has {found} partitions, expected {expected}")
    return f"partitions: {found}"


def check_twin(program: str, case: Path, graph: Any) -> str:
    report = ask(
        program, "compare", case / "model.pte", "--reference", case / "twin.onnx", "--input", case / "input_0.npy"
    )
    own = {layer["node"]: float((layer.get("own") or {}).get("sqnr_db") or 0) for layer in report["layers"]}
    nodes = graph["nodes"]
    # The twin has folded each batch normalization into the convolution before it.
    normalizing = {node["inputs"][0]: index for index, node in enumerate(nodes) if "batch_norm" in node["op"]}
    weighted = [normalizing.get(node["outputs"][0], index) for index, node in enumerate(nodes) if node["macs"]]
    if strays := [node for node in weighted if own.get(node, 0) < LEAST_TWIN_DB]:
        raise ValueError(f"nodes {strays} have no partner in the twin that computes nearly the same")
    worst = min(own[node] for node in weighted)
    return f"{len(weighted)} layers with weights paired with the twin's, the worst at {worst:.1f} dB"


def check(program: str, case: Path) -> str:
    graph = ask(program, "info", case / "model.pte")["graphs"][0]
    results = [check_outputs(program, case, graph), check_partitions(program, case)]
    if (case / "twin.onnx").exists():
        results.append(check_twin(program, case, graph))
    return "; ".join(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--resnet", type=Path, metavar="PHOTOS")
    args = parser.parse_args()
    if args.resnet:
        exporter = Path(__file__).with_name("export_executorch.py")
        subprocess.run([sys.executable, exporter, args.folders[0], "resnet18", "--photos", args.resnet], check=True)

    cases = [path.parent for folder in args.folders for path in sorted(folder.rglob("case.json"))]
    failed = 0
    for case in cases:
        try:
            print(f"{case.name}: {check(args.program, case)}")
        except ValueError as failure:
            failed += 1
            print(f"{case.name}: FAILED: {failure}")
    print(f"executorch: {len(cases) - failed} passed, {failed} failed")
    return 0 if cases and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
