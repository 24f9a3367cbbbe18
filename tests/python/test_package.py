import gc
import json
import math
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

import layerscope
from layerscope.arguments import Arguments

SAMPLE = Path(__file__).parents[2] / "resources" / "sample"
INT8, FLOAT, IMAGES = SAMPLE / "shapes_int8.tflite", SAMPLE / "shapes_float.tflite", SAMPLE / "images"


def noise(count):
    random = np.random.default_rng(1)
    for _ in range(count):
        yield [random.random((1, 48, 48, 3), np.float32)]


class Package(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_info_reads_a_model_that_is_bytes(self):
        described = layerscope.info(INT8.read_bytes())
        self.assertEqual(
            (described.format, described.inputs[0].shape, described.inputs[0].zero_point),
            ("tflite", [1, 48, 48, 3], -128),
        )
        self.assertEqual(described.to_pandas()["op"][0], "CONV_2D")

    def test_a_run_gives_real_values_and_codes(self):
        run = layerscope.run(INT8, input=next(noise(1))[0])
        np.testing.assert_array_equal(run.outputs["probabilities"].ravel(), run.json["outputs"][0]["values"])
        self.assertEqual(run.tensor("stem", real=False).dtype, np.int8)
        self.assertEqual(run.tensor("stem").min(), 0)
        self.assertRaises(KeyError, run.tensor, "absent")

    def test_every_form_of_a_data_set_gives_the_same_figures(self):
        class Reader:
            rest = ({"image": sample[0]} for sample in noise(3))

            def get_next(self):
                return next(self.rest, None)

        stacked = np.concatenate([sample[0] for sample in noise(3)])
        forms = [noise(3), lambda: noise(3), list(noise(3)), stacked, {"image": stacked}, Reader()]
        tasks = [layerscope.compare(INT8, reference=FLOAT, input=form).task for form in forms]
        self.assertEqual(tasks[0].inputs, 3)
        self.assertEqual(tasks, tasks[:1] * len(forms))

    def test_a_spent_iterator_is_refused(self):
        self.assertRaisesRegex(ValueError, "0 samples", layerscope.compare, INT8, input=noise(0))

    def test_a_finding_can_be_tried_and_the_gate_then_passes(self):
        with self.assertRaisesRegex(AssertionError, "error: #5 .* clips"):
            layerscope.assert_healthy(INT8, input=IMAGES)
        finding = layerscope.compare(INT8, input=IMAGES).findings[0]
        self.assertEqual(layerscope.assert_healthy(INT8, input=IMAGES, try_=finding.try_).task.agreement, 1)

    def test_layers_are_numbers_even_where_they_are_exact(self):
        comparison = layerscope.compare(FLOAT, reference=FLOAT, input=IMAGES / "star_1.png", normalize="unit")
        self.assertEqual(comparison.layers[0].total.sqnr_db, math.inf)
        self.assertEqual(comparison.to_pandas()["total_sqnr_db"].min(), math.inf)

    def test_a_repair_is_written_and_shows_its_own_report(self):
        repair = layerscope.repair(INT8, self.scratch / "-o $x.tflite", input=IMAGES)
        self.assertEqual([(change.remedy, change.nodes) for change in repair.changes], [("ranges", [5])])
        self.assertGreater(repair.after.agreement, repair.before.agreement)
        self.assertEqual([layer["node"] for layer in layerscope.diff(INT8, repair.path).changed][0], 5)
        self.assertRegex(repair._repr_html_(), r"(?s)^<iframe [^<]*-o \$x.tflite[^<]*></iframe>$")

    def test_delegation_and_report(self):
        placed = layerscope.delegation(INT8, target="xnnpack", deny=[0, 1])
        self.assertEqual(list(placed.to_pandas()["is_delegated"][:3]), [False, False, True])
        report = layerscope.report(INT8, self.scratch / "report.md", input=IMAGES, fail_loss=1)
        self.assertFalse(report.passed)
        self.assertIn("clips", report.path.read_text())

    def test_a_refusal_is_the_programs_message(self):
        self.assertRaisesRegex(
            layerscope.LayerscopeError, '^cannot simulate "int7"', layerscope.compare, FLOAT, simulate="int7"
        )
        self.assertRaisesRegex(layerscope.LayerscopeError, "--colour=red", layerscope.info, FLOAT, colour="red")

    def test_a_refusal_is_json_too(self):
        for arguments in (["info", "absent.tflite"], ["info", INT8, "--absent"]):
            done = subprocess.run([os.environ["LAYERSCOPE_PROGRAM"], *arguments, "--json"], capture_output=True)
            error = json.loads(done.stdout)["error"]
            self.assertEqual((done.returncode, error["status"]), (2, 2))
            self.assertIn("absent", error["message"])

    def test_an_interruption_ends_the_program(self):
        def interrupt(doing, fraction):
            self.assertTrue(doing and 0 <= fraction <= 1)
            raise KeyboardInterrupt

        with self.assertRaises(KeyboardInterrupt):
            layerscope.run(FLOAT, repeat=1_000_000, progress=interrupt)
        self.assertRaises(ChildProcessError, os.waitpid, -1, os.WNOHANG)

    def test_the_window_opens(self):
        layerscope.show(INT8.read_bytes(), input=noise(1), screenshot=self.scratch / "window.png")
        self.assertGreater((self.scratch / "window.png").stat().st_size, 10_000)

    def test_written_samples_go_with_their_owner(self):
        arguments = Arguments()
        self.assertEqual(
            arguments.options(
                {"mean": (1, 2.5, 3), "dim": {"n": 4}, "stream": False, "seed": None, "break_": ["a", "b"]}
            ),
            ["--mean=1,2.5,3", "--dim=n=4", "--break=a", "--break=b"],
        )
        folder = Path(arguments.samples(noise(1), "input")[0])
        self.assertTrue(folder.exists())
        del arguments
        gc.collect()
        self.assertFalse(folder.exists())
