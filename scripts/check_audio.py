#!/usr/bin/env python3
"""Hold the log-mel and MFCC front ends against TensorFlow's: check_audio.py build/layerscope RECORDING.wav...

The recordings have one channel of 16 bits. Run it with `scripts/with-peers`.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf

# TensorFlow computes in float32, and a logarithm magnifies its rounding in quiet bands.
TOLERANCE = 2e-3


@dataclass
class Case:
    """An input's shape and the flags, then what they should amount to."""

    shape: list[int]
    flags: str
    kind: str
    frame: int
    step: int
    bands: int
    lowest: float
    highest: float
    offset: float
    width: int
    frames_last: bool = False


CASES = [
    Case([1, 96, 64], "", "log-mel", 400, 160, 64, 125, 7500, 1e-3, 64),
    Case([1, 80, 50], "--mel-range 0,8000 --log-offset 1e-5", "log-mel", 400, 160, 80, 0, 8000, 1e-5, 80, True),
    Case([1, 30, 32], "--frame-length 25.0625 --frame-step 16", "log-mel", 401, 256, 32, 125, 7500, 1e-3, 32),
    Case([1, 49, 10, 1], "", "mfcc", 480, 320, 40, 20, 4000, 1e-6, 10),
    Case([1, 98, 13], "--mel-bands 26 --mel-range 80,7600", "mfcc", 480, 160, 26, 80, 7600, 1e-6, 13),
    Case([1, 490], "--features mfcc-op", "mfcc-op", 640, 320, 40, 20, 4000, 0, 10),
    Case([1, 3920], "--features mfcc-op --feature-count 40", "mfcc-op", 480, 160, 40, 20, 4000, 0, 40),
]


def expected(case: Case, samples: Any, rate: int) -> Any:
    if case.kind == "mfcc-op":
        power = tf.raw_ops.AudioSpectrogram(
            input=samples[:, None], window_size=case.frame, stride=case.step, magnitude_squared=True
        )
        return tf.raw_ops.Mfcc(spectrogram=power, sample_rate=rate, dct_coefficient_count=case.width)[0].numpy()
    magnitudes = tf.abs(tf.signal.stft(samples, case.frame, case.step))
    weights = tf.signal.linear_to_mel_weight_matrix(case.bands, magnitudes.shape[-1], rate, case.lowest, case.highest)
    bands = tf.math.log(magnitudes @ weights + case.offset)
    return (bands if case.kind == "log-mel" else tf.signal.mfccs_from_log_mel_spectrograms(bands)).numpy()


def fed(program: str, case: Case, recording: str, folder: Path) -> Any:
    """Frames by features."""
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, case.shape)] for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "fed", *ends)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), folder / "model.onnx")
    command = [program, "tensor", f"{folder}/model.onnx", "x", "--input", recording, "--save", f"{folder}/x.npy"]
    subprocess.run(command + case.flags.split(), check=True, capture_output=True)
    values = np.load(folder / "x.npy")
    return values[0].T if case.frames_last else values.reshape(-1, case.width)


def main(program: str, *recordings: str) -> int:
    differences = []
    with tempfile.TemporaryDirectory() as folder:
        for recording in recordings:
            samples, rate = tf.audio.decode_wav(tf.io.read_file(recording))
            for case in CASES:
                ours = fed(program, case, recording, Path(folder))
                theirs = expected(case, samples[:, 0], int(rate))[: len(ours), : case.width]
                differences.append(np.abs(ours - theirs).max())
                print(f"{Path(recording).name}: {case.kind} {case.shape} differs by {differences[-1]:.1e}")
    agreeing = sum(difference <= TOLERANCE for difference in differences)
    print(f"audio: {agreeing} of {len(differences)} agree with TensorFlow; at most {max(differences):.1e} apart")
    return 0 if agreeing == len(differences) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
