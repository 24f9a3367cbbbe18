#!/usr/bin/env python3
"""Check two things that the compiler lets through.

Includes only go down the floors, and Qt stays out of the lowest two.
No two headers define a type of one name: that would link silently, and corrupt memory.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLOORS = ["model", "engine", "views", "app"]
FLOORS_WITHOUT_QT = {"model", "engine"}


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


def main() -> int:
    problems = [*upward_includes(), *clashing_types()]
    print(*problems, f"structure: {len(problems)} problems", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
