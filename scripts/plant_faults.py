#!/usr/bin/env python3
"""Plant faults in the corpus's quantized models, to see whether the findings hold on cases that they were not made on.

    plant_faults.py LAYERSCOPE CORPUS OUTPUT [--seed N] [--each N]

OUTPUT gets cases in the layout of corpus/faults, for check_findings.py: each model as it is, and with faults in
random layers. As in that folder, a fault is kept only if it costs the output 6 dB or more.
"""

# TensorFlow and flatbuffers ship without type information.
# mypy: disable-error-code="import-untyped"

import argparse
import json
import math
import random
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from onnx import numpy_helper
from tensorflow.lite.python import schema_py_generated as schema

LEAST_LOSS_DB = 6
ATTEMPTS = 3
FACTORS = {"clipping": (0.08, 0.45), "coarse-scale": (4, 40), "weight-scale": (1.6, 4)}
MODELS = (
    "tflite/autoencoder-int8",
    "tflite/micro-speech-int8",
    "tflite/mobilenet-v1-uint8",
    "tflite/mobilenet-v2-int8",
    "tflite/movenet-int8",
    "tflite/person-detect-int8",
    "tflite/resnet8-int8",
    "tflite/ssd-mobilenet-uint8",
    "tflite/vww-int8",
    "tflite/yolo-fastest-int8",
    "onnx/mnist-qdq-int8",
    "onnx/ppocr-cls-qdq-int16",
    "onnx/yunet-qdq-int8",
    "onnx/yunet-qdq-per-channel",
)

Op = schema.BuiltinOperator
WEIGHTED = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED)
SHARING = (Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D, Op.PAD, Op.RESHAPE, Op.RESIZE_BILINEAR, Op.RESIZE_NEAREST_NEIGHBOR)

# The damaged file and the guilty nodes, or None if the layer that was drawn cannot take the fault.
Planted = tuple[bytes, list[int]] | None
Planter = Callable[[Path, str, float, random.Random], Planted]


class TfLiteModel:
    def __init__(self, path: Path) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(bytearray(path.read_bytes()), 0)
        self.graph = self.model.subgraphs[0]

    def code(self, node: int) -> int:
        code = self.model.operatorCodes[self.graph.operators[node].opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def rescale(self, tensor: int, factor: float) -> None:
        quantization = self.graph.tensors[tensor].quantization
        quantization.scale = quantization.scale * np.float32(factor)

    def rescale_bias(self, node: int, factor: float) -> None:
        """A bias's scale follows those of the input and the weights, and keeps its real value."""
        inputs = self.graph.operators[node].inputs
        if len(inputs) > 2 and inputs[2] >= 0:
            self.rescale(inputs[2], factor)
            bias = self.graph.tensors[inputs[2]]
            codes = np.round(self.model.buffers[bias.buffer].data.view(np.int32) / factor).clip(-(2**31), 2**31 - 1)
            bias.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = codes.astype(np.int32).view(np.uint8)

    def rescale_output(self, node: int, factor: float) -> list[int] | None:
        tensor = self.graph.operators[node].outputs[0]
        self.rescale(tensor, factor)
        nodes = [node]
        for reader, operator in enumerate(self.graph.operators):
            if tensor not in operator.inputs:
                continue
            followers = self.rescale_output(reader, factor) if self.code(reader) in SHARING else []
            if followers is None or self.code(reader) == Op.CONCATENATION:
                return None
            nodes += followers
            if self.code(reader) in WEIGHTED:
                self.rescale_bias(reader, factor)
        return nodes

    def packed(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def plant_tflite(path: Path, kind: str, factor: float, rng: random.Random) -> Planted:
    model = TfLiteModel(path)
    codes = WEIGHTED if kind == "weight-scale" else (*WEIGHTED, Op.ADD)
    node = rng.choice([node for node in range(len(model.graph.operators)) if model.code(node) in codes])
    if kind == "weight-scale":
        model.rescale(model.graph.operators[node].inputs[1], factor)
        model.rescale_bias(node, factor)
        return model.packed(), [node]
    if model.graph.tensors[model.graph.operators[node].outputs[0]].quantization.scale is None:
        return None
    nodes = model.rescale_output(node, factor)
    return (model.packed(), nodes) if nodes else None


def plant_onnx(path: Path, kind: str, factor: float, rng: random.Random) -> Planted:
    model = onnx.load(path)
    nodes = list(model.graph.node)
    operators = ("Conv", "Gemm") if kind == "weight-scale" else ("Conv", "Gemm", "MatMul", "Add", "Mul")
    index = rng.choice([index for index, node in enumerate(nodes) if node.op_type in operators])
    if kind == "weight-scale":
        holders = [node for node in nodes if node.output[0] == nodes[index].input[1]]
    else:
        holders = [
            node for node in nodes if node.op_type == "QuantizeLinear" and node.input[0] == nodes[index].output[0]
        ]
    if not holders:
        return None
    (scale,) = (initializer for initializer in model.graph.initializer if initializer.name == holders[0].input[1])
    scale.CopyFrom(numpy_helper.from_array(np.asarray(numpy_helper.to_array(scale) * np.float32(factor)), scale.name))
    rounded = {node.input[0] for node in nodes if node.op_type == "QuantizeLinear" and node.input[1] == scale.name}
    return model.SerializeToString(), [index, *(i for i, node in enumerate(nodes) if node.output[0] in rounded)]


@dataclass(frozen=True)
class Source:
    program: str
    model: Path
    twin: Path | None

    def write(self, folder: Path, content: bytes, fault: dict[str, Any] | None) -> float:
        """Write a case, and return its output's SQNR."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.model.name).write_bytes(content)
        (folder / "case.json").write_text(json.dumps({"base": self.model.parent.name, "fault": fault}))
        command: list[str | Path] = [self.program, "compare", folder / self.model.name, "--json"]
        for path in sorted(self.model.parent.glob("input_*.npy")):
            command += ["--input", shutil.copyfile(path, folder / path.name)]
        if self.twin:
            command += ["--reference", shutil.copyfile(self.twin, folder / f"reference{self.twin.suffix}")]
        done = subprocess.run(command, capture_output=True, text=True)
        (folder / "compare.json").write_text(done.stdout)
        return float(json.loads(done.stdout)["output_db"]) if done.returncode == 0 else math.nan


def plant_in(source: Source, output: Path, each: int, rng: random.Random) -> None:
    name = source.model.parent.name + ("-twin" if source.twin else "")
    healthy_db = source.write(output / f"{name}-healthy", source.model.read_bytes(), None)
    plant: Planter = plant_onnx if source.model.suffix == ".onnx" else plant_tflite
    # Without a twin the reference has the model's own weights, and cannot show a fault in them.
    for kind in FACTORS if source.twin else ("clipping", "coarse-scale"):
        kept = 0
        for _ in range(ATTEMPTS * each):
            factor = math.exp(rng.uniform(*map(math.log, FACTORS[kind])))
            factor = 1 / factor if kind == "weight-scale" and rng.random() < 0.5 else factor
            if kept == each or not (planted := plant(source.model, kind, factor, rng)):
                continue
            folder = output / f"{name}-{kind}-{kept}"
            fault = {"kind": kind, "how": f"a scale multiplied by {factor:.3g}", "nodes": planted[1]}
            if healthy_db - source.write(folder, planted[0], fault) >= LEAST_LOSS_DB:
                kept += 1
            else:
                shutil.rmtree(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=2, help="faults of each kind in each model")
    args = parser.parse_args()

    rng = random.Random(args.seed)
    for name in MODELS:
        case = args.corpus / name
        (model,) = case.glob("model.*")
        plant_in(Source(args.program, model, None), args.output, args.each, rng)
        if twin := json.loads((case / "case.json").read_text()).get("twin"):
            plant_in(Source(args.program, model, case.parent / twin / model.name), args.output, args.each, rng)


if __name__ == "__main__":
    main()
