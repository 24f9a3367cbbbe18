"""What judging a folder of pictures costs, against running both models on them in LiteRT."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Bench, Row

PICTURES = 1000
SIDE = 224


def make_pictures(folder: Path) -> None:
    folder.mkdir()
    random = np.random.default_rng(0)
    for index in range(PICTURES):
        blobs = Image.fromarray(random.integers(0, 256, (14, 14, 3), np.uint8))
        blobs.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(folder / f"{index:04}.jpg")


def plain_loop(models: tuple[Path, Path], folder: Path) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreters = [Interpreter(str(model), num_threads=1) for model in models]
    for interpreter in interpreters:
        interpreter.allocate_tensors()
    ends = [(one, one.get_input_details()[0], one.get_output_details()[0]) for one in interpreters]
    for path in sorted(folder.iterdir()):
        real = np.asarray(Image.open(path), np.float32)[None] / 127.5 - 1
        for interpreter, into, out in ends:
            scale, zero = into["quantization"]
            values = np.clip(np.round(real / scale) + zero, -128, 127).astype(into["dtype"]) if scale else real
            interpreter.set_tensor(into["index"], values)
            interpreter.invoke()
            interpreter.get_tensor(out["index"]).argmax()


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(bench: Bench) -> Iterator[Row]:
    quantized = bench.made("mobilenet_v2_int8.tflite", "make_mobilenet.py", bench.cache)
    twin = bench.made("mobilenet_v2_float.tflite", "make_mobilenet.py", bench.cache)
    folder = bench.cache / "pictures"
    if not folder.exists():
        make_pictures(folder)
    options = ("--reference", twin, "--input", folder, "--normalize", "signed", "--threads", "1")

    # Each takes so long that one round evens out the machine's busy spells.
    ours = seconds_of(partial(bench.layerscope, "compare", quantized, *options))
    theirs = seconds_of(partial(plain_loop, (quantized, twin), folder))
    case = f"{PICTURES:,} pictures through MobileNetV2 int8 and its twin, with the diagnosis"
    yield Row(case, ours, "3 × LiteRT's plain loop over both", 3 * theirs, goal=1, unit="s")
