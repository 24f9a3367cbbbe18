"""What the benchmark's sections share."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Contestant = Callable[[], float]


class Unmeasurable(Exception):
    """A section lacks something that the user must give."""


@dataclass(frozen=True)
class Row:
    """One comparison. For both figures, less is better."""

    case: str
    ours: float
    peer: str
    theirs: float
    goal: float | None = None  # the least ratio that we want
    unit: str = "ms"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def meets_goal(self) -> bool:
        return self.goal is None or self.ratio >= self.goal


@dataclass(frozen=True)
class Bench:
    program: Path
    tools: Path
    cache: Path
    rounds: int
    pictures: Path | None

    def layerscope(self, *arguments: str | Path) -> Any:
        """Run a command with --json, and return what it printed."""
        done = subprocess.run([self.program, *arguments, "--json"], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr.strip())
        return json.loads(done.stdout)

    def made(self, name: str, tool: str, *arguments: str | Path) -> Path:
        """A file in the cache. If it is missing, one of the model makers is run to write it."""
        path = self.cache / name
        if not path.exists():
            subprocess.run([sys.executable, self.tools / tool, *arguments], check=True, stdout=sys.stderr)
        return path

    def race(self, *contestants: Contestant) -> list[float]:
        """Each one's best figure. They take turns, so that a busy spell of the machine falls on all alike."""
        rounds = [[contestant() for contestant in contestants] for _ in range(self.rounds)]
        return [min(figures) for figures in zip(*rounds, strict=True)]


def median_ms(work: Callable[[], object], repeats: int) -> float:
    """The median time of `repeats` calls, after one that is not counted."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)
