#!/usr/bin/env python3
"""Runs a model with one input in TFLite Micro: run_micro.py MODEL INPUTS.npy OUTPUTS.npz

The first axis of the inputs, and of each output, counts the samples. TFLite Micro ends its process on a model that it
cannot run, so this is a program of its own. Run it with `scripts/with-python micro`.
"""

import sys

import numpy as np
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

ARENA_BYTES = 64 << 20


def main(model: str, inputs: str, outputs: str) -> None:
    with open(model, "rb") as file:
        count = schema.Model.GetRootAs(file.read()).Subgraphs(0).OutputsLength()
    interpreter = runtime.Interpreter.from_file(model, arena_size=ARENA_BYTES)
    runs = []
    for sample in np.load(inputs):
        interpreter.set_input(sample, 0)
        interpreter.invoke()
        runs.append([interpreter.get_output(index).copy() for index in range(count)])
    np.savez(outputs, *map(np.stack, zip(*runs, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
