"""Quantize a float model with another tool, and print the seconds that it took, without its imports.

Usage: scripts/with-python quantizers python3 scripts/quantize_with_peer.py PEER MODEL INPUTS.npy OUT [--per-tensor]
"""

import argparse
import contextlib
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[Path, Any, Path, bool], None]


def onnxruntime() -> Work:
    import onnx
    from onnxruntime.quantization import quantize_static

    class Feeds:
        def __init__(self, name: str, inputs: Any) -> None:
            self.left = ({name: one} for one in inputs)

        def get_next(self) -> Any:
            return next(self.left, None)

    def work(model: Path, inputs: Any, out: Path, per_tensor: bool) -> None:
        quantize_static(model, out, Feeds(onnx.load(model).graph.input[0].name, inputs), per_channel=not per_tensor)

    return work


def nncf() -> Work:
    import nncf as tool
    import onnx

    def work(model: Path, inputs: Any, out: Path, per_tensor: bool) -> None:
        if per_tensor:
            sys.exit("NNCF is measured only with a scale for each channel")
        graph = onnx.load(model)
        feeds = tool.Dataset([{graph.graph.input[0].name: one} for one in inputs])
        onnx.save(tool.quantize(graph, feeds, subset_size=len(inputs), fast_bias_correction=False), out)

    return work


def litert() -> Work:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils
    from litert_quantizer import quantizer, recipe

    def end(name: bytes, tensor: int) -> Any:
        named = schema.TensorMapT()
        named.name, named.tensorIndex = name, int(tensor)
        return [named]

    def work(model: Path, inputs: Any, out: Path, per_tensor: bool) -> None:
        if per_tensor:
            sys.exit("litert-quantizer is measured only with its stock recipe")
        # It calibrates through a signature, and this file has none.
        parsed, signature = flatbuffer_utils.read_model(str(model)), schema.SignatureDefT()
        main = parsed.subgraphs[0]
        signature.signatureKey = b"main"
        signature.inputs, signature.outputs = end(b"x", main.inputs[0]), end(b"y", main.outputs[0])
        parsed.signatureDefs = [signature]
        content = bytearray(flatbuffer_utils.convert_object_to_bytearray(parsed))
        tool = quantizer.Quantizer(content, recipe.static_wi8_ai8())
        out.write_bytes(tool.quantize(tool.calibrate({"main": [{"x": one} for one in inputs]})).quantized_model)

    return work


def main() -> None:
    peers = {peer.__name__: peer for peer in (onnxruntime, nncf, litert)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    for name in ("model", "inputs", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--per-tensor", action="store_true")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(sys.stderr):
        work, inputs = peers[args.peer](), np.load(args.inputs)
        start = time.perf_counter()
        work(args.model, inputs, args.out, args.per_tensor)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
