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
import time
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

try:
    import numpy as np
except ImportError:
    sys.exit(f"capture: {sys.executable} has no numpy; install it there with pip")

CPU_PROVIDER = "CPUExecutionProvider"
NUMBERS = "biuf"  # NumPy's kinds
# NumPy has no bfloat16. It is the upper half of a float32, and is held and written as one.
BFLOAT16 = "bfloat16"
ONNX_BFLOAT16 = 16
# Weights up to this size go inside the model that is handed to ONNX Runtime. Protobuf ends at 2 GB.
LARGEST_INLINE_BYTES = 1 << 30
OPTIMIZATIONS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
MOST_TIMED_RUNS = 9
MOST_TIMED_SECONDS = 0.5


class CaptureError(Exception):
    """Something that the user can put right."""


@dataclass
class Input:
    name: str
    shape: list[Any]
    type: str


@dataclass
class Value:
    # Its entry in the trace, without the file.
    entry: dict[str, Any]
    array: np.ndarray


class Runtime(ABC):
    """One model, loaded as an application would load it."""

    title: str
    inputs: list[Input]

    @abstractmethod
    def feed(self, arrays: list[np.ndarray]) -> None: ...

    @abstractmethod
    def invoke(self) -> None: ...

    @abstractmethod
    def outputs(self) -> list[Value]: ...

    @abstractmethod
    def placement(self) -> dict[str, Any]:
        """What ran where, and any times. Empty if the runtime does not tell. It follows a run."""

    @abstractmethod
    def every_tensor(self, arrays: list[np.ndarray]) -> list[Value]:
        """Keeping tensors changes the partitions, so they come from a run of their own."""

    def run(self, arrays: list[np.ndarray]) -> list[Value]:
        self.feed(arrays)
        self.invoke()
        return self.outputs()

    def record(self) -> dict[str, Any]:
        return {"format": 1, "runtime": self.title, "notes": [], **(self.placement() or {"is_unplaced": True})}

    def milliseconds(self) -> float:
        """The median of a few more runs."""
        times: list[float] = []
        while len(times) < MOST_TIMED_RUNS and sum(times) < MOST_TIMED_SECONDS:
            start = time.perf_counter()
            self.invoke()
            times.append(time.perf_counter() - start)
        return 1000 * float(np.median(times))


def widened(values: np.ndarray) -> np.ndarray:
    """bfloat16 as float32; ml_dtypes makes such arrays, and saves them as <V2. Any other array stays as it is."""
    if values.dtype.kind != "V" or values.dtype.itemsize != 2:
        return values
    return np.asarray(values.view(np.uint16).astype(np.uint32) << np.uint32(16)).view(np.float32)


def bfloat16_bits(values: np.ndarray) -> np.ndarray:
    """Of float32 values, rounded to the nearest even."""
    bits = values.view(np.uint32).astype(np.int64)
    return np.where(np.isnan(values), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def read_inputs(files: list[Path], inputs: list[Input]) -> list[np.ndarray]:
    """The arrays in the files or, without any, seeded noise."""
    if not files:
        print("No --input: using seeded noise.", file=sys.stderr)
        random = np.random.default_rng(0)
        return [noise(random, each.shape, numpy_type(each)) for each in inputs]
    arrays = []
    for file in files:
        loaded = np.load(file)
        if isinstance(loaded, np.ndarray):
            arrays.append(loaded)
            continue
        wanted = [each.name for each in inputs[len(arrays) :]]
        has_names = set(loaded) <= set(wanted)
        if not has_names and len(loaded) > 1 and not all(re.fullmatch(r"(arr|input)_\d+", name) for name in loaded):
            raise CaptureError(f"{file}: found the arrays {', '.join(loaded)}; the inputs are {', '.join(wanted)}")
        order = wanted.index if has_names else lambda name: (len(name), name)
        arrays += [loaded[name] for name in sorted(loaded, key=order)]
    return arrays


def numpy_type(wanted: Input) -> np.dtype:
    return np.dtype("float32" if wanted.type == BFLOAT16 else wanted.type)


def checked(arrays: list[np.ndarray], inputs: list[Input]) -> list[np.ndarray]:
    if len(arrays) != len(inputs):
        raise CaptureError(f"found {len(arrays)} of --input, and the model takes {len(inputs)}")
    arrays = [widened(array) for array in arrays]
    for position, wanted in enumerate(inputs):
        if arrays[position].dtype != numpy_type(wanted):
            raise CaptureError(f'the input "{wanted.name}": found {arrays[position].dtype}, expected {wanted.type}')
        if wanted.type == BFLOAT16:
            arrays[position] = widened(bfloat16_bits(arrays[position]).view("V2"))
    return arrays


def noise(random: np.random.Generator, shape: list[Any], dtype: np.dtype) -> np.ndarray:
    sizes = [size if isinstance(size, int) and size >= 0 else 1 for size in shape]
    if dtype.kind == "f":
        return np.asarray(random.uniform(-1, 1, sizes), dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, sizes), dtype)
    return np.zeros(sizes, dtype)  # wider integers are usually indices, for which only 0 is safe


def need(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as problem:
        raise CaptureError(f"{sys.executable} has no {package} ({problem}); install it there with pip") from None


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
    raise CaptureError(f"{sys.executable} has no LiteRT; install ai-edge-litert, tflite-runtime or tensorflow there")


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


def holds_numbers(detail: dict[str, Any]) -> bool:
    """Asking for a resource handle crashes the interpreter."""
    dtype = np.dtype(detail["dtype"])
    return dtype.kind in NUMBERS or dtype.name == BFLOAT16


class LiteRt(Runtime):
    def __init__(self, arguments: argparse.Namespace, keep_tensors: bool = False) -> None:
        litert, self.title = import_litert()
        self.arguments = arguments
        # Left to itself, the interpreter drops XNNPACK when it is asked to keep every tensor.
        resolver = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if arguments.delegate or arguments.no_xnnpack else "BUILTIN"
        resolver = "BUILTIN_REF" if arguments.runtime == "litert-reference" else resolver
        self.is_delegated = resolver == "BUILTIN" or bool(arguments.delegate)
        self.interpreter = litert.Interpreter(
            model_path=str(arguments.model),
            experimental_delegates=[litert.load_delegate(name, arguments.options) for name in arguments.delegate],
            experimental_op_resolver_type=getattr(litert.OpResolverType, resolver),
            experimental_preserve_all_tensors=keep_tensors,
        )
        self.graph = 0
        self.input_details = self.interpreter.get_input_details()
        self.output_details = self.interpreter.get_output_details()
        if arguments.signature:
            self.use_signature(arguments.signature)
        self.inputs = [Input(d["name"], d["shape"].tolist(), np.dtype(d["dtype"]).name) for d in self.input_details]
        self.is_allocated = False

    def use_signature(self, key: str) -> None:
        if key not in (known := self.interpreter.get_signature_list()):
            raise CaptureError(f'found no signature "{key}"; the model has {", ".join(known) or "none"}')
        self.runner = self.interpreter.get_signature_runner(key)
        self.graph = self.runner._subgraph_index
        named = [{**detail, "name": name} for name, detail in self.runner.get_input_details().items()]
        self.input_details = sorted(named, key=lambda detail: detail["index"])
        self.output_details = list(self.runner.get_output_details().values())
        if self.graph == 0:  # The interpreter's own calls refuse to work while a runner exists.
            del self.runner

    def feed(self, arrays: list[np.ndarray]) -> None:
        self.fed = {}
        for position, detail in enumerate(self.input_details):
            array = arrays[position]
            is_bfloat16 = self.inputs[position].type == BFLOAT16
            self.fed[position] = bfloat16_bits(array).view(detail["dtype"]) if is_bfloat16 else array
            if self.graph == 0 and tuple(detail["shape"]) != array.shape:
                self.interpreter.resize_tensor_input(detail["index"], array.shape)
                detail["shape"], self.is_allocated = array.shape, False
        if self.graph == 0 and not self.is_allocated:
            self.interpreter.allocate_tensors()
            self.is_allocated = True
        for position, detail in enumerate(self.input_details if self.graph == 0 else []):
            self.interpreter.set_tensor(detail["index"], self.fed[position])

    def invoke(self) -> None:
        if self.graph == 0:
            self.interpreter.invoke()
        else:
            self.runner(**{self.inputs[position].name: array for position, array in self.fed.items()})

    def values_of(self, details: list[dict[str, Any]]) -> list[Value]:
        values = []
        graph = [self.graph] if self.graph else []  # Older releases know only the main one.
        for detail in filter(holds_numbers, details):
            entry = {"graph": self.graph, "index": detail["index"], "name": detail["name"]}
            with contextlib.suppress(ValueError):  # a tensor that was never given memory
                values.append(Value(entry, widened(self.interpreter.get_tensor(detail["index"], *graph))))
        return values

    def outputs(self) -> list[Value]:
        return self.values_of(self.output_details)

    def placement(self) -> dict[str, Any]:
        nodes, kernels = nodes_and_kernels(self.interpreter)
        for kernel in kernels:
            kernel["name"] = " + ".join(Path(name).name for name in self.arguments.delegate) or "TfLiteXNNPackDelegate"
        return {"operators": [node["name"] for node in nodes], "kernels": kernels} if self.graph == 0 else {}

    def every_tensor(self, arrays: list[np.ndarray]) -> list[Value]:
        if self.graph != 0 and self.is_delegated:
            raise CaptureError("LiteRT does not say what a delegate hides of this signature; try --no-xnnpack")
        keeping = LiteRt(self.arguments, keep_tensors=True)
        keeping.run(arrays)
        if self.graph != 0:
            return keeping.values_of(keeping.interpreter.get_tensor_details(self.graph))
        exposed = exposed_tensors(keeping.interpreter)
        return keeping.values_of([d for d in keeping.interpreter.get_tensor_details() if d["index"] in exposed])


class LiteRtGpu(LiteRt):
    """The interpreter only describes the model here."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        api = need("ai_edge_litert.compiled_model", "ai-edge-litert 2")
        super().__init__(argparse.Namespace(**{**vars(arguments), "no_xnnpack": True}))
        gpu = api.GpuOptions()
        for key, value in arguments.options.items():
            if key not in vars(gpu) or value.lower() not in ("0", "1", "false", "true"):
                raise CaptureError(f"found {key}={value}, expected true or false for one of {', '.join(vars(gpu))}")
            setattr(gpu, key, value.lower() in ("1", "true"))

        def compiled_for(accelerators: Any) -> Any:
            options = api.Options(hardware_accelerators=accelerators, gpu_options=gpu)
            return api.CompiledModel.from_file(str(arguments.model), options=options)

        # It counts its CPU delegate as an accelerator too, so only a try without that tells what the GPU takes.
        try:
            self.model, self.is_whole = compiled_for(api.HardwareAccelerator.GPU), True
        except RuntimeError:
            self.model, self.is_whole = compiled_for(api.HardwareAccelerator.GPU | api.HardwareAccelerator.CPU), False
        self.signature = self.model.get_signature_index(arguments.signature) if arguments.signature else 0
        self.buffers = self.model.create_input_buffers(self.signature), self.model.create_output_buffers(self.signature)

    def details(self, side: str) -> list[dict[str, Any]]:
        """In the order of the buffers."""
        signature = self.model.get_signature_by_index(self.signature)
        by_name = getattr(self.model, f"get_{side}_tensor_details")(signature["key"])
        return [{**by_name[name], "name": name} for name in signature[f"{side}s"]]

    def feed(self, arrays: list[np.ndarray]) -> None:
        by_index = {detail["index"]: arrays[position] for position, detail in enumerate(self.input_details)}
        for position, detail in enumerate(self.details("input")):
            array = by_index[detail["index"]]
            if list(array.shape) != list(detail["shape"]):
                raise CaptureError(f"found an input of {list(array.shape)}; the GPU takes only {detail['shape']}")
            self.buffers[0][position].write(array)

    def invoke(self) -> None:
        self.model.run_by_index(self.signature, *self.buffers)
        self.results = []  # The run is over only once they have been read.
        for position, detail in enumerate(self.details("output")):
            array = self.buffers[1][position].read(int(np.prod(detail["shape"])), np.dtype(detail["dtype"]).type)
            entry = {"graph": self.graph, "index": detail["index"], "name": detail["name"]}
            self.results.append(Value(entry, array.reshape(detail["shape"])))

    def outputs(self) -> list[Value]:
        return self.results

    def placement(self) -> dict[str, Any]:
        placement = super().placement() if self.is_whole and self.model.is_fully_accelerated() else {}
        ends = {f"{side}s": [detail["index"] for detail in self.details(side)] for side in ("input", "output")}
        return placement and {**placement, "kernels": [{"name": "LiteRT GPU accelerator", **ends}]}

    def every_tensor(self, arrays: list[np.ndarray]) -> list[Value]:
        raise CaptureError("it does not hand them out")


class TfLiteMicro(Runtime):
    def __init__(self, arguments: argparse.Namespace, keep_tensors: bool = False) -> None:
        api = need("tflite_micro.python.tflite_micro.runtime", "tflite-micro")
        self.schema = need("tflite_micro.tensorflow.lite.micro.python.schema_py_generated", "tflite-micro")
        self.title, self.arguments = "tflite-micro", arguments
        self.model = self.schema.ModelT.InitFromObj(self.schema.Model.GetRootAs(arguments.model.read_bytes()))
        self.graph = self.model.subgraphs[0]
        shapes = [tensor.shape for graph in self.model.subgraphs for tensor in graph.tensors]
        self.interpreter = api.Interpreter.from_file(
            str(arguments.model),
            arena_size=(16 << 20) + 8 * sum(int(np.prod(shape)) for shape in shapes if shape is not None),
            intrepreter_config=api.InterpreterConfig["kPreserveAllTensors" if keep_tensors else "kAllocationRecording"],
        )
        self.inputs = []
        for position, index in enumerate(self.graph.inputs):
            detail = self.interpreter.get_input_details(position)
            self.inputs.append(Input(self.entry(index)["name"], detail["shape"].tolist(), detail["dtype"].__name__))

    def entry(self, index: int) -> dict[str, Any]:
        return {"index": int(index), "name": (self.graph.tensors[index].name or b"").decode(errors="replace")}

    def feed(self, arrays: list[np.ndarray]) -> None:
        for position, array in enumerate(arrays):
            self.interpreter.set_input(array, position)

    def invoke(self) -> None:
        self.interpreter.invoke()

    def outputs(self) -> list[Value]:
        return [Value(self.entry(t), self.interpreter.get_output(k).copy()) for k, t in enumerate(self.graph.outputs)]

    def placement(self) -> dict[str, Any]:
        builtin = {code: name for name, code in vars(self.schema.BuiltinOperator).items() if name.isupper()}
        names = [
            code.customCode.decode() if code.customCode else builtin[max(code.builtinCode, code.deprecatedBuiltinCode)]
            for code in self.model.operatorCodes
        ]
        return {"operators": [names[node.opcodeIndex] for node in self.graph.operators], "kernels": []}

    def every_tensor(self, arrays: list[np.ndarray]) -> list[Value]:
        keeping = TfLiteMicro(self.arguments, keep_tensors=True)
        keeping.run(arrays)
        computed = [index for node in self.graph.operators if node.outputs is not None for index in node.outputs]
        return [
            Value(self.entry(index), keeping.interpreter.GetTensor(int(index), 0)["tensor_data"].copy())
            for index in [*self.graph.inputs, *computed]
            if self.graph.tensors[index].type != self.schema.TensorType.RESOURCE
        ]


def type_name(argument: Any) -> str:
    """NumPy's name for the type of a session's input or output, "bfloat16", or "" for any other."""
    name = argument.type[len("tensor(") : -1] if argument.type.startswith("tensor(") else ""
    name = {"float": "float32", "double": "float64"}.get(name, name)
    return name if re.fullmatch(r"bool|b?float(16|32|64)|u?int(8|16|32|64)", name) else ""


def with_every_output(path: Path, options: Any) -> bytes:
    """The model with its inner tensors as outputs, but for those that would break a QDQ unit."""
    onnx = need("onnx", "onnx")
    model = onnx.load(str(path), load_external_data=False)
    graph = model.graph
    files = {item.value for tensor in graph.initializer for item in tensor.external_data if item.key == "location"}
    if path.stat().st_size + sum((path.parent / name).stat().st_size for name in files) <= LARGEST_INLINE_BYTES:
        onnx.load_external_data_for_model(model, str(path.parent))
    else:
        folder = str(path.parent.resolve())
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    skipped = {output.name for output in graph.output} | {""}
    skipped |= {node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    for node in graph.node:
        if node.op_type not in ("DequantizeLinear", "Constant"):
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name not in skipped)
    return bytes(model.SerializeToString())


def provider_names(ort: Any, arguments: argparse.Namespace) -> list[str]:
    """In full. One that is no part of the build is loaded from --delegate, or else from its own package."""
    names = []
    for given in arguments.provider:
        short = given.lower().replace("executionprovider", "")
        is_meant = re.compile(f"{re.escape(short)}executionprovider", re.IGNORECASE).fullmatch
        if not any(map(is_meant, ort.get_available_providers())):
            if arguments.delegate:
                name = given.replace("ExecutionProvider", "") + "ExecutionProvider"
                ort.register_execution_provider_library(name, arguments.delegate[0])
            elif short.isalnum():
                with contextlib.suppress(ImportError):
                    plugin = importlib.import_module(f"onnxruntime_{short}")
                    ort.register_execution_provider_library(plugin.get_ep_name(), plugin.get_library_path())
        if not (found := list(filter(is_meant, ort.get_available_providers()))):
            raise CaptureError(f"found no {given}; this build has {', '.join(ort.get_available_providers())}")
        names += found[:1]
    return [name for name in names if name != CPU_PROVIDER]


class OnnxRuntime(Runtime):
    def __init__(self, arguments: argparse.Namespace, keep_tensors: bool = False) -> None:
        self.ort = ort = need("onnxruntime", "onnxruntime")
        self.title, self.arguments = f"onnxruntime {ort.__version__}", arguments
        options = ort.SessionOptions()
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, OPTIMIZATIONS[arguments.optimize])
        if arguments.profile_folder and not keep_tensors:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
            options.enable_profiling = True
            options.profile_file_prefix = os.path.join(arguments.profile_folder, "profile")
        model = with_every_output(arguments.model, options) if keep_tensors else str(arguments.model)
        names = provider_names(ort, arguments)
        # Only a provider that is loaded as a library says which one that is.
        devices = [
            device
            for device in getattr(ort, "get_ep_devices", list)()
            if device.ep_name in names and "library_path" in device.ep_metadata
        ]
        if devices:
            options.add_provider_for_devices(devices[:1], arguments.options)
        providers = None if devices else [*((name, arguments.options) for name in names), CPU_PROVIDER]
        self.session = ort.InferenceSession(model, options, providers)
        self.session.disable_fallback()
        if missing := set(names) - set(self.session.get_providers()):
            raise CaptureError(f"{', '.join(missing)} did not start, and the CPU would have run in its place")
        self.inputs = [Input(each.name, each.shape, type_name(each)) for each in self.session.get_inputs()]
        for each in self.session.get_inputs():
            if not type_name(each):
                raise CaptureError(f'the input "{each.name}" is a {each.type}, which NumPy cannot feed')

    def feed(self, arrays: list[np.ndarray]) -> None:
        self.fed = {
            each.name: self.ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bfloat16_bits(arrays[k]), ONNX_BFLOAT16)
            if each.type == BFLOAT16
            else self.ort.OrtValue.ortvalue_from_numpy(arrays[k])
            for k, each in enumerate(self.inputs)
        }

    def invoke(self) -> None:
        self.results = self.session.run_with_ort_values([each.name for each in self.session.get_outputs()], self.fed)

    def outputs(self) -> list[Value]:
        values = []
        for output, result in zip(self.session.get_outputs(), self.results):  # noqa: B905 (boards have Python 3.8)
            if type_name(output) == BFLOAT16:
                halves = np.frombuffer(ctypes.string_at(result.data_ptr(), 2 * int(np.prod(result.shape()))), "V2")
                values.append(Value({"name": output.name}, widened(halves).reshape(result.shape())))
            elif type_name(output):
                values.append(Value({"name": output.name}, result.numpy().copy()))
        return values

    def placement(self) -> dict[str, Any]:
        """Each partition's provider and nodes or, in a release that cannot tell, each node of the profile."""
        self.milliseconds()
        suffix = "_kernel_time"
        kernels: dict[tuple[str, str, str], list[float]] = {}
        events = json.loads(Path(self.session.end_profiling()).read_text(encoding="utf-8"))
        ends = [position for position, event in enumerate(events) if event["name"] == "model_run"]
        for event in events[ends[0] :] if len(ends) > 1 else events:  # The first run also warms up.
            if event["name"].endswith(suffix):
                key = event["args"]["provider"], event["name"][: -len(suffix)], event["args"]["op_name"]
                kernels.setdefault(key, []).append(event["dur"])
        runs = max(len(ends) - 1, 1)
        times = [
            {"name": name, "op": op, "microseconds": float(np.median(each)) * len(each) / runs}
            for (_, name, op), each in kernels.items()
        ]
        parts = [(provider, [{"name": name, "op": op}]) for provider, name, op in kernels]
        if hasattr(self.session, "get_provider_graph_assignment_info"):
            parts = [
                (part.ep_name, [{"name": node.name, "op": node.op_type} for node in part.get_nodes()])
                for part in self.session.get_provider_graph_assignment_info()
            ]
        return {"assignment": [{"provider": provider, "nodes": nodes} for provider, nodes in parts], "times": times}

    def every_tensor(self, arrays: list[np.ndarray]) -> list[Value]:
        fed = [Value({"name": each.name}, arrays[position]) for position, each in enumerate(self.inputs)]
        return fed + OnnxRuntime(self.arguments, keep_tensors=True).run(arrays)


RUNTIMES: dict[str, Any] = {
    "litert": LiteRt,
    "litert-reference": LiteRt,
    "litert-gpu": LiteRtGpu,
    "tflite-micro": TfLiteMicro,
    "onnxruntime": OnnxRuntime,
}


def load(arguments: argparse.Namespace, profile_folder: str | None) -> Runtime:
    """`placement` needs a folder for the runtime's profile."""
    warnings.filterwarnings("ignore", message=".*experimental_preserve_all_tensors")
    # A delegate that fails to load also fails to be deleted, which Python would print as a traceback.
    sys.unraisablehook = lambda _: None
    with arguments.model.open("rb") as file:
        identifier = file.read(8)[4:]
    if identifier == b"ET12":
        raise CaptureError("an ExecuTorch program cannot be captured: this script drives LiteRT and ONNX Runtime")
    is_tflite = identifier == b"TFL3"
    arguments.runtime = arguments.runtime or ("litert" if is_tflite else "onnxruntime")
    if is_tflite == (arguments.runtime == "onnxruntime"):
        fitting = "litert" if is_tflite else "onnxruntime"
        raise CaptureError(f"{arguments.runtime} does not run this kind of model; {fitting} may")
    if arguments.signature and not arguments.runtime.startswith("litert"):
        raise CaptureError(f"{arguments.runtime} has no signatures")
    if arguments.delegate and arguments.runtime in ("litert-gpu", "tflite-micro"):
        raise CaptureError(f"{arguments.runtime} takes no --delegate")
    arguments.profile_folder = profile_folder
    runtime: Runtime = RUNTIMES[arguments.runtime](arguments)
    return runtime


def capture(arguments: argparse.Namespace, scratch: str) -> None:
    runtime = load(arguments, scratch)
    arrays = checked(read_inputs(arguments.input, runtime.inputs), runtime.inputs)
    outputs = runtime.run(arrays)
    record = runtime.record()
    notes = []
    try:
        values = runtime.every_tensor(arrays)
    except Exception as problem:
        values = outputs
        notes.append(f"The trace has no inner tensors: {problem}")
    exposed = {str(value.entry): value.array for value in values}
    if any(exposed.get(str(output.entry), output.array).tobytes() != output.array.tobytes() for output in outputs):
        notes.append(
            "Exposing the tensors changed the outputs, so the trace is close to the plain run but not the same."
        )

    folder = arguments.output
    folder.mkdir(parents=True, exist_ok=True)
    for position, array in enumerate(arrays):
        np.save(folder / f"input_{position}.npy", array)
    entries = []
    for position, value in enumerate(values):
        entries.append({**value.entry, "file": f"t{value.entry.get('index', position)}.npy"})
        np.save(folder / entries[-1]["file"], value.array)
    (folder / "trace.json").write_text(json.dumps({"format": 1, "tensors": entries}, indent=1), encoding="utf-8")
    (folder / "delegation.json").write_text(json.dumps({**record, "notes": notes}, indent=1), encoding="utf-8")
    print(*notes, f"Wrote the delegation and {len(entries)} tensors to {folder}.", sep="\n")


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("model", type=Path, help="a .tflite or .onnx file")
    add("-o", "--output", type=Path, required=True, help="the folder to write")
    add("--input", type=Path, action="append", default=[], help="a .npy file for each input, or an .npz of them all")
    add("--runtime", choices=RUNTIMES, help="by default, litert or onnxruntime")
    add("--signature", help="LiteRT: the signature to run instead of the main graph")
    add("--delegate", action="append", default=[], help="a library to use instead of XNNPACK, or that of the provider")
    add("--no-xnnpack", action="store_true", help="LiteRT: run the builtin kernels alone")
    add("--provider", action="append", default=[], help="ONNX Runtime: a provider, before the CPU")
    add("--optimize", choices=OPTIMIZATIONS, default="all", help="ONNX Runtime: how far it may rewrite the graph")
    add("--option", action="append", default=[], help="KEY=VALUE, for the delegate, provider or GPU accelerator")
    arguments = parser.parse_args(words)
    if any("=" not in option for option in arguments.option):
        parser.error("--option takes KEY=VALUE")
    arguments.options = dict(option.split("=", 1) for option in arguments.option)
    return arguments


def main() -> None:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            capture(parse_arguments(sys.argv[1:]), scratch)
    except Exception as problem:  # ONNX Runtime's errors have no other base
        sys.exit(f"capture: {str(problem) or type(problem).__name__}")
    except KeyboardInterrupt:
        sys.exit("capture: interrupted")


if __name__ == "__main__":
    main()
