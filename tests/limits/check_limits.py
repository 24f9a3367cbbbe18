"""Runs the program under a cap on memory: it must refuse what docs/limits.md lists, and open models of 3 GiB."""

import json
import resource
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

PROGRAM = sys.argv.pop(1)
ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "resources/sample/shapes_int8.tflite"
MIB = 1 << 20
GIB = 1 << 30
FLOAT, INT64, BOOL = 1, 7, 9


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def fields(number, values):
    return b"".join(field(number, value) for value in values)


def value_info(name, shape, element=FLOAT):
    dimensions = fields(1, (field(1, size) for size in shape))
    return field(1, name) + field(2, field(1, field(1, element) + field(2, dimensions)))


def node(op, inputs, outputs, **graphs):
    attributes = fields(5, (field(1, name) + field(6, body) + field(20, 5) for name, body in graphs.items()))
    return fields(1, inputs) + fields(2, outputs) + field(4, op) + attributes


def graph(nodes, inputs, outputs, constants=()):
    return fields(1, nodes) + field(2, "g") + fields(5, constants) + fields(11, inputs) + fields(12, outputs)


def tensor(name, element, shape, data):
    return fields(1, shape) + field(2, element) + field(8, name) + field(9, data)


def onnx(main):
    return field(1, 8) + field(8, field(2, 17)) + field(7, main)


def relu(shape):
    return onnx(graph([node("Relu", ["x"], ["y"])], [value_info("x", shape)], [value_info("y", shape)]))


class UnderACap(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file(self, name, data, size=None):
        """With a size, the rest is a hole that takes no room on the disk."""
        with (self.folder / name).open("wb") as file:
            file.write(data)
            file.truncate(size or len(data))
        return self.folder / name

    def tflite(self, tensors, operators, buffers=({},)):
        subgraph = {"tensors": tensors, "operators": operators, "inputs": [0], "outputs": [len(tensors) - 1]}
        model = {"version": 3, "operator_codes": [{}], "subgraphs": [subgraph], "buffers": buffers}
        source = self.file("model.json", json.dumps(model).encode())
        schema = ROOT / "model/formats/tflite/schema.fbs"
        subprocess.run(["flatc", "--binary", "--no-warnings", "-o", self.folder, schema, source], check=True)
        return next(path for path in self.folder.glob("model.*") if path != source).read_bytes()

    def run_capped(self, *arguments, cap=256 * MIB):
        return subprocess.run(
            [PROGRAM, *arguments, "--threads", "1"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
            env={"XDG_CACHE_HOME": self.folder},
            capture_output=True,
            text=True,
        )

    def assert_refused(self, cause, *arguments, **cap):
        done = self.run_capped(*arguments, **cap)
        self.assertIn(cause, done.stderr)
        self.assertIn(done.returncode, (2, 3))

    def test_rank(self):
        self.assert_refused("limit of 32", "info", self.file("model.onnx", relu([1] * 33)))
        self.assert_refused("limit of 32", "info", self.file("a.tflite", self.tflite([{"shape": [1] * 33}], [])))

    def test_one_tensor(self):
        self.assert_refused("limit of 8", "run", self.file("model.onnx", relu([1 << 16, 1 << 16])))

    def test_a_tensor_that_a_node_asks_for(self):
        size = tensor("size", INT64, [1], struct.pack("<q", 1 << 40))
        main = graph([node("ConstantOfShape", ["size"], ["y"])], [], [field(1, "y")], [size])
        self.assert_refused("limit of 8", "run", self.file("model.onnx", onnx(main)))

    def test_a_tensor_within_the_limit_but_not_the_memory(self):
        self.assert_refused("memory", "run", self.file("model.onnx", relu([1 << 14, 1 << 14])))

    def test_a_file_that_is_read_whole(self):
        self.assert_refused("8 GiB", "run", SAMPLE, "--input", self.file("input.npy", b"\x93NUMPY", 9 * GIB))

    def test_node_count(self):
        main = field(1, field(4, "Relu")) * 2_000_001 + graph([], [value_info("x", [1])], [value_info("x", [1])])
        self.assert_refused("limit of 2000000", "info", self.file("model.onnx", onnx(main)))

    def test_nesting(self):
        body = graph([], [], [value_info("x", [], BOOL)])
        for _ in range(70):
            body = graph([node("If", ["x"], ["y"], then_branch=body)], [], [field(1, "y")])
        model = onnx(body + field(11, value_info("x", [], BOOL)))
        self.assert_refused("64 deep", "info", self.file("model.onnx", model))

    def test_an_endless_loop(self):
        go_on = value_info("on", [], BOOL)
        body = graph([], [value_info("i", [], INT64), go_on, value_info("v", [1])], [go_on, value_info("v", [1])])
        main = graph([node("Loop", ["", "", "x"], ["y"], body=body)], [value_info("x", [1])], [value_info("y", [1])])
        self.assert_refused("100000 iterations", "run", self.file("model.onnx", onnx(main)))

    def test_a_log(self):
        self.assert_refused("512 MiB", "delegation", SAMPLE, "--evidence", self.file("run.log", b"INFO\n", 600 * MIB))

    def test_a_profile(self):
        self.assert_refused("16 MiB", "delegation", SAMPLE, "--target", self.file("big.json", b"{", 17 * MIB))
        self.assert_refused("100", "delegation", SAMPLE, "--target", self.file("deep.json", b"[" * 100_000))

    def test_a_workspace(self):
        self.assert_refused("16 MiB", "info", self.file("big.layerscope", b"{", 17 * MIB))

    def test_a_bundle_that_claims_too_much(self):
        path = self.folder / "bundle.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
            for name in ("report.json", "workspace.layerscope"):
                bundle.writestr(name, "{}")
            bundle.getinfo("report.json").file_size = 5 * GIB
        self.assert_refused("4 GiB", "info", path)

    def test_a_comparison_larger_than_the_memory(self):
        """Eight layers with 16 MiB of weights and 16 MiB of output each: several times the cap, on two sides."""
        shape, layers = [1 << 22], range(8)
        self.file("weights.bin", struct.pack("<4f", 0.5, -1, 2, 0.3) * (1 << 20))
        outside = field(13, field(1, "location") + field(2, "weights.bin")) + field(14, 1)
        weights = [fields(1, shape) + field(2, FLOAT) + field(8, f"w{i}") + outside for i in layers]
        nodes = [node("Add", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in layers]
        model = self.file("model.onnx", onnx(graph(nodes, [value_info("x0", shape)], [field(1, "x8")], weights)))
        command = ["compare", model, "--simulate", "int8", "--json"]
        capped = self.run_capped(*command, "--memory-budget", "64M")
        self.assertEqual(capped.returncode, 0, capped.stderr)
        self.assertEqual(capped.stdout, self.run_capped(*command, cap=resource.RLIM_INFINITY).stdout)
        self.assert_refused("memory", *command)

    def assert_opens(self, model):
        done = self.run_capped("info", model)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("3 GiB", done.stdout)

    def test_a_tflite_model_of_3_gib_opens(self):
        shape = [3 << 14, 1 << 14]
        tensors = [{"shape": [1]}, {"shape": shape, "buffer": 1}, {"shape": shape}]
        flat = self.tflite(tensors, [{"inputs": [0, 1], "outputs": [2]}], [{}, {"offset": MIB, "size": 3 * GIB}])
        self.assert_opens(self.file("big.tflite", flat, MIB + 3 * GIB))

    def test_an_onnx_model_of_3_gib_opens(self):
        self.file("weights.bin", b"", 3 * GIB)
        outside = field(13, field(1, "location") + field(2, "weights.bin")) + field(14, 1)
        weights = fields(1, [3 << 14, 1 << 14]) + field(2, FLOAT) + field(8, "w") + outside
        main = graph([node("Add", ["x", "w"], ["y"])], [value_info("x", [1])], [field(1, "y")], [weights])
        self.assert_opens(self.file("model.onnx", onnx(main)))


if __name__ == "__main__":
    unittest.main()
