"""Opening, panning and zooming very large graphs. Netron takes minutes, so it runs only if NETRON names its program."""

import contextlib
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Row

FRAME_BUDGET_MS = 16
MEMORY_BUDGET_MB = 1000
NETRON_PATIENCE_S = 1200
NETRON_HAS_DRAWN = "!!document.querySelector('body.default .node')"
NETRON_ALERT = "document.querySelector('body.alert #message-text')?.innerText"
NEXT_PAINT = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float = 0


def big_model(bench: Bench, nodes: int) -> Path:
    name = f"big_{nodes}.onnx"
    return bench.made(name, "make_big_model.py", str(nodes), bench.cache / name)


def open_once(bench: Bench, model: Path) -> Cost:
    """From the start of the process to its end, which comes after the whole window has been painted and saved."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(bench.program), str(model), "--screenshot", f"{folder}/window.png"]
        environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": folder}
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, environment), 0)
        if status:
            sys.exit(f"{model} did not open")
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


def open_cost(bench: Bench, nodes: int) -> Cost:
    costs = [open_once(bench, big_model(bench, nodes)) for _ in range(bench.rounds)]
    return Cost(min(c.wall_s for c in costs), min(c.cpu_s for c in costs), max(c.peak_mb for c in costs))


def frame_rows(bench: Bench) -> Iterator[Row]:
    """Every round draws the same frames. Each frame counts with its best time, and each move with its slowest frame."""
    command = [bench.program.with_name("canvas_frames"), big_model(bench, 50_000)]
    rounds = [subprocess.check_output(command, text=True).splitlines() for _ in range(bench.rounds)]
    for move in ("pan", "zoom"):
        frames = [lines for lines in zip(*rounds, strict=True) if lines[0].startswith(move)]
        times = [min(float(line.split()[-1]) for line in lines) for lines in frames]
        case = f"50,000 nodes, slowest {move} frame (median {statistics.median(times):.1f} ms)"
        yield Row(case, max(times), "budget", FRAME_BUDGET_MS, goal=1)


class Browser:
    """Chromium's DevTools protocol, over its standard input and output."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._requests = process.stdin
        self._bytes = iter(lambda: process.stdout.read(1) if process.stdout else b"", b"")
        self._ids = itertools.count(1)
        self._page: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._page = self.call("Target.attachToTarget", targetId=target, flatten=True)

    def call(self, method: str, **params: object) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params}
        session = {} if method.startswith(("SystemInfo.", "Browser.")) else self._page
        self._requests.write(json.dumps(request | session).encode() + b"\0")
        self._requests.flush()
        while message := b"".join(itertools.takewhile(lambda byte: byte != b"\0", self._bytes)):
            if (answer := json.loads(message)).get("id") == request["id"]:
                return answer["result"]
        sys.exit("chromium ended before it answered")

    def evaluate(self, expression: str) -> object:
        return self.call("Runtime.evaluate", expression=expression, awaitPromise=True)["result"].get("value")

    def cpu_seconds(self) -> float:
        return float(sum(process["cpuTime"] for process in self.call("SystemInfo.getProcessInfo")["processInfo"]))


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def chromium_command(profile: str) -> list[str]:
    """It can reach 127.0.0.1 and nothing else. It expects the protocol on descriptors 3 and 4."""
    flags = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", "--window-size=1600,960"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    return ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null', "sh", *flags]


def netron_cost(program: str, model: Path) -> Cost:
    """From asking for the page to the painted graph. Starting the server and the browser is not counted."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}/"
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        running([program, str(model), "--host", "127.0.0.1", "--port", str(port)]),
        running(chromium_command(profile)) as chromium,
    ):
        browser = Browser(chromium)
        # Without this, Netron first asks an outside service where the user is.
        browser.call("Network.setCookie", name="consent", value="1", url=address)
        time.sleep(5)  # for both to finish starting
        start, cpu = time.perf_counter(), browser.cpu_seconds()
        if problem := browser.call("Page.navigate", url=address).get("errorText"):
            sys.exit(f"Netron's page did not load: {problem}")
        while not browser.evaluate(NETRON_HAS_DRAWN):
            if problem := browser.evaluate(NETRON_ALERT):
                sys.exit(f"Netron says: {problem}")
            if time.perf_counter() - start > NETRON_PATIENCE_S:
                sys.exit(f"Netron drew nothing in {NETRON_PATIENCE_S} s")
            time.sleep(0.25)
        browser.evaluate(NEXT_PAINT)
        return Cost(time.perf_counter() - start, browser.cpu_seconds() - cpu)


def measure(bench: Bench) -> Iterator[Row]:
    if netron := os.environ.get("NETRON"):
        ours, theirs = open_cost(bench, 5000), netron_cost(netron, big_model(bench, 5000))
        yield Row("5,000 nodes, start to painted graph", ours.wall_s, "Netron", theirs.wall_s, goal=50, unit="s")
        yield Row("5,000 nodes, CPU time to the painted graph", ours.cpu_s, "Netron", theirs.cpu_s, goal=50, unit="s")
    else:
        print("Netron skipped: set NETRON to its program to time it, which takes minutes", file=sys.stderr)
    small, large = open_cost(bench, 10_000), open_cost(bench, 100_000)
    peer = "12 × that of 10,000 nodes"
    yield Row("100,000 nodes, start to painted graph", large.wall_s, peer, 12 * small.wall_s, goal=1, unit="s")
    yield Row("100,000 nodes, CPU time to the painted graph", large.cpu_s, peer, 12 * small.cpu_s, goal=1, unit="s")
    yield Row("100,000 nodes, peak memory", large.peak_mb, "budget", MEMORY_BUDGET_MB, goal=1, unit="MB")
    yield from frame_rows(bench)
