"""Train the sample shape classifier and write resources/sample/ and tests/data/sample_expected/.

The int8 .tflite has two deliberate faults for the debugger to find: one layer whose output range is too narrow, and
one operator that splits the XNNPACK delegate. The other three models are healthy.

Needs: pip install tensorflow==2.19.1 onnx onnxruntime pillow numpy
Usage: python scripts/make_sample.py
"""

# TensorFlow, flatbuffers and ONNX Runtime ship without type information.
# mypy: disable-error-code="import-untyped"

import json
import math
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import flatbuffers
import numpy as np
import onnx
import onnxruntime as ort
import tensorflow as tf
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization
from PIL import Image, ImageDraw
from tensorflow.lite.python import schema_py_generated as schema

Array: TypeAlias = NDArray[Any]
Weights = dict[str, tuple[Array, Array]]
Kind = Literal["conv", "depthwise", "add", "pool", "mean", "dense", "softmax"]

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "resources" / "sample"
EXPECTED = ROOT / "tests" / "data" / "sample_expected"

SEED = 7
SIZE = 48
SUPERSAMPLING = 4
LABELS = ("circle", "square", "triangle", "star", "cross", "ring")
TRAINING_STEPS = 1400
BATCH = 32
CLIPPED_LAYER = "block2/depthwise"
NARROWING = 4


@dataclass(frozen=True)
class Layer:
    """One TFLite node. It reads the layer before it, and an ADD also reads `skip`."""

    name: str
    kind: Kind
    channels: int = 0
    kernel: int = 1
    stride: int = 1
    relu6: bool = False
    skip: str = ""


@dataclass(frozen=True)
class Dataset:
    pixels: Array
    labels: Array

    def inputs(self) -> Array:
        return self.pixels.astype(np.float32) / np.float32(255)


def bottleneck(name: str, expanded: int, channels: int, stride: int = 1) -> list[Layer]:
    return [
        Layer(f"{name}/expand", "conv", expanded, relu6=True),
        Layer(f"{name}/depthwise", "depthwise", expanded, kernel=3, stride=stride, relu6=True),
        Layer(f"{name}/project", "conv", channels),
    ]


LAYERS = (
    Layer("stem", "conv", 12, kernel=3, stride=2, relu6=True),
    *bottleneck("block1", 24, 16, stride=2),
    *bottleneck("block2", 48, 16),
    Layer("block2/add", "add", skip="block1/project"),
    # XNNPACK takes AVERAGE_POOL_2D only in float, so this splits the int8 model.
    Layer("pool", "pool", kernel=2, stride=2),
    *bottleneck("block3", 48, 24),
    *bottleneck("block4", 72, 24),
    Layer("block4/add", "add", skip="block3/project"),
    Layer("head/conv", "conv", 64, relu6=True),
    Layer("head/mean", "mean"),
    Layer("logits", "dense", len(LABELS)),
    Layer("probabilities", "softmax"),
)


def outline(label: str) -> Array:
    """Return the corners of a shape of radius about 1 as complex numbers, which rotate by multiplication."""
    if label == "cross":
        arm = np.array([0.95 - 0.28j, 0.95 + 0.28j, 0.28 + 0.28j])
        return np.concatenate([arm * 1j**turn for turn in range(4)])
    radii = np.array({"square": [1.0] * 4, "triangle": [1.0] * 3, "star": [1.0, 0.45] * 5}.get(label, [0.9] * 48))
    corners: Array = radii * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))
    return corners


def random_colours(rng: np.random.Generator) -> tuple[tuple[int, ...], tuple[int, ...]]:
    background = rng.integers(0, 90, 3)
    foreground = rng.permutation([rng.integers(190, 256), rng.integers(60, 256), rng.integers(20, 140)])
    return tuple(background.tolist()), tuple(foreground.tolist())


def draw_shape(label: str, rng: np.random.Generator) -> Array:
    side = SIZE * SUPERSAMPLING
    background, foreground = random_colours(rng)
    radius = rng.uniform(0.16, 0.42) * side
    centre = complex(*rng.uniform(radius, side - radius, 2))
    corners = outline(label) * radius * np.exp(2j * np.pi * rng.random())
    image = Image.new("RGB", (side, side), background)
    pen = ImageDraw.Draw(image)
    pen.polygon([(point.real, point.imag) for point in centre + corners], fill=foreground)
    if label == "ring":
        pen.polygon([(point.real, point.imag) for point in centre + corners * 0.55], fill=background)
    return np.asarray(image.reduce(SUPERSAMPLING))


def draw_dataset(per_class: int, rng: np.random.Generator) -> Dataset:
    labels = np.tile(np.arange(len(LABELS)), per_class)
    return Dataset(np.stack([draw_shape(LABELS[label], rng) for label in labels]), labels)


def keras_convolution(layer: Layer, x: Any) -> Any:
    layers = tf.keras.layers
    options = {"strides": layer.stride, "padding": "same", "use_bias": False, "name": keras_name(layer)}
    if layer.kind == "conv":
        x = layers.Conv2D(layer.channels, layer.kernel, **options)(x)
    else:
        x = layers.DepthwiseConv2D(layer.kernel, **options)(x)
    # With the default momentum the statistics would lag behind so short a training run.
    x = layers.BatchNormalization(momentum=0.9, name=keras_name(layer) + "_norm")(x)
    return layers.ReLU(6.0)(x) if layer.relu6 else x


def keras_name(layer: Layer) -> str:
    return layer.name.replace("/", "_")


def keras_layer(layer: Layer, x: Any, outputs: dict[str, Any]) -> Any:
    layers = tf.keras.layers
    match layer.kind:
        case "conv" | "depthwise":
            return keras_convolution(layer, x)
        case "add":
            return layers.Add()([outputs[layer.skip], x])
        case "pool":
            return layers.AveragePooling2D(layer.kernel, layer.stride)(x)
        case "mean":
            return layers.GlobalAveragePooling2D()(x)
        case "dense":
            return layers.Dense(layer.channels, name=keras_name(layer))(x)
        case "softmax":
            return layers.Softmax()(x)


def train(data: Dataset) -> Any:
    x = image = tf.keras.Input((SIZE, SIZE, 3))
    outputs: dict[str, Any] = {}
    for layer in LAYERS:
        x = outputs[layer.name] = keras_layer(layer, x, outputs)
    model = tf.keras.Model(image, x)
    rate = tf.keras.optimizers.schedules.CosineDecay(0.01, TRAINING_STEPS)
    model.compile(tf.keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", jit_compile=False)
    epochs = math.ceil(TRAINING_STEPS * BATCH / len(data.labels))
    model.fit(data.inputs(), data.labels, batch_size=BATCH, epochs=epochs, verbose=2)
    return model


def fold_batch_norm(model: Any, layer: Layer) -> tuple[Array, Array]:
    (kernel,) = model.get_layer(keras_name(layer)).get_weights()
    norm = model.get_layer(keras_name(layer) + "_norm")
    gamma, beta, mean, variance = norm.get_weights()
    gain = gamma / np.sqrt(variance + norm.epsilon)
    return kernel * (gain[:, None] if layer.kind == "depthwise" else gain), beta - mean * gain


def folded_weights(model: Any) -> Weights:
    weights = {layer.name: fold_batch_norm(model, layer) for layer in LAYERS if layer.kind in ("conv", "depthwise")}
    kernel, bias = model.get_layer("logits").get_weights()
    return weights | {"logits": (kernel, bias)}


def convert(model: Any, calibration: Dataset | None = None) -> bytes:
    image = tf.keras.Input((SIZE, SIZE, 3), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(image, model(image)))
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([x[None]] for x in calibration.inputs())
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return with_readable_names(converter.convert())


def unpack(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(bytearray(content), 0)


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def with_readable_names(content: bytes) -> bytes:
    model = unpack(content)
    graph = model.subgraphs[0]
    graph.tensors[graph.inputs[0]].name = "image"
    for layer, operator in zip(LAYERS, graph.operators, strict=True):
        graph.tensors[operator.outputs[0]].name = layer.name
        roles = {"add": (), "mean": ("axes",)}.get(layer.kind, ("weights", "bias"))
        for role, index in zip(roles, operator.inputs[1:], strict=False):
            graph.tensors[index].name = f"{layer.name}/{role}"
    for signature in model.signatureDefs:
        signature.inputs[0].name, signature.outputs[0].name = "image", LAYERS[-1].name
    return pack(model)


def miscalibrate(content: bytes) -> bytes:
    model = unpack(content)
    graph = model.subgraphs[0]
    index = [tensor.name.decode() for tensor in graph.tensors].index(CLIPPED_LAYER)
    graph.tensors[index].quantization.scale /= NARROWING
    (consumer,) = (operator for operator in graph.operators if index in operator.inputs)
    # TFLite requires bias scale = input scale * weight scale, so the bias has to follow.
    bias = graph.tensors[consumer.inputs[2]]
    bias.quantization.scale /= NARROWING
    buffer = model.buffers[bias.buffer]
    buffer.data = (buffer.data.view(np.int32) * NARROWING).view(np.uint8)
    return pack(model)


def onnx_constants(weights: Weights) -> Iterator[onnx.TensorProto]:
    axes = {"conv": (3, 2, 0, 1), "depthwise": (2, 3, 0, 1), "dense": (1, 0)}
    for layer in LAYERS:
        if layer.name in weights:
            kernel, bias = weights[layer.name]
            yield numpy_helper.from_array(kernel.transpose(axes[layer.kind]), f"{layer.name}/weights")
            yield numpy_helper.from_array(bias, f"{layer.name}/bias")
    yield numpy_helper.from_array(np.array(0, np.float32), "relu6/min")
    yield numpy_helper.from_array(np.array(6, np.float32), "relu6/max")


def onnx_operator(layer: Layer, source: str) -> tuple[str, list[str], dict[str, Any]]:
    weighted = [source, f"{layer.name}/weights", f"{layer.name}/bias"]
    window = {"kernel_shape": [layer.kernel] * 2, "strides": [layer.stride] * 2}
    match layer.kind:
        case "conv" | "depthwise":
            # TensorFlow's SAME padding puts the odd pixel at the end.
            total = layer.kernel - layer.stride
            pads = [total // 2] * 2 + [total - total // 2] * 2
            group = layer.channels if layer.kind == "depthwise" else 1
            return "Conv", weighted, {**window, "pads": pads, "group": group}
        case "add":
            return "Add", [layer.skip, source], {}
        case "pool":
            return "AveragePool", [source], window
        case "mean":
            return "ReduceMean", [source], {"axes": [2, 3], "keepdims": 0}
        case "dense":
            return "Gemm", weighted, {"transB": 1}
        case "softmax":
            return "Softmax", [source], {"axis": 1}


def onnx_nodes() -> Iterator[onnx.NodeProto]:
    source = "image"
    for layer in LAYERS:
        operator, inputs, attributes = onnx_operator(layer, source)
        output = f"{layer.name}/linear" if layer.relu6 else layer.name
        yield helper.make_node(operator, inputs, [output], f"{layer.name}/{operator}", **attributes)
        if layer.relu6:
            yield helper.make_node("Clip", [output, "relu6/min", "relu6/max"], [layer.name], f"{layer.name}/Clip")
        source = layer.name


def build_onnx(weights: Weights) -> onnx.ModelProto:
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, SIZE, SIZE])
    output = helper.make_tensor_value_info(LAYERS[-1].name, onnx.TensorProto.FLOAT, [1, len(LABELS)])
    graph = helper.make_graph(list(onnx_nodes()), "shapes", [image], [output], list(onnx_constants(weights)))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return onnx.shape_inference.infer_shapes(model)


def onnx_feed(x: Array) -> dict[str, Array]:
    return {"image": np.ascontiguousarray(x.transpose(2, 0, 1)[None])}


class CalibrationReader:
    def __init__(self, data: Dataset) -> None:
        self.feeds = map(onnx_feed, data.inputs())

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def write_onnx(model: Any, calibration: Dataset) -> None:
    onnx.save(build_onnx(folded_weights(model)), SAMPLE / "shapes_float.onnx")
    quantization.quantize_static(
        SAMPLE / "shapes_float.onnx",
        SAMPLE / "shapes_qdq.onnx",
        CalibrationReader(calibration),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
    )


def run_onnx(path: Path, inputs: Array) -> Array:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return np.concatenate([session.run(None, onnx_feed(x))[0] for x in inputs])


def reference_interpreter(content: bytes) -> Any:
    interpreter = tf.lite.Interpreter(
        model_content=content,
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter: Any, x: Array) -> Array:
    """Run one float image, and return the input as the model received it."""
    (details,) = interpreter.get_input_details()
    scale, zero_point = details["quantization"]
    fed: Array = (np.clip(np.round(x / scale) + zero_point, -128, 127).astype(np.int8) if scale else x)[None]
    interpreter.set_tensor(details["index"], fed)
    interpreter.invoke()
    return fed


def run_tflite(content: bytes, inputs: Array, tensor: str = LAYERS[-1].name) -> Array:
    interpreter = reference_interpreter(content)
    (details,) = (details for details in interpreter.get_tensor_details() if details["name"] == tensor)
    scale, zero_point = details["quantization"]
    rows = []
    for x in inputs:
        invoke(interpreter, x)
        rows.append(interpreter.get_tensor(details["index"]))
    values: Array = np.concatenate(rows).astype(np.float32)
    return (values - zero_point) * scale if scale else values


def write_images(data: Dataset) -> None:
    (SAMPLE / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    for position, (pixels, label) in enumerate(zip(data.pixels, data.labels, strict=True)):
        Image.fromarray(pixels).save(SAMPLE / "images" / f"{LABELS[label]}_{position // len(LABELS) + 1}.png")


def write_trace(interpreter: Any, content: bytes) -> None:
    entries = []
    for layer, operator in zip(LAYERS, unpack(content).subgraphs[0].operators, strict=True):
        index = int(operator.outputs[0])
        np.save(EXPECTED / "trace" / f"t{index}.npy", interpreter.get_tensor(index))
        entries.append({"index": index, "name": layer.name, "file": f"t{index}.npy"})
    (EXPECTED / "trace" / "trace.json").write_text(json.dumps({"format": 1, "tensors": entries}, indent=2) + "\n")


def write_expected(floating: bytes, clipped: bytes) -> None:
    inputs = np.asarray(Image.open(SAMPLE / "images" / "circle_1.png"), np.float32)[None] / np.float32(255)
    interpreter = reference_interpreter(clipped)
    np.save(EXPECTED / "input_float.npy", inputs)
    np.save(EXPECTED / "input_int8.npy", invoke(interpreter, inputs[0]))
    write_trace(interpreter, clipped)
    np.save(EXPECTED / "float_output.npy", run_tflite(floating, inputs))
    for variant in ("float", "qdq"):
        np.save(EXPECTED / f"onnx_{variant}_output.npy", run_onnx(SAMPLE / f"shapes_{variant}.onnx", inputs))


def require(condition: object, message: str) -> None:
    if not condition:
        raise SystemExit(f"The sample is not usable: {message}")


def check_accuracy(floating: bytes, healthy: bytes, clipped: bytes, data: Dataset) -> None:
    outputs = {
        "float": run_tflite(floating, data.inputs()),
        "healthy int8": run_tflite(healthy, data.inputs()),
        "clipped int8": run_tflite(clipped, data.inputs()),
        "ONNX float": run_onnx(SAMPLE / "shapes_float.onnx", data.inputs()),
        "ONNX QDQ": run_onnx(SAMPLE / "shapes_qdq.onnx", data.inputs()),
    }
    accuracy = {name: float(np.mean(output.argmax(1) == data.labels)) for name, output in outputs.items()}
    for name, value in accuracy.items():
        print(f"{name}: {value:.2%} of {len(data.labels)} held-out images")
    require(np.allclose(outputs["float"], outputs["ONNX float"], atol=1e-4), "the float models disagree")
    require(accuracy["clipped int8"] < accuracy["float"] - 0.05, "the clipping costs too little accuracy")
    require(all(value >= 0.97 for name, value in accuracy.items() if name != "clipped int8"), "accuracy is under 97%")


def logit_sqnr(floating: bytes, quantized: bytes, data: Dataset) -> Array:
    signal = run_tflite(floating, data.inputs(), "logits")
    noise = run_tflite(quantized, data.inputs(), "logits") - signal
    decibels: Array = 10 * np.log10(np.sum(signal**2, axis=1) / np.sum(noise**2, axis=1))
    return decibels


def check_clipping(floating: bytes, healthy: bytes, clipped: bytes, data: Dataset) -> None:
    before, after = logit_sqnr(floating, healthy, data), logit_sqnr(floating, clipped, data)
    print(f"logit SQNR in dB, healthy: {before.round(1)}\nlogit SQNR in dB, clipped: {after.round(1)}")
    require(np.all(before - after > 10), "an image loses less than 10 dB")


def check_partitions(content: bytes) -> None:
    interpreter = tf.lite.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    # No public call shows what the default delegate took.
    partitions = [node for node in interpreter._get_ops_details() if node["op_name"] == "DELEGATE"]
    names = {details["index"]: details["name"] for details in interpreter.get_tensor_details()}
    print("XNNPACK partitions end at:", [names[index] for node in partitions for index in node["outputs"]])
    require(len(partitions) == 2, "XNNPACK does not make two partitions")


def prepare_folders() -> None:
    for folder in (SAMPLE / "images", EXPECTED / "trace"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)


def main() -> None:
    tf.keras.utils.set_random_seed(SEED)
    tf.config.experimental.enable_op_determinism()
    rng = np.random.default_rng(SEED)
    training, calibration, held_out, shown = (draw_dataset(count, rng) for count in (1500, 40, 200, 2))
    model = train(training)
    floating, healthy = convert(model), convert(model, calibration)
    clipped = miscalibrate(healthy)

    prepare_folders()
    (SAMPLE / "shapes_float.tflite").write_bytes(floating)
    (SAMPLE / "shapes_int8.tflite").write_bytes(clipped)
    write_onnx(model, calibration)
    write_images(shown)
    write_expected(floating, clipped)

    check_partitions(clipped)
    check_clipping(floating, healthy, clipped, shown)
    check_accuracy(floating, healthy, clipped, held_out)


if __name__ == "__main__":
    main()
