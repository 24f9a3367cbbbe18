#!/usr/bin/env python3
"""Compare over --host, against an ssh server that this check starts on loopback with keys of its own.

    scripts/with-peers scripts/check_host.py build/layerscope

The Python that runs it is also the board's, and needs ai-edge-litert, onnxruntime and onnx. It needs OpenSSH's server
and client (`scripts/install-packages ssh`), and reads no ssh configuration or key of the user's.
"""

import contextlib
import getpass
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnx

SAMPLES = Path(__file__).resolve().parent.parent / "resources" / "sample"
MODEL = SAMPLES / "shapes_int8.tflite"
PICTURE = SAMPLES / "images" / "star_1.png"
SSHD = "/usr/sbin/sshd"
PATIENCE_SECONDS = 30
# A package that takes LiteRT's place, and fails as a runtime might.
BROKEN_RUNTIME = """
import os, sys, time
open(os.environ["PID_FILE"], "w").write(str(os.getpid()))
print("last words of the runtime", file=sys.stderr, flush=True)
os.kill(os.getpid(), 9) if os.environ["FAULT"] == "crash" else time.sleep(600)
"""


def free_port() -> int:
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        return int(bound.getsockname()[1])


def eventually(holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def write_script(path: Path, commands: str) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{commands}\n")
    path.chmod(0o700)
    return path


@contextlib.contextmanager
def ssh_server(folder: Path) -> Iterator[None]:
    """While it lasts, `ssh board` reaches it, and `ssh gone` a port on which nothing listens."""
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
        "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"PermitUserRC no\nSetEnv TMPDIR={folder}/board PYTHONDONTWRITEBYTECODE=1\n"
    )
    (folder / "board").mkdir()
    (folder / "known_hosts").write_text(f"board {(folder / 'host_key.pub').read_text()}")
    if os.geteuid() == 0:  # The server's own package leaves this folder to its service, which may never have run.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    log = folder / "sshd.log"
    with subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", log]) as server:
        try:
            if not eventually(lambda: log.exists() and "listening" in log.read_text()):
                sys.exit(f"the ssh server did not start: {log.read_text() if log.exists() else ''}")
            (folder / "ssh_config").write_text(
                f"Host gone\nPort {free_port()}\nHost *\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias board\n"
                f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
                f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile none\n"
            )
            write_script(folder / "bin" / "ssh", f'exec {shutil.which("ssh")} -F {folder}/ssh_config "$@"')
            os.environ["PATH"] = f"{folder / 'bin'}:{os.environ['PATH']}"
            yield
        finally:
            server.terminate()


class Checks:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.host = ["--host", f"{getpass.getuser()}@board"]
        self.python = write_script(folder / "it's a $(dir); `x`" / "python", f'exec {shlex.quote(sys.executable)} "$@"')
        self.pid_file = folder / "pid"

    def command(self, *options: object, model: Path = MODEL, inputs: Path = PICTURE) -> list[str]:
        runtime = "litert" if model.suffix == ".tflite" else "onnxruntime"
        return list(map(str, [self.program, "compare", model, "--input", inputs, "--run-on", runtime, *options]))

    def figures(self, command: list[str]) -> Any:
        answer = json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=True).stdout)
        return answer["layers"], answer["task"]

    def is_as_here(self, model: Path, inputs: Path) -> bool:
        here = self.command("--python", self.python, model=model, inputs=inputs)
        layers, task = self.figures([*here, *self.host])
        return sum(bool(layer["own"]) for layer in layers) >= 20 and (layers, task) == self.figures(here)

    def says(self, command: list[str], *words: str) -> bool:
        done = subprocess.run(command, capture_output=True, text=True)
        print(f"  {done.stderr.strip()}")
        return done.returncode == 2 and all(word in done.stderr for word in words) and "Traceback" not in done.stderr

    def broken(self, fault: str) -> list[str]:
        package = self.folder / "broken" / "ai_edge_litert"
        package.mkdir(parents=True, exist_ok=True)
        (package / "__init__.py").write_text(BROKEN_RUNTIME)
        self.pid_file.write_text("")
        variables = f"PYTHONPATH={package.parent} PID_FILE={self.pid_file} FAULT={fault}"
        python = write_script(self.folder / fault, f'{variables} exec {shlex.quote(sys.executable)} "$@"')
        return self.command(*self.host, "--python", python)

    def has_ended(self) -> bool:
        return eventually(lambda: not Path("/proc", self.pid_file.read_text()).exists())

    def a_data_set_gives_the_same_as_here(self) -> bool:
        return self.is_as_here(MODEL, PICTURE.parent)

    def weights_in_a_file_of_their_own_go_along(self) -> bool:
        model = self.python.with_name("a model; $(b).onnx")
        onnx.save(onnx.load(SAMPLES / "shapes_float.onnx"), model, save_as_external_data=True, location="it's weights")
        return self.is_as_here(model, PICTURE)

    def a_missing_package_is_named(self) -> bool:
        bare = write_script(self.folder / "bare", f'exec {shlex.quote(sys.executable)} -S "$@"')
        return self.says(self.command(*self.host, "--python", bare), "has no numpy")

    def a_missing_python_is_named(self) -> bool:
        return self.says(self.command(*self.host, "--python", self.folder / "absent"), "absent", "status 127")

    def an_unreachable_host_is_named(self) -> bool:
        return self.says(self.command("--host", "gone"), "connection failed", "refused")

    def a_crash_has_its_last_lines(self) -> bool:
        return self.says(self.broken("crash"), "signal 9", "last words")

    def a_hang_is_ended_on_the_board(self) -> bool:
        return self.says([*self.broken("hang"), "--run-timeout", "10"], "no answer", "last words") and self.has_ended()

    def an_interrupt_ends_it_on_the_board(self) -> bool:
        with subprocess.Popen(self.broken("hang")) as run:
            has_started = eventually(lambda: bool(self.pid_file.read_text()))
            run.send_signal(signal.SIGTERM)
        return has_started and self.has_ended()

    def nothing_is_left_on_the_board(self) -> bool:
        return eventually(lambda: not any((self.folder / "board").glob("layerscope-*")))


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    results = []
    with tempfile.TemporaryDirectory() as scratch, ssh_server(Path(scratch)):
        checks = Checks(sys.argv[1], Path(scratch))
        for check in (
            checks.a_data_set_gives_the_same_as_here,
            checks.weights_in_a_file_of_their_own_go_along,
            checks.a_missing_package_is_named,
            checks.a_missing_python_is_named,
            checks.an_unreachable_host_is_named,
            checks.a_crash_has_its_last_lines,
            checks.a_hang_is_ended_on_the_board,
            checks.an_interrupt_ends_it_on_the_board,
            checks.nothing_is_left_on_the_board,
        ):
            results.append(check())
            print(f"{check.__name__.replace('_', ' ')}: {'passed' if results[-1] else 'FAILED'}", flush=True)
    print(f"host: {sum(results)} passed, {len(results) - sum(results)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
