#!/usr/bin/env python3
"""Run clang-tidy on the sources whose content has changed since they last passed.

    scripts/tidy.py [FILE...]

A source counts as changed with the header of its name. Other headers are checked through a source that includes them.
Needs a configured and built `build` folder.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "layerscope-tidy"
GCC_ONLY = re.compile(r"-Winvalid-pch|-include \S+cmake_pch\.hxx|-Wno-restrict|-fno-semantic-interposition|-Werror")


def compile_commands() -> dict[Path, dict[str, str]]:
    """Without the precompiled header, so that a missing include shows."""
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    return {
        Path(entry["file"]): entry | {"command": GCC_ONLY.sub("", entry["command"])}
        for entry in entries
        if not Path(entry["file"]).is_relative_to(ROOT / "build")
    }


def lone_headers(sources: list[Path]) -> dict[Path, list[Path]]:
    """Gives each header without a source of its own to the first source that includes it."""
    owners: dict[Path, list[Path]] = {}
    seen: set[Path] = set()
    for source in sources:
        own = [path for path in (source, source.with_suffix(".h")) if path.exists()]
        for name in re.findall(r'#include "(.+)"', "".join(path.read_text() for path in own)):
            header = ROOT / name
            if header.exists() and header not in seen and not header.with_suffix(".cpp").exists():
                seen.add(header)
                owners.setdefault(source, []).append(header)
    return owners


def stamps_of(source: Path, headers: list[Path]) -> list[Path]:
    configuration = (ROOT / ".clang-tidy").read_bytes()
    files = [path for path in (source, source.with_suffix(".h"), *headers) if path.exists()]
    return [PASSED / hashlib.sha256(configuration + path.read_bytes()).hexdigest() for path in files]


def passes(source: Path, stamps: list[Path], database: str) -> bool:
    done = subprocess.run(["clang-tidy-19", "--quiet", "-p", database, source], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    for stamp in stamps:
        stamp.touch()
    return True


def main() -> int:
    commands = compile_commands()
    sources = sorted(commands)
    headers = lone_headers(sources)
    asked = {Path(name).resolve() for name in sys.argv[1:]}
    stamps = {source: stamps_of(source, headers.get(source, [])) for source in sources if source in asked or not asked}
    changed = [source for source in stamps if not all(stamp.exists() for stamp in stamps[source])]

    PASSED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        failed = list(pool.map(lambda source: passes(source, stamps[source], database), changed)).count(False)
    print(f"clang-tidy: {len(changed)} of {len(stamps)} sources checked, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
