"""An encoder in three precisions, and a language model's decoding, against ONNX Runtime on one thread."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.harness import Bench, Row, Unmeasurable, median_ms, peak_mb

REPEATS = 15
TOKENS = 128
DECODED = 64
DECODING_REPEATS = 1
WITHIN_ONE_AND_A_HALF = 1 / 1.5


def session_of(model: Path, optimized: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def require_near(case: str, ours: np.ndarray, theirs: np.ndarray, share: float) -> None:
    """A fast wrong answer is no result."""
    if not np.linalg.norm(ours - theirs) <= share * np.linalg.norm(theirs):
        sys.exit(f"{case}: the engine's values differ from the peer's")


def minilm_models(bench: Bench) -> Iterator[tuple[str, Path]]:
    import onnx
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    folder = bench.cache / "all-MiniLM-L6-v2"
    source, published, dynamic, half = (folder / f"onnx/model{end}.onnx" for end in ("", "_quantized", "_int8", "_f16"))
    for path in (source, published):
        if not path.exists():
            hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{path.name}", local_dir=folder)
    if not dynamic.exists():
        quantize_dynamic(source, dynamic, per_channel=True)
    if not half.exists():
        OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True)).save_model_to_file(str(half))
    yield from {"float": source, "dynamic int8": dynamic, "published int8": published, "float16": half}.items()


def minilm(bench: Bench, kind: str, model: Path) -> Iterator[Row]:
    case = f"all-MiniLM-L6-v2 {kind}, {TOKENS} tokens"
    ids = token_ids(TOKENS)
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    arguments: list[str | Path] = [model]
    for name, values in feed.items():
        np.save(bench.cache / f"{name}.npy", values)
        arguments += ["--input", f"{name}={bench.cache / name}.npy"]

    plain, optimized = session_of(model, optimized=False), session_of(model, optimized=True)
    # In int8, a few halves that round the other way grow from layer to layer.
    share = {"float": 1e-4, "float16": 1e-2}.get(kind, 0.3)
    require_near(case, bench.dumped(arguments, "name")[plain.get_outputs()[0].name], plain.run(None, feed)[0], share)
    ours, plain_ms, optimized_ms = bench.race(
        bench.engine(arguments, REPEATS),
        partial(median_ms, partial(plain.run, None, feed), REPEATS),
        partial(median_ms, partial(optimized.run, None, feed), REPEATS),
    )
    goal = WITHIN_ONE_AND_A_HALF if kind == "float16" else 1
    yield Row(case, ours, "ONNX Runtime, optimizations off", plain_ms, goal)
    yield Row(case, ours, "ONNX Runtime, operators fused", optimized_ms)


def token_ids(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1000, 30000, (1, count), np.int64)


class Decoder:
    """ONNX Runtime with a model as its model builder writes one."""

    def __init__(self, model: Path) -> None:
        self.session = session_of(model, optimized=True)
        sizes = json.loads(model.with_name("genai_config.json").read_text())["model"]["decoder"]
        self.empty_cache = np.zeros((1, sizes["num_key_value_heads"], 0, sizes["head_size"]), np.float32)

    def decode(self, ids: np.ndarray) -> np.ndarray:
        """Feeds the tokens one by one with a growing cache, and gives the last one's logits."""
        caches = [value.name for value in self.session.get_inputs() if value.name.startswith("past_key_values")]
        wanted = ["logits", *(name.replace("past_key_values", "present") for name in caches)]
        feed = dict.fromkeys(caches, self.empty_cache)
        for length in range(1, ids.shape[1] + 1):
            feed |= {"input_ids": ids[:, length - 1 : length], "attention_mask": np.ones((1, length), np.int64)}
            logits, *presents = self.session.run(wanted, feed)
            feed.update(zip(caches, presents, strict=True))
        return logits


def decoding(bench: Bench, model: Path, name: str) -> Iterator[Row]:
    case = f"{name}, decoding, a token"
    steps = bench.cache / "decoding"
    steps.mkdir(exist_ok=True)
    ids = token_ids(DECODED)
    for position in range(DECODED):
        np.savez(steps / f"{position:03}.npz", input_ids=ids[:, position : position + 1])
    arguments: list[str | Path] = [model, "--input", steps, "--stream"]

    decode = partial(Decoder(model).decode, ids)
    theirs, summary = decode(), bench.layerscope("run", *arguments)["outputs"][0]
    extremes = np.array([summary["min"], summary["max"]]), np.array([theirs.min(), theirs.max()])
    require_near(case, *extremes, 0.1 if "int4" in name else 1e-4)
    ours_ms, theirs_ms = bench.race(
        bench.engine(arguments, DECODING_REPEATS), partial(median_ms, decode, DECODING_REPEATS)
    )
    yield Row(case, ours_ms / DECODED, "ONNX Runtime", theirs_ms / DECODED, WITHIN_ONE_AND_A_HALF)

    ours_mb = peak_mb([bench.program, "run", *arguments, "--threads", "1"])
    theirs_mb = peak_mb([sys.executable, "-m", __name__, model], Path(__file__).parent.parent)
    goal = WITHIN_ONE_AND_A_HALF if "int4" in name else None
    yield Row(f"{name}, decoding, peak memory", ours_mb, "ONNX Runtime in Python", theirs_mb, goal, "MB")


def language_model(bench: Bench) -> Iterator[Row]:
    if bench.language_model is None:
        raise Unmeasurable("its last rows need --language-model")
    folder = bench.language_model.resolve()
    in_float, in_int4 = folder / "fp32/model.onnx", folder / "int4/model.onnx"
    if not (in_float.exists() and in_int4.exists()):
        raise Unmeasurable(f"its last rows need {in_float} and {in_int4}")
    yield from decoding(bench, in_float, "Language model, float")
    yield from decoding(bench, in_int4, "Language model, int4")

    prompt = bench.cache / "prompt.npz"
    np.savez(prompt, input_ids=token_ids(TOKENS))
    options: list[str | Path] = ["--reference", in_float, "--input", prompt, "--memory-budget", "1G"]
    ours_mb = peak_mb([bench.program, "compare", in_int4, *options])
    yield Row(f"Comparing the two on {TOKENS} tokens within 1G, peak memory", ours_mb, "budget", 1500, 1, "MB")


def measure(bench: Bench) -> Iterator[Row]:
    for kind, model in minilm_models(bench):
        yield from minilm(bench, kind, model)
    yield from language_model(bench)


if __name__ == "__main__":  # the process whose memory is measured
    Decoder(Path(sys.argv[1])).decode(token_ids(DECODED))
