#!/usr/bin/env python3
"""Hold the ids that Layerscope makes of text against those of Hugging Face's tokenizers library.

    scripts/with-peers scripts/check_tokenizers.py build/layerscope [TOKENIZER.json...] [--text FILE] [--all-characters]

Without a tokenizer, five published ones are fetched from the hub. Each is tried on awkward texts, on seeded mixtures
of them and on pairs, both as it is and for a model of a fixed length. Two are also tried with their parts exchanged.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper
from tokenizers import Tokenizer

PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
]
TEXTS = [
    "The café's crème brûlée costs 7,50 €, and I CAN'T say they'll pay $1234.56 (or 12%)!",
    "Cafe\u0301 Straße İstanbul ΟΔΥΣΣΕΥΣ ǅ ﬁne Ⅻ ½ x² ＡＢＣ１２３ Tiếng Việt",
    "東京は晴れです。我们明天去北京，好吗？ 한국어 문장입니다 𠀋 ｶﾀｶﾅ",
    "Привет, мир! مرحبا بالعالم ١٢٣ שָׁלוֹם नमस्ते दुनिया สวัสดีครับ",
    "🙂 👩\u200d👩\u200d👧 👍🏽 🇩🇪 ❤\ufe0f 🫠ok",
    "  two  spaces\tand\ttabs \n\n lines\r\nend\u00a0\u2003\u3000\u0085\u2028\x0b\x1c  ",
    "zero\u200bwidth soft\u00adhyphen \x00\x07 \ufffd \ue000 \ufeff “quotes” — dash… ¿qué?",
    "def f(x):\n    return x**2  # https://example.org/a_b?c=d&e=f",
    "[CLS] a [MASK] b[SEP]  <mask> c<mask>d </s><|endoftext|> <|im_start|>user\nHi<|im_end|> [mask]",
    "pneumonoultramicroscopicsilicovolcanoconiosis " + "a" * 120,
]
LONG_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
INPUTS = ["input_ids", "token_type_ids", "attention_mask"]
FIXED_LENGTH = 21

Text = str | tuple[str, str]


def awkward_texts() -> list[Text]:
    draw = random.Random(0)

    def mixture() -> str:
        starts = [(text, draw.randrange(len(text))) for text in draw.choices(TEXTS, k=draw.randint(1, 6))]
        return "a" + "".join(text[start : start + draw.randint(1, 12)] for text, start in starts)

    return [*TEXTS, " ".join(TEXTS), *(mixture() for _ in range(60)), *((mixture(), mixture()) for _ in range(20))]


def all_characters() -> list[Text]:
    known = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code)) not in ("Cn", "Cs", "Co")]
    return [" ".join(f"a{one}b" for one in known[start : start + 100]) for start in range(0, len(known), 100)]


def exchanged(file: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The same vocabulary behind the parts that other tokenizers have."""

    def sequence(key: str, *steps: dict[str, Any]) -> dict[str, Any]:
        return {"type": "Sequence", key: steps}

    def split(pattern: str, behaviour: str, invert: bool = False) -> dict[str, Any]:
        return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behaviour, "invert": invert}

    if file["model"].get("merges"):
        spell = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
        steps = sequence("pretokenizers", split(LONG_PATTERN, "Isolated"), spell)
        model = file["model"] | {"ignore_merges": True}
        yield "Split", file | {"normalizer": {"type": "NFC"}, "pre_tokenizer": steps, "model": model}
        yield "prefix space", file | {"pre_tokenizer": spell | {"add_prefix_space": True, "use_regex": True}}
        return
    strip = {"type": "Strip", "strip_left": True, "strip_right": True}
    plain = sequence("normalizers", *({"type": name} for name in ("NFKD", "Lowercase", "StripAccents")), strip)
    yield "NFKD", file | {"normalizer": plain, "pre_tokenizer": {"type": "Whitespace"}}
    for behaviour in ("MergedWithPrevious", "MergedWithNext", "Contiguous"):
        steps = sequence("pretokenizers", {"type": "WhitespaceSplit"}, split("[aeo]", behaviour))
        yield behaviour, file | {"pre_tokenizer": steps}
    flags = {"single_word": True, "lstrip": False, "rstrip": True, "normalized": True, "special": False}
    added = {"id": len(file["model"]["vocab"]), "content": "Straße", **flags}
    yield "added word", file | {"added_tokens": [*file["added_tokens"], added]}


def write_model(path: Path, length: int | str) -> None:
    """It gives its inputs back, in another type so that a stream does not take them for its state."""

    def values(prefix: str, kind: int) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(prefix + name, kind, [1, length]) for name in INPUTS]

    nodes = [helper.make_node("Cast", [name], [f"fed_{name}"], to=onnx.TensorProto.INT32) for name in INPUTS]
    graph = helper.make_graph(nodes, "echo", values("", onnx.TensorProto.INT64), values("fed_", onnx.TensorProto.INT32))
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def fed_values(program: str, file: dict[str, Any], texts: list[Text], length: int | None) -> list[list[list[int]]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(folder / "model.onnx", length or "length")
        (folder / "tokenizer.json").write_text(json.dumps(file))
        (folder / "texts.jsonl").write_text("".join(json.dumps(text) + "\n" for text in texts))
        command = [program, "run", "model.onnx", "--input", "texts.jsonl", "--stream", "--dump", "dump"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        entries = json.loads((folder / "dump/trace.json").read_text())["tensors"]
        files = {(entry.get("invocation", 0), entry["name"]): folder / "dump" / entry["file"] for entry in entries}
        return [[np.load(files[index, f"fed_{name}"])[0].tolist() for name in INPUTS] for index in range(len(texts))]


def count_differences(program: str, file: dict[str, Any], texts: list[Text], length: int | None) -> int:
    library = Tokenizer.from_str(json.dumps(file))
    padding = library.padding or {"pad_id": library.token_to_id("[PAD]") or library.token_to_id("<pad>") or 0}
    library.no_padding()
    if length:
        library.enable_truncation(length)
        library.enable_padding(**padding | {"length": length})
    differences = 0
    for text, fed in zip(texts, fed_values(program, file, texts, length), strict=True):
        right = library.encode(text) if isinstance(text, str) else library.encode(*text)
        if fed != [right.ids, right.type_ids, right.attention_mask]:
            differences += 1
            at = next((at for at, pair in enumerate(zip(fed[0], right.ids, strict=False)) if pair[0] != pair[1]), 0)
            begin = right.offsets[at][0]
            print(f"  {text[max(begin - 4, 0) : begin + 8] if isinstance(text, str) else text!a}: ", end="")
            print(f"{fed[0][at : at + 5]}, expected {right.ids[at : at + 5]}")
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("tokenizers", type=Path, nargs="*")
    parser.add_argument("--text", type=Path, help="more texts, one a line")
    parser.add_argument("--all-characters", action="store_true", help="also try each character below U+20000")
    args = parser.parse_args()
    paths = {str(path): path for path in args.tokenizers}
    paths = paths or {name: Path(hf_hub_download(name, "tokenizer.json")) for name in PUBLISHED}
    texts = awkward_texts() + [
        line for line in (args.text.read_text().split("\n") if args.text else []) if line.strip()
    ]

    tried = differences = 0
    for index, (name, path) in enumerate(paths.items()):
        file = json.loads(path.read_text())
        cases = [("as it is", file, texts, None), ("fixed length", file, texts, FIXED_LENGTH)]
        cases += [(change, other, texts, None) for change, other in exchanged(file) if index < 2]
        if args.all_characters:
            cases.append(("all characters", file | {"truncation": None}, all_characters(), None))
        for change, other, some, length in cases:
            count = count_differences(str(args.program.resolve()), other, some, length)
            print(f"{name}, {change}: {count} of {len(some)} differ", flush=True)
            tried, differences = tried + len(some), differences + count
    print(f"{differences} of {tried} texts differ")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
