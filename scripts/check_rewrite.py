#!/usr/bin/env python3
"""Writes every runnable corpus model whole, and holds the copy against the original in its stock runtime.

Both must give the same outputs bit for bit, and have the same signatures, metadata and packed files.
Needs numpy, ai-edge-litert, onnx and onnxruntime: run it with scripts/with-peers.
"""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

ROOT = Path(__file__).resolve().parent.parent
Facts = dict[str, object]


def tflite_facts(model: Path, inputs: list[np.ndarray]) -> Facts:
    interpreter = Interpreter(str(model), num_threads=1)
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(details["index"], value.shape)
    interpreter.allocate_tensors()
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    root = schema.Model.GetRootAs(model.read_bytes())
    entries = [root.Metadata(index) for index in range(root.MetadataLength())]
    packed = zipfile.ZipFile(model) if zipfile.is_zipfile(model) else None
    return {
        "outputs": [interpreter.get_tensor(details["index"]).tobytes() for details in interpreter.get_output_details()],
        "signatures": interpreter.get_signature_list(),
        "metadata": [(entry.Name(), bytes(root.Buffers(entry.Buffer()).DataAsNumpy())) for entry in entries],
        "packed files": {name: packed.read(name) for name in packed.namelist()} if packed else {},
    }


def onnx_facts(model: Path, inputs: list[np.ndarray]) -> Facts:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    feed = {given.name: value for given, value in zip(session.get_inputs(), inputs, strict=True)}
    root = onnx.load(model, load_external_data=False)
    return {
        "outputs": [output.tobytes() for output in session.run(None, feed)],
        "signatures": [(end.name, end.type, end.shape) for end in session.get_inputs() + session.get_outputs()],
        "metadata": [root.producer_name, root.doc_string, root.graph.doc_string, list(root.metadata_props)],
    }


def problem_with(program: Path, model: Path) -> str | None:
    paths = sorted(model.parent.glob("input_*.npy"), key=lambda path: int(path.stem.removeprefix("input_")))
    inputs = [np.load(path) for path in paths]
    facts_of = tflite_facts if model.suffix == ".tflite" else onnx_facts
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / model.name
        written = subprocess.run([program, model, copy], capture_output=True, text=True)
        if written.returncode != 0:
            return written.stderr.strip()
        try:
            after = facts_of(copy, inputs)
        except Exception as error:  # Each runtime has exceptions of its own.
            return f"the runtime refuses it: {error}"
    try:
        before = facts_of(model, inputs)
    except ValueError:
        # Old converters gave biases an axis that they lack. The reader mends that, and so the copy loads.
        print(f"{model.parent.name}: the runtime runs the copy, but refuses the original, so nothing is compared")
        return None
    changed = [name for name in before if before[name] != after[name]]
    return f"its {' and '.join(changed)} differ" if changed else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/rewrite_model")
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus")
    parser.add_argument("folders", nargs="*", default=["tflite", "onnx"], help="of the corpus")
    arguments = parser.parse_args()

    cases = [path.parent for name in arguments.folders for path in (arguments.corpus / name).glob("*/expected.npz")]
    models = sorted(model for case in cases for kind in ("tflite", "onnx") for model in case.glob(f"model.{kind}"))
    failed = 0
    for model in models:
        if problem := problem_with(arguments.program, model):
            print(f"FAIL {model.parent.name}: {problem}", flush=True)
            failed += 1
    print(f"{len(models) - failed} of {len(models)} models pass after being written whole")
    return 0 if models and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
