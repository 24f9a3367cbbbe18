#!/usr/bin/env python3
"""Has real models repaired, quantized and given islands, and holds each written file against the stock runtimes.

    scripts/with-peers scripts/check_repair.py build/layerscope PICTURES [CASE...]

A file must keep its inputs, outputs and signatures, and give the engine's outputs in LiteRT's reference kernels and
XNNPACK, or in ONNX Runtime. A signed TFLite file must do so in TFLite Micro too, and unless it has a float island,
Vela may leave no more operators to the CPU than it did before. A CASE is a part of the names of the cases to run.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from check_vela import compile_once, operators
from PIL import Image

SCRIPTS = Path(__file__).resolve().parent
PICTURES_TO_REPAIR_ON = 60
PICTURES_TO_COMPARE_ON = 3
# Kernels that round otherwise make single codes differ, and the layers after them spread that. A wrong scale or bias
# gives about 0 dB.
LEAST_SQNR_DB = 15

Outputs = list[np.ndarray]


@dataclass
class Case:
    name: str
    model: Path
    options: list[str | Path]
    # Otherwise the reference kernels must agree bit for bit.
    has_floats: bool = False
    # The file may be at most this many times as large.
    growth: float | None = None


def cases(corpus: Path) -> Iterator[Case]:
    converted = corpus / "converted"
    for file in sorted(converted.glob("*/case.json")):
        facts = json.loads(file.read_text())
        twin: list[str | Path] = ["--reference", file.parent / facts["reference"], "--normalize", facts["normalize"]]
        yield Case(file.parent.name, next(file.parent.glob("model.*")), twin, growth=1.25)
    yolo = corpus / "tflite/yolov5-int8/model.tflite"
    unsigned = corpus / "tflite/mobilenet-v1-uint8/model.tflite"
    yield Case("yolov5-int8", yolo, ["--reference", corpus / "tflite/yolov5-float/model.tflite"], growth=1.25)
    yield Case("uint8", unsigned, ["--try", "recalibrate:3,8,28", "--only-tried"], growth=1.25)

    for model in converted / "mobilenet128.tflite", converted / "mobilenet128.onnx":
        for scheme in "int8", "int8-per-tensor", "int16":
            yield Case(f"float{model.suffix}-as-{scheme}", model, ["--simulate", scheme, "--normalize", "signed"])

    islands = {
        "int8": (converted / "mobilenet128-tensorflow-photos/model.tflite", [2, 3, 4, 12]),
        "uint8": (unsigned, [2, 3, 12]),
        "yolov5": (yolo, [7, 8, 92, 106]),
        "qdq": (converted / "mobilenet128-onnxruntime-photos/model.onnx", [61, 64, 91]),
        "qoperator": (converted / "mobilenet128-onnxruntime-operators/model.onnx", [2, 3, 12]),
    }
    for name, (model, nodes) in islands.items():
        for change in "int16", "float":
            tried = f"{change}:{','.join(map(str, nodes))}"
            yield Case(f"{name}-{change}-island", model, ["--try", tried, "--only-tried"], has_floats=change == "float")
    everywhere = f"int16:{','.join(map(str, range(35)))}"
    yield Case("all-16x8", islands["int8"][0], ["--try", everywhere, "--only-tried"])


def ask(program: Path, *arguments: str | Path) -> Any:
    done = subprocess.run([program, *arguments, "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    return json.loads(done.stdout)


def ends_of(model: Path) -> list[tuple[str, str, list[Any]]]:
    """The name, type and shape of the one input, then of the outputs, then the signatures."""
    if model.suffix == ".onnx":
        session = onnx_session(model)
        types = {"tensor(float)": "float32", "tensor(uint8)": "uint8", "tensor(int8)": "int8"}
        return [(end.name, types[end.type], end.shape) for end in session.get_inputs() + session.get_outputs()]
    interpreter = Interpreter(str(model))
    ends = interpreter.get_input_details() + interpreter.get_output_details()
    signatures = [(key, "", list(names.values())) for key, names in interpreter.get_signature_list().items()]
    return [(end["name"], end["dtype"].__name__, end["shape"].tolist()) for end in ends] + signatures


def samples_for(model: Path, pictures: list[Path]) -> np.ndarray:
    """The pictures, spread over the codes of the input or from -1 to 1."""
    _, kind, shape = ends_of(model)[0]
    is_planar = shape[1] == 3
    size = (shape[3], shape[2]) if is_planar else (shape[2], shape[1])
    pixels = np.stack([np.asarray(Image.open(path).convert("RGB").resize(size)) for path in pictures]) / 255
    pixels = pixels.transpose(0, 3, 1, 2) if is_planar else pixels
    lowest, highest = (-1, 1) if kind == "float32" else (np.iinfo(kind).min, np.iinfo(kind).max)
    return np.ascontiguousarray((lowest + pixels * (highest - lowest)).astype(kind)[:, np.newaxis])


def for_each(samples: np.ndarray, run: Callable[[np.ndarray], Outputs]) -> Outputs:
    return [np.stack(values) for values in zip(*map(run, samples), strict=True)]


def in_engine(program: Path, model: Path, samples: np.ndarray) -> Outputs:
    def run(sample: np.ndarray) -> Outputs:
        with tempfile.TemporaryDirectory() as folder:
            given, dump = Path(folder) / "input.npy", Path(folder) / "dump"
            np.save(given, sample)
            outputs = ask(program, "run", model, "--input", given, "--dump", dump)["outputs"]
            files = {entry["name"]: entry["file"] for entry in json.loads((dump / "trace.json").read_text())["tensors"]}
            return [np.load(dump / files[output["name"]]) for output in outputs]

    return for_each(samples, run)


def in_litert(model: Path, samples: np.ndarray, kernels: OpResolverType) -> Outputs:
    interpreter = Interpreter(str(model), num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()

    def run(sample: np.ndarray) -> Outputs:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
        interpreter.invoke()
        return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]

    return for_each(samples, run)


def in_micro(model: Path, samples: np.ndarray) -> Outputs:
    given, results = model.with_name("samples.npy"), model.with_name("micro.npz")
    np.save(given, samples)
    command = [SCRIPTS / "with-python", "micro", "python3", SCRIPTS / "run_micro.py", model, given, results]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"TFLite Micro ends with {done.returncode}: {done.stderr.strip()[:200]}")
    return list(np.load(results).values())


def onnx_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without it, sums of 8-bit products saturate on some x86 processors.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options)


def in_onnxruntime(model: Path, samples: np.ndarray) -> Outputs:
    onnx.checker.check_model(model, full_check=True)
    session = onnx_session(model)
    return for_each(samples, lambda sample: session.run(None, {session.get_inputs()[0].name: sample}))


def sqnr_db(expected: Outputs, found: Outputs) -> float:
    """Of the worst output. Its mean is no part of the signal, as that may be a zero point."""
    errors = [np.mean(np.square(a.astype(float) - b)) / np.var(a) for a, b in zip(expected, found, strict=True)]
    return float(-10 * np.log10(max(errors))) if any(errors) else np.inf


def on_cpu_after_vela(program: Path, model: Path, cache: Path) -> int:
    compiled = compile_once("vela", model, cache)
    if not compiled:
        raise RuntimeError(f"Vela does not compile {model}")
    return sum(op != "ethos-u" for op in operators(ask(program, "info", compiled)))


def findings(program: Path, case: Case, written: Path, pictures: list[Path]) -> Iterator[tuple[bool, str]]:
    """Each with whether it is as it should be."""
    yield ends_of(written) == ends_of(case.model), "ends"
    if written.read_bytes() == case.model.read_bytes():
        yield "--reference" in case.options, "unchanged"
        return
    if case.growth:
        growth = written.stat().st_size / case.model.stat().st_size
        yield growth <= case.growth, f"size {growth:.2f}"
    samples = samples_for(written, pictures)
    expected = in_engine(program, written, samples)

    def agreement(runtime: str, found: Outputs, is_exact: bool = False) -> tuple[bool, str]:
        sqnr = sqnr_db(expected, found)
        return sqnr >= (np.inf if is_exact else LEAST_SQNR_DB), f"{runtime} {sqnr:.0f} dB"

    if written.suffix == ".onnx":
        yield agreement("ONNX Runtime", in_onnxruntime(written, samples))
        return
    yield agreement("reference", in_litert(written, samples, OpResolverType.BUILTIN_REF), not case.has_floats)
    yield agreement("XNNPACK", in_litert(written, samples, OpResolverType.AUTO))
    if samples.dtype != np.uint8:
        yield agreement("Micro", in_micro(written, samples))
    before, after = (on_cpu_after_vela(program, model, written.parent) for model in (case.model, written))
    yield after <= before or case.has_floats, f"Vela's CPU operators {before} to {after}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("pictures", type=Path, help="a folder of photos")
    parser.add_argument("names", nargs="*", default=[""], metavar="CASE")
    parser.add_argument("--corpus", type=Path, default=SCRIPTS.parent.parent / "shared/corpus")
    arguments = parser.parse_args()

    photos = sorted(path for path in arguments.pictures.iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    photos = photos[:: max(len(photos) // PICTURES_TO_REPAIR_ON, 1)][:PICTURES_TO_REPAIR_ON]
    chosen = [case for case in cases(arguments.corpus) if any(name in case.name for name in arguments.names)]
    failed = 0
    for case in chosen:
        with tempfile.TemporaryDirectory() as folder:
            given, written = Path(folder) / "given", Path(folder) / f"written{case.model.suffix}"
            given.mkdir()
            for photo in photos[:PICTURES_TO_COMPARE_ON] if "--only-tried" in case.options else photos:
                shutil.copy(photo, given)
            found: list[tuple[bool, str]] = []
            try:
                ask(arguments.program, "repair", case.model, "--input", given, *case.options, "-o", written)
                for finding in findings(arguments.program, case, written, photos[:PICTURES_TO_COMPARE_ON]):
                    found.append(finding)
            except Exception as error:  # Each runtime has exceptions of its own.
                found.append((False, str(error)))
        passes = all(is_right for is_right, _ in found)
        failed += not passes
        texts = ", ".join(text if is_right else f"WRONG: {text}" for is_right, text in found)
        print("pass" if passes else "FAIL", case.name, texts, flush=True)
    print(f"{len(chosen) - failed} of {len(chosen)} written files pass")
    return 0 if chosen and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
