#!/usr/bin/env python3
"""Check what the compiler lets through.

Includes only go down the floors, and Qt stays out of the lowest two.
No two headers define a type of one name: that would link silently, and corrupt memory.
Only the folders that are about a format name it, or any of its operators, outside comments and texts for users.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLOORS = ["model", "engine", "views", "app"]
FLOORS_WITHOUT_QT = {"model", "engine"}
KNOW_FORMATS = (
    "model/formats/",
    "engine/operators/tflite/",
    "engine/operators/onnx/",
    "engine/operators/registry.cpp",
    "engine/delegation/",
)
TEXT = r'"((?:[^"\\]|\\.)*)"'


def files_of(floor: str, *suffixes: str) -> Iterator[tuple[Path, str]]:
    for path in sorted((ROOT / floor).rglob("*")):
        if path.suffix in suffixes:
            yield path.relative_to(ROOT), path.read_text()


def upward_includes() -> Iterator[str]:
    for height, floor in enumerate(FLOORS):
        barred = [f"{name}/" for name in FLOORS[height + 1 :]] + (["Q"] if floor in FLOORS_WITHOUT_QT else [])
        for path, text in files_of(floor, ".h", ".cpp"):
            for name in re.findall(r'^#include [<"](.+)[>"]', text, re.MULTILINE):
                if name.startswith(tuple(barred)):
                    yield f"{path}: includes {name}"


def clashing_types() -> Iterator[str]:
    homes: dict[tuple[str, str], set[Path]] = defaultdict(set)
    for floor in FLOORS:
        for path, text in files_of(floor, ".h"):
            namespace = ""
            for opened, name in re.findall(r"^namespace ([\w:]+)|^(?:struct|class|enum class) (\w+) [:{]", text, re.M):
                namespace = opened or namespace
                if name:
                    homes[namespace, name].add(path)
    for (namespace, name), paths in homes.items():
        if len(paths) > 1:
            yield f"{namespace}::{name} is defined in {' and '.join(map(str, sorted(paths)))}"


def lines_that_know_no_format() -> Iterator[tuple[str, str]]:
    """Each with its place, and without its comment."""
    for floor in FLOORS:
        for path, text in files_of(floor, ".h", ".cpp"):
            if not path.as_posix().startswith(KNOW_FORMATS):
                for number, line in enumerate(text.splitlines(), 1):
                    yield f"{path}:{number}", re.sub(r"(^|\s)//.*", "", line)


def format_names() -> Iterator[str]:
    for place, line in lines_that_know_no_format():
        code = line if line.startswith("#include") else re.sub(TEXT, "", line)
        if re.search(r"tflite|onnx", code, re.IGNORECASE):
            yield f"{place}: names a format; ask its ModelFormat"


def operator_literals() -> Iterator[str]:
    tables = "".join(path.read_text() for path in ROOT.glob("engine/operators/*/*.cpp"))
    operators = set(re.findall(r'^ +(?:\{|productOperator<\w+>\()"(?:[\w.]+\.)?(\w+)", \{', tables, re.MULTILINE))
    for place, line in lines_that_know_no_format():
        # A plain word such as "Add" is also a label, unless it is held against a node's operator.
        is_compared = re.search(r'\bop (==|!=) "|\bop\.\w+\("', line)
        if is_compared or any(text in operators and not re.fullmatch("[A-Z][a-z]+", text) for text in re.findall(TEXT, line)):
            yield f"{place}: names an operator; read the node's facts"


def main() -> int:
    problems = [*upward_includes(), *clashing_types(), *format_names(), *operator_literals()]
    print(*problems, f"structure: {len(problems)} problems", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
