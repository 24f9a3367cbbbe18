"""How good a quantized MobileNet is, and how long it takes to make, beside other quantizers on the same 200 photos."""

import importlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Row, Unmeasurable

SCRIPTS = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Match:
    title: str
    case: str  # the conversion that is repaired; the peer quantizes its float model
    peer: str
    peer_title: str
    per_tensor: bool = False
    time_goal: float | None = None


MATCHES = (
    Match("ONNX", "onnxruntime-noise", "nncf", "NNCF, full bias correction", time_goal=1),
    Match("ONNX", "onnxruntime-noise", "onnxruntime", "ONNX Runtime's quantizer"),
    Match("ONNX, per tensor", "onnxruntime-per-tensor", "onnxruntime", "ONNX Runtime's quantizer", per_tensor=True),
    Match("TFLite", "litert-photos", "litert", "litert-quantizer"),
)


def play(bench: Bench, pictures: Path, match: Match, scratch: Path) -> Iterator[Row]:
    scoring = importlib.import_module("converted")
    case = bench.tools.parent / "corpus" / "converted" / f"mobilenet128-{match.case}"
    facts, model = json.loads((case / "case.json").read_text()), next(case.glob("model.*"))
    twin, given = case / facts["reference"], scoring.inputs(pictures, facts, scoring.GIVEN)
    ours, theirs = scratch / f"ours{model.suffix}", scratch / f"theirs{model.suffix}"
    np.save(scratch / "all.npy", given)
    (scratch / "each").mkdir()
    for index, one in enumerate(given):
        np.save(scratch / "each" / f"{index}.npy", one)

    start = time.perf_counter()
    flags = ["--keep-per-tensor"] if match.per_tensor else []
    bench.layerscope("repair", model, "--reference", twin, "--input", scratch / "each", "-o", ours, *flags)
    seconds = time.perf_counter() - start
    command: list[str | Path] = [SCRIPTS / "with-python", "quantizers", "python3", SCRIPTS / "quantize_with_peer.py"]
    command += [match.peer, twin, scratch / "all.npy", theirs, *(["--per-tensor"] if match.per_tensor else [])]
    peer_seconds = float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)

    wrong, peer_wrong = (100 - scoring.top1(file, pictures, facts) for file in (ours, theirs))
    title = f"Repair of MobileNet ({match.title})"
    yield Row(
        f"{title}, wrong answers (float: {100 - facts['float_top1']:.1f} %)",
        wrong,
        match.peer_title,
        peer_wrong,
        unit="%",
    )
    yield Row(f"{title}, time", seconds, match.peer_title, peer_seconds, match.time_goal, "s")


def measure(bench: Bench) -> Iterator[Row]:
    if bench.pictures is None:
        raise Unmeasurable("it needs --pictures")
    sys.path.append(str(bench.tools))
    for match in MATCHES:
        with tempfile.TemporaryDirectory() as scratch:
            yield from play(bench, bench.pictures, match, Path(scratch))
