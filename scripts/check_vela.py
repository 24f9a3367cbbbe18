#!/usr/bin/env python3
"""Hold the Ethos-U profile against the real compiler, on the quantized models of a corpus.

    check_vela.py build/layerscope ../shared/corpus/tflite [--vela PATH] [--cache FOLDER]

Vela compiles each model once, and its output is kept in the cache. A node agrees if the compiled model has it on the
side that the profile predicts; one that cannot be found in the compiled model counts as a disagreement.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

VELA_RELEASE = "5.2.0"
ACCELERATOR = "ethos-u55-128"
REQUIRED_AGREEMENT = 0.98


def ask(program: str, *arguments: str | Path) -> Any:
    return json.loads(subprocess.run([program, *arguments, "--json"], capture_output=True, check=True).stdout)


def operators(info: Any) -> list[str]:
    return [node["op"] for graph in info["graphs"] for node in graph["nodes"]]


def is_quantized_original(info: Any) -> bool:
    has_codes = any("scale" in tensor and not tensor["constant"] for tensor in info["graphs"][0]["tensors"])
    return has_codes and not {"ethos-u", "edgetpu-custom-op"} & set(operators(info))


def compile_once(vela: str, model: Path, cache: Path) -> Path | None:
    """None if Vela cannot compile the model."""
    folder = cache / f"{VELA_RELEASE}-{ACCELERATOR}-{hashlib.sha256(model.read_bytes()).hexdigest()[:16]}"
    if not (folder / "vela.log").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = ["nice", vela, "--accelerator-config", ACCELERATOR, "--output-dir", str(folder), str(model)]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        (folder / "vela.log").write_bytes(done.stdout)
    return next(folder.glob("*_vela.tflite"), None)


def count_agreement(program: str, model: Path, compiled: Path) -> tuple[int, int]:
    record = ask(program, "delegation", model, "--evidence", compiled, "--target", "ethos-u")
    summary = record["summary"]
    # Counted straight from the compiled model, so that a fault in mapping it back cannot pass for agreement.
    really_on_cpu = sum(op != "ethos-u" for op in operators(ask(program, "info", compiled)))
    mapped_to_cpu = summary["nodes"] - summary["delegated_nodes"] - summary["unplaced_nodes"]
    wrong = len(record["disagreements"]) + summary["unplaced_nodes"] + abs(really_on_cpu - mapped_to_cpu)
    return max(summary["nodes"] - wrong, 0), summary["nodes"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--vela", default="vela")
    parser.add_argument("--cache", type=Path, default=Path("build/vela"))
    arguments = parser.parse_args()
    release = subprocess.run([arguments.vela, "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if release != VELA_RELEASE:
        sys.exit(f"found Vela {release}, expected {VELA_RELEASE}: pip install ethos-u-vela=={VELA_RELEASE}")

    agreeing = total = models = 0
    for model in sorted(arguments.corpus.glob("*/model.tflite")):
        if not is_quantized_original(ask(arguments.program, "info", model)):
            continue
        compiled = compile_once(arguments.vela, model, arguments.cache)
        if compiled is None:
            print(f"{model.parent.name}: Vela cannot compile it")
            continue
        same, nodes = count_agreement(arguments.program, model, compiled)
        print(f"{model.parent.name}: {same} of {nodes}")
        agreeing, total, models = agreeing + same, total + nodes, models + 1
    share = agreeing / max(total, 1)
    print(f"vela {release}: {agreeing} of {total} nodes in {models} models agree ({share:.2%})")
    return 0 if share >= REQUIRED_AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())
