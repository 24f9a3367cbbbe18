#!/usr/bin/env python3
"""Run clang-tidy on the sources whose content has changed since they last passed.

    scripts/tidy.py [FILE...]

A source counts as changed with the header of its name. Other headers are checked through a source that includes them.
Most of the time goes to the libraries' headers, so a folder's sources are first checked as one, and one by one only if
that finds something. Needs a configured and built `build` folder.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "layerscope-tidy"
GCC_ONLY = re.compile(r"-Winvalid-pch|-include \S+cmake_pch\.hxx|-Wno-restrict|-fno-semantic-interposition|-Werror")


def compile_commands() -> dict[Path, dict[str, str]]:
    """Without the precompiled header, which only GCC can read."""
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


def findings_in(source: Path, command: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps([command]))
        tidy = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", database]
        done = subprocess.run([*tidy, source], capture_output=True, text=True)
    return (done.stdout or done.stderr or f"{source}: clang-tidy failed") if done.returncode else ""


def pass_together(sources: list[Path], command: dict[str, str]) -> bool:
    lines: list[str] = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        lines += [line for line in source.read_text().splitlines() if line not in included]
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined.cpp")
        joined.write_text("\n".join(lines))
        return not findings_in(
            joined, {key: text.replace(command["file"], str(joined)) for key, text in command.items()}
        )


def grouped(sources: list[Path], commands: dict[Path, dict[str, str]]) -> list[list[Path]]:
    """By folder and flags, with the exceptions of compile_by_folder in CMakeLists.txt."""
    groups: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for source in sources:
        stays_alone = "foreach_target" in source.read_text() or source.parent.parent.name == "formats"
        home = source if stays_alone else source.parent
        groups[home, commands[source]["command"].partition(" -o ")[0]].append(source)
    return sorted(groups.values(), key=len, reverse=True)


def main() -> int:
    commands = compile_commands()
    sources = sorted(commands)
    headers = lone_headers(sources)
    asked = {Path(name).resolve() for name in sys.argv[1:]}
    stamps = {source: stamps_of(source, headers.get(source, [])) for source in sources if source in asked or not asked}
    changed = [source for source in stamps if not all(stamp.exists() for stamp in stamps[source])]

    def failures_in(group: list[Path]) -> int:
        all_pass = len(group) > 1 and pass_together(group, commands[group[0]])
        failures = 0
        for source in group:
            if findings := "" if all_pass else findings_in(source, commands[source]):
                print(findings, flush=True)
                failures += 1
            else:
                for stamp in stamps[source]:
                    stamp.touch()
        return failures

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = sum(pool.map(failures_in, grouped(changed, commands)))
    print(f"clang-tidy: {len(changed)} of {len(stamps)} sources checked, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
