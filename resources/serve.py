"""Answers Layerscope's requests with the runtimes of capture.py. `--run-on` sends both to the device's Python.

A message is MARK and a JSON object on one line, then one block of bytes for each of the object's "sizes". Requests come
on standard input and answers go to standard output. Whatever else is printed is the log.
"""

from __future__ import annotations

import io
import json
import os
import select
import shutil
import signal
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

MARK = b"@layerscope "


class Server:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.capture: Any = types.ModuleType("capture")
        self.runtime: Any = None
        self.arrays: list[Any] = []

    def start(self, request: dict[str, Any], blocks: list[bytes]) -> dict[str, Any]:
        sys.modules["capture"] = self.capture
        exec(blocks[0], vars(self.capture))
        self.words = request["arguments"]
        return {}

    def store(self, request: dict[str, Any], blocks: list[bytes]) -> dict[str, Any]:
        """A part of a model's file."""
        self.runtime = None  # It may have the earlier file mapped.
        path = self.scratch / request["file"]
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if request["offset"] else "wb") as file:
            file.write(blocks[0])
        return {}

    def load(self, request: dict[str, Any], _: list[bytes]) -> dict[str, Any]:
        self.runtime = None
        arguments = self.capture.parse_arguments([str(self.scratch / request["file"]), "-o", ".", *self.words])
        self.runtime = self.capture.load(arguments, str(self.scratch) if request["profile"] else None)
        return {}

    def run(self, _: dict[str, Any], blocks: list[bytes]) -> dict[str, Any]:
        arrays = [self.capture.np.load(io.BytesIO(block)) for block in blocks]
        self.arrays = self.capture.checked(arrays, self.runtime.inputs)
        return {"tensors": self.runtime.run(self.arrays)}

    def record(self, *_: Any) -> dict[str, Any]:
        return {"record": self.runtime.record()}

    def every_tensor(self, *_: Any) -> dict[str, Any]:
        return {"tensors": self.runtime.every_tensor(self.arrays)}

    def time(self, *_: Any) -> dict[str, Any]:
        return {"milliseconds": self.runtime.milliseconds()}

    def npy(self, array: Any) -> bytes:
        file = io.BytesIO()
        self.capture.np.save(file, array)
        return file.getvalue()


def serve(scratch: Path) -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    server = Server(scratch)
    while line := requests.readline():
        request = json.loads(line[len(MARK) :])
        blocks = [requests.read(size) for size in request["sizes"]]
        try:
            answer = getattr(server, request["do"])(request, blocks)
            blocks = [server.npy(value.array) for value in answer.get("tensors", [])]
            answer["tensors"] = [value.entry for value in answer.get("tensors", [])]
        except (Exception, SystemExit) as problem:
            answer, blocks = {"error": str(problem).replace("capture: ", "", 1) or type(problem).__name__}, []
        sys.stdout.flush()
        answers.write(b"\n" + MARK + json.dumps({**answer, "sizes": list(map(len, blocks))}).encode() + b"\n")
        answers.writelines(blocks)
        answers.flush()


def main() -> None:
    """A runtime that hangs reads no input, and ssh passes on no signal. So a second process waits for the line to be
    closed, ends the first, and leaves nothing behind."""
    scratch = Path(tempfile.mkdtemp(prefix="layerscope-"))
    if (worker := os.fork()) == 0:
        try:
            serve(scratch)
        finally:
            os._exit(0)
    line = select.poll()
    line.register(0, select.POLLHUP)
    while (ended := os.waitpid(worker, os.WNOHANG))[0] == 0:
        if line.poll(50):
            os.kill(worker, signal.SIGKILL)
            ended = os.waitpid(worker, 0)
            break
    shutil.rmtree(scratch, ignore_errors=True)
    # As a shell reports it, which is also what ssh passes on.
    os._exit(128 + os.WTERMSIG(ended[1]) if os.WIFSIGNALED(ended[1]) else os.WEXITSTATUS(ended[1]))


if __name__ == "__main__":
    main()
