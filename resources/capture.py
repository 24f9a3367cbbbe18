#!/usr/bin/env python3
"""Record what a delegate or provider takes of a model, and every tensor that the runtime exposes.

Run it on the device. It needs numpy and the runtime that the model is for.

    python3 capture.py model.tflite -o capture --input x.npy --delegate libvx_delegate.so
    python3 capture.py model.onnx -o capture --input x.npy --provider QNNExecutionProvider --option backend_type=htp

Then, on the host:

    layerscope model.tflite --input capture/input_0.npy --evidence capture --trace capture
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import importlib
import json
import os
import re
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

CPU_PROVIDER = "CPUExecutionProvider"
NUMBERS = "biuf"  # NumPy's kinds
# NumPy has no bfloat16. It is the upper half of a float32, and is held and written as one.
BFLOAT16 = "bfloat16"
ONNX_BFLOAT16 = 16


class CaptureError(Exception):
    """Something that the user can put right."""


@dataclass
class Capture:
    runtime: str
    placement: dict[str, Any]
    inputs: list[np.ndarray]
    # Each trace entry, without its file, and the values.
    tensors: list[tuple[dict[str, Any], np.ndarray]]
    notes: list[str] = field(default_factory=list)


def widened(values: np.ndarray) -> np.ndarray:
    """bfloat16 as float32; ml_dtypes makes such arrays, and saves them as <V2. Any other array stays as it is."""
    if values.dtype.kind != "V" or values.dtype.itemsize != 2:
        return values
    return np.asarray(values.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)


def bfloat16_bits(values: np.ndarray) -> np.ndarray:
    """Of float32 values, rounded to the nearest even."""
    bits = values.view(np.uint32).astype(np.int64)
    return np.where(np.isnan(values), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def make_inputs(files: list[Path], specs: list[tuple[list[Any], str]]) -> list[np.ndarray]:
    """The arrays in the files or, without any, seeded noise of each (shape, name of the type)."""
    if files and len(files) != len(specs):
        raise CaptureError(f"found {len(files)} of --input, and the model takes {len(specs)}")
    if not files:
        print("No --input: using seeded noise.", file=sys.stderr)
    random = np.random.default_rng(0)
    arrays = []
    for position, (shape, name) in enumerate(specs):
        dtype = np.dtype("float32" if name == BFLOAT16 else name)
        values = widened(np.load(files[position])) if files else noise(random, shape, dtype)
        if values.dtype != dtype:
            raise CaptureError(f"{files[position]}: found {values.dtype}, expected {name}")
        arrays.append(widened(bfloat16_bits(values).view("V2")) if name == BFLOAT16 else values)
    return arrays


def noise(random: np.random.Generator, shape: list[Any], dtype: np.dtype) -> np.ndarray:
    sizes = [size if isinstance(size, int) and size >= 0 else 1 for size in shape]
    if dtype.kind == "f":
        return np.asarray(random.uniform(-1, 1, sizes), dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, sizes), dtype)
    return np.zeros(sizes, dtype)  # wider integers are usually indices, for which only 0 is safe


def drift_notes(plain: list[np.ndarray], exposed: list[np.ndarray]) -> list[str]:
    for index, values in enumerate(plain):
        if values.tobytes() != exposed[index].tobytes():
            return [
                "Exposing the tensors changed the outputs, so the trace is close to the plain run but not the same."
            ]
    return []


def import_litert() -> tuple[Any, str]:
    with contextlib.suppress(ImportError):  # LiteRT hands out bfloat16 only once this has given NumPy the type
        importlib.import_module("ml_dtypes")
    for name in ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow.lite.python.interpreter"):
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        package = name.split(".")[0]
        return module, f"{package} {getattr(sys.modules[package], '__version__', '')}".strip()
    raise CaptureError("found no LiteRT; expected ai-edge-litert, tflite-runtime or tensorflow")


def open_interpreter(litert: Any, arguments: argparse.Namespace, keep_tensors: bool) -> Any:
    # Left to itself, the interpreter drops XNNPACK when it is asked to keep every tensor.
    resolvers = litert.OpResolverType
    with_xnnpack = not arguments.delegate and not arguments.no_xnnpack
    return litert.Interpreter(
        model_path=str(arguments.model),
        experimental_delegates=[litert.load_delegate(library, arguments.options) for library in arguments.delegate],
        experimental_op_resolver_type=resolvers.BUILTIN
        if with_xnnpack
        else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=keep_tensors,
    )


def invoke(interpreter: Any, inputs: list[np.ndarray]) -> list[np.ndarray]:
    details = interpreter.get_input_details()
    for position, detail in enumerate(details):
        if list(detail["shape"]) != list(inputs[position].shape):
            interpreter.resize_tensor_input(detail["index"], inputs[position].shape)
    interpreter.allocate_tensors()
    for position, detail in enumerate(details):
        is_bfloat16 = np.dtype(detail["dtype"]).name == BFLOAT16
        values = bfloat16_bits(inputs[position]).view(detail["dtype"]) if is_bfloat16 else inputs[position]
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def nodes_and_kernels(interpreter: Any) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The model's own nodes, and those that delegates added after them. LiteRT has no public call for this."""
    nodes = [
        {"name": op["op_name"], **{key: [int(index) for index in op[key]] for key in ("inputs", "outputs")}}
        for op in interpreter._get_ops_details()
    ]
    return [node for node in nodes if node["name"] != "DELEGATE"], [n for n in nodes if n["name"] == "DELEGATE"]


def exposed_tensors(interpreter: Any) -> set[int]:
    """The inputs and node outputs that are not inside a kernel, where they would have no values."""
    nodes, kernels = nodes_and_kernels(interpreter)
    producer = {tensor: node for node in nodes for tensor in node["outputs"]}
    hidden: set[int] = set()
    for kernel in kernels:
        inside: set[int] = set()
        pending = list(kernel["outputs"])
        while pending:
            tensor = pending.pop()
            if tensor in producer and tensor not in inside and tensor not in kernel["inputs"]:
                inside.update(producer[tensor]["outputs"])
                pending += producer[tensor]["inputs"]
        hidden |= inside - set(kernel["outputs"])
    # XNNPACK unpacks weights once, in its own memory, and never writes the tensor that stands for them.
    computed = {detail["index"] for detail in interpreter.get_input_details()} | set(producer)
    for node in nodes:
        if kernels and node["name"] in ("DEQUANTIZE", "DENSIFY") and node["inputs"][0] not in computed:
            computed -= set(node["outputs"])
    return computed - hidden


def capture_litert(arguments: argparse.Namespace) -> Capture:
    litert, runtime = import_litert()
    plain = open_interpreter(litert, arguments, keep_tensors=False)
    specs = [(detail["shape"].tolist(), np.dtype(detail["dtype"]).name) for detail in plain.get_input_details()]
    inputs = make_inputs(arguments.input, specs)
    outputs = invoke(plain, inputs)
    nodes, kernels = nodes_and_kernels(plain)
    for kernel in kernels:
        kernel["name"] = " + ".join(Path(name).name for name in arguments.delegate) or "TfLiteXNNPackDelegate"

    # Keeping every tensor changes the partitions, so the values come from a run of their own.
    keeping = open_interpreter(litert, arguments, keep_tensors=True)
    notes = drift_notes(outputs, invoke(keeping, inputs))
    exposed = exposed_tensors(keeping)
    tensors = []
    for detail in keeping.get_tensor_details():
        # Asking for a resource handle crashes the interpreter.
        dtype = np.dtype(detail["dtype"])
        if detail["index"] in exposed and (dtype.kind in NUMBERS or dtype.name == BFLOAT16):
            with contextlib.suppress(ValueError):  # a tensor that was never given memory
                values = widened(keeping.get_tensor(detail["index"]))
                tensors.append(({"index": detail["index"], "name": detail["name"]}, values))
    return Capture(runtime, {"operators": [node["name"] for node in nodes], "kernels": kernels}, inputs, tensors, notes)


def open_session(ort: Any, model: Path | bytes, arguments: argparse.Namespace, options: Any) -> Any:
    for provider in arguments.provider:
        if provider not in ort.get_available_providers():
            raise CaptureError(f"found no {provider}; this build has {', '.join(ort.get_available_providers())}")
    providers = [(name, arguments.options) for name in arguments.provider if name != CPU_PROVIDER]
    return ort.InferenceSession(model if isinstance(model, bytes) else str(model), options, [*providers, CPU_PROVIDER])


def assignment_of(session: Any) -> list[dict[str, Any]]:
    """Each partition's provider and nodes or, in a release that cannot tell, each node of the profile."""
    events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))
    if hasattr(session, "get_provider_graph_assignment_info"):
        return [
            {"provider": part.ep_name, "nodes": [{"name": node.name, "op": node.op_type} for node in part.get_nodes()]}
            for part in session.get_provider_graph_assignment_info()
        ]
    suffix = "_kernel_time"
    return [
        {"provider": args["provider"], "nodes": [{"name": event["name"][: -len(suffix)], "op": args["op_name"]}]}
        for event in events
        if event["name"].endswith(suffix)
        for args in [event["args"]]
    ]


def with_every_output(path: Path) -> bytes | None:
    """The model with its inner tensors as outputs, but for those that would break a QDQ unit. None without onnx."""
    try:
        import onnx
    except ImportError:
        return None
    model = onnx.load(str(path))
    graph = model.graph
    skipped = {output.name for output in graph.output} | {""}
    skipped |= {node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    for node in graph.node:
        if node.op_type not in ("DequantizeLinear", "Constant"):
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name not in skipped)
    return bytes(model.SerializeToString())


def type_name(argument: Any) -> str:
    """NumPy's name for the type of a session's input or output, "bfloat16", or "" for any other."""
    name = argument.type[len("tensor(") : -1] if argument.type.startswith("tensor(") else ""
    name = {"float": "float32", "double": "float64"}.get(name, name)
    return name if re.fullmatch(r"bool|b?float(16|32|64)|u?int(8|16|32|64)", name) else ""


def run_session(ort: Any, session: Any, inputs: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The inputs, and the outputs that are tensors of numbers, by name."""
    tensors, feed = {}, {}
    for argument, values in zip(session.get_inputs(), inputs):  # noqa: B905 (boards have Python 3.8)
        tensors[argument.name] = values
        feed[argument.name] = (
            ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bfloat16_bits(values), ONNX_BFLOAT16)
            if type_name(argument) == BFLOAT16
            else ort.OrtValue.ortvalue_from_numpy(values)
        )
    outputs = session.get_outputs()
    for position, value in enumerate(session.run_with_ort_values([output.name for output in outputs], feed)):
        if type_name(outputs[position]) == BFLOAT16:
            halves = ctypes.string_at(value.data_ptr(), 2 * int(np.prod(value.shape())))
            tensors[outputs[position].name] = widened(np.frombuffer(halves, "V2")).reshape(value.shape())
        elif type_name(outputs[position]):
            tensors[outputs[position].name] = value.numpy().copy()
    return tensors


def capture_onnx_runtime(arguments: argparse.Namespace) -> Capture:
    try:
        import onnxruntime as ort
    except ImportError:
        raise CaptureError("found no onnxruntime") from None
    with tempfile.TemporaryDirectory() as scratch:
        options = ort.SessionOptions()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(scratch, "profile")
        session = open_session(ort, arguments.model, arguments, options)
        for argument in session.get_inputs():
            if not type_name(argument):
                raise CaptureError(f'the input "{argument.name}" is a {argument.type}, which NumPy cannot feed')
        inputs = make_inputs(arguments.input, [(arg.shape, type_name(arg)) for arg in session.get_inputs()])
        plain = run_session(ort, session, inputs)
        assignment = assignment_of(session)

    named, notes = plain, ["The onnx package was missing, so the trace has only the inputs and outputs."]
    if exposing := with_every_output(arguments.model):
        session = open_session(ort, exposing, arguments, ort.SessionOptions())
        named = run_session(ort, session, inputs)
        notes = drift_notes(list(plain.values()), [named[name] for name in plain])
    tensors = [({"name": name}, value) for name, value in named.items()]
    return Capture(f"onnxruntime {ort.__version__}", {"assignment": assignment}, inputs, tensors, notes)


def write(capture: Capture, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for position, values in enumerate(capture.inputs):
        np.save(folder / f"input_{position}.npy", values)
    entries = []
    for position, (entry, values) in enumerate(capture.tensors):
        if values.dtype.kind in NUMBERS:
            entries.append({**entry, "file": f"t{entry.get('index', position)}.npy"})
            np.save(folder / entries[-1]["file"], values)
    record = {"runtime": capture.runtime, "notes": capture.notes, **capture.placement}
    for name, document in (("trace.json", {"tensors": entries}), ("delegation.json", record)):
        (folder / name).write_text(json.dumps({"format": 1, **document}, indent=1), encoding="utf-8")
    print(*capture.notes, f"Wrote the delegation and {len(entries)} tensors to {folder}.", sep="\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a .tflite or .onnx file")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the folder to write")
    parser.add_argument("--input", type=Path, action="append", default=[], help="a .npy file, once for each input")
    parser.add_argument("--delegate", action="append", default=[], help="LiteRT: a library to use instead of XNNPACK")
    parser.add_argument("--no-xnnpack", action="store_true", help="LiteRT: run the builtin kernels alone")
    parser.add_argument("--provider", action="append", default=[], help="ONNX Runtime: a provider, before the CPU")
    parser.add_argument("--option", action="append", default=[], help="KEY=VALUE, for the delegate or provider")
    arguments = parser.parse_args()
    if any("=" not in option for option in arguments.option):
        parser.error("--option takes KEY=VALUE")
    arguments.options = dict(option.split("=", 1) for option in arguments.option)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    warnings.filterwarnings("ignore", message=".*experimental_preserve_all_tensors")
    try:
        with arguments.model.open("rb") as file:
            is_tflite = file.read(8)[4:] == b"TFL3"
        write(capture_litert(arguments) if is_tflite else capture_onnx_runtime(arguments), arguments.output)
    except Exception as problem:  # ONNX Runtime's errors have no other base
        sys.exit(f"capture: {problem}")


if __name__ == "__main__":
    main()
