#!/usr/bin/env python3
"""Hold the Signal operators, the micro front end and compressed weights against TFLite Micro, bit for bit.

scripts/with-python micro python3 scripts/check_micro.py build/layerscope ../shared/corpus
"""

import json
import subprocess
import sys
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro import compression
from tflite_micro.tensorflow.lite.micro.compression import model_editor, spec

FRAME, STEP, RATE = 480, 320, 16000
Verdicts = Iterator[tuple[str, bool]]


def call(program: str, *arguments: str | Path) -> str:
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def interpreter_for(model: Path) -> Any:
    keeping = runtime.InterpreterConfig.kPreserveAllTensors
    return runtime.Interpreter.from_file(str(model), arena_size=1 << 22, intrepreter_config=keeping)


def hard_recording(folder: Path) -> Path:
    """Digital silence, then noise that swells until it clips."""
    noise = np.random.default_rng(1).normal(size=RATE) * np.geomspace(0.01, 1e5, RATE)
    with wave.open(str(folder / "swell.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(noise.clip(-32768, 32767).astype("<i2").tobytes())
    return folder / "swell.wav"


def check_preprocessor(program: str, model: Path, recording: Path, classifier: Path, folder: Path) -> Verdicts:
    with wave.open(str(recording)) as file:
        samples = np.frombuffer(file.readframes(RATE), "<i2")
    dump = folder / f"{model.stem}-{recording.stem}"
    call(program, "run", model, "--input", recording, "--audio-step", "20", "--stream", "--dump", dump)
    entries = json.loads((dump / "trace.json").read_text())["tensors"]
    nodes = json.loads(call(program, "info", model, "--json"))["graphs"][0]["nodes"]
    # The device leaves the energies outside the bands as it found them, until they are sliced off.
    energy = next(index for index, node in enumerate(nodes) if node["op"] == "SignalEnergy")
    partly_unset = [node["outputs"][0] for node in nodes[energy : energy + 2]]

    micro = interpreter_for(model)
    features, same = [], []
    for frame, start in enumerate(range(0, len(samples) - FRAME + 1, STEP)):
        micro.set_input(samples[None, start : start + FRAME], 0)
        micro.invoke()
        features.append(micro.get_output(0).copy())
        for entry in entries:
            if entry.get("invocation", 0) == frame and entry["index"] not in partly_unset:
                theirs = micro.GetTensor(entry["index"], 0)["tensor_data"]
                same.append(np.load(dump / entry["file"]).tobytes() == theirs.tobytes())
    yield f"{model.name} on {recording.name}: {sum(same)} of {len(same)} tensors", len(same) > 500 and all(same)

    for front_end in ["micro", str(model)] if features[0].dtype == np.int8 else []:
        saved = folder / "fed.npy"
        call(program, "tensor", classifier, "Reshape_1", "--input", recording, "--features", front_end, "--save", saved)
        equal = np.load(saved).ravel() == np.ravel(features)
        yield f"--features {Path(front_end).name} on {recording.name}: {equal.sum()} of {equal.size}", equal.all()


def compressed(model: Path, bits: int) -> bytes:
    """With the weights of every product coarsened to fit a table."""
    edited = model_editor.read(model.read_bytes())
    tensors = compression.SpecBuilder()
    for index, tensor in enumerate(edited.subgraphs[0].tensors):
        if len(tensor.shape) > 1 and tensor.buffer is not None and tensor.buffer.data:
            tensor.array = tensor.array >> (8 - bits) << (8 - bits)
            mode = (
                spec.PerChannel(tensor.quantization.axis) if len(tensor.quantization.scales) > 1 else spec.PerTensor()
            )
            tensors = tensors.add_tensor(subgraph=0, tensor=index).with_lut(bits, mode)
    return bytes(compression.compress(bytes(edited.build()), tensors.build()))


def check_compression(program: str, case: Path, folder: Path) -> Verdicts:
    for bits in range(1, 8):
        model, dump = folder / "compressed.tflite", folder / "decoded"
        model.write_bytes(compressed(case / "model.tflite", bits))
        call(program, "run", model, "--input", case / "input_0.npy", "--dump", dump)
        micro = interpreter_for(model)
        micro.set_input(np.load(case / "input_0.npy"), 0)
        micro.invoke()
        same = [
            np.load(dump / entry["file"]).tobytes() == micro.GetTensor(entry["index"], 0)["tensor_data"].tobytes()
            for entry in json.loads((dump / "trace.json").read_text())["tensors"]
        ]
        yield f"{case.name} in {bits} bits: {sum(same)} of {len(same)} tensors", all(same)


def check_all(program: str, corpus: Path, folder: Path) -> Verdicts:
    speech = corpus / "tflite/micro-speech-int8"
    for model in sorted(corpus.glob("tasks/audio_preprocessor_*.tflite")):
        for recording in [*sorted(corpus.glob("tasks/*.wav")), hard_recording(folder)]:
            yield from check_preprocessor(program, model, recording, speech / "model.tflite", folder)
    yield from check_compression(program, corpus / "tflite/vww-int8", folder)


def main(program: str, corpus: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        verdicts = list(check_all(program, Path(corpus), Path(folder)))
    for line, _ in verdicts:
        print(line)
    passed = sum(is_same for _, is_same in verdicts)
    print(f"micro: {passed} of {len(verdicts)} are the same to the bit")
    return 0 if passed == len(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
