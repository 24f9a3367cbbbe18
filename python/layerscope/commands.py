"""One function for each command. `progress` is called with what is being done and how far that is, from 0 to 1."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerscope.arguments import Arguments
from layerscope.options import (
    CompareOptions,
    DelegationOptions,
    DiffOptions,
    InfoOptions,
    RepairOptions,
    ReportOptions,
    RunOptions,
    SharedOptions,
    WindowOptions,
)
from layerscope.program import LayerscopeError, Progress, Reply, ask, environment, program_path, show_progress
from layerscope.results import Comparison, Delegation, Diff, Info, Repair, Report, Run
from layerscope.values import File, Model

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Call:
    """A model and options as arguments. The shared ones can be given to another command later."""

    def __init__(self, model: Model, options: Mapping[str, Any], progress: Progress) -> None:
        self.arguments = Arguments()
        self.model = self.arguments.model(model)
        self.progress = progress
        self.directory = os.getcwd()
        if options.get("run_on") and not options.get("host"):
            options = {"python": sys.executable, **options}
        is_shared = SharedOptions.__annotations__.__contains__
        self.shared = self.arguments.options({key: value for key, value in options.items() if is_shared(key)})
        self.own = self.arguments.options({key: value for key, value in options.items() if not is_shared(key)})

    def ask(self, command: str, *more: str) -> Reply:
        return ask([command, *more, self.model, *self.shared, *self.own], self.progress, self.directory)

    def report_maker(self, model: str | None = None) -> Callable[[], Report]:
        # What was tried is in a written file already.
        shared = [
            argument for argument in self.shared if not (model and argument.startswith(("--try=", "--simulate=")))
        ]
        command = ["report", model or self.model, *shared, f"--output={self.arguments.folder / 'report.html'}"]
        return lambda: Report(ask(command, self.progress, self.directory), self.arguments)


def info(model: Model, *, progress: Progress = show_progress, **options: Unpack[InfoOptions]) -> Info:
    """A model's inputs, outputs, nodes and tensors."""
    call = Call(model, options, progress)
    return Info(call.ask("info"), call.arguments)


def run(model: Model, *, progress: Progress = show_progress, **options: Unpack[RunOptions]) -> Run:
    """Runs a model, and keeps every tensor that it computes."""
    call = Call(model, options, progress)
    given: Any = options.get("dump")
    dump = Path(given or call.arguments.folder / "dump").absolute()
    return Run(call.ask("run", *([] if given else [f"--dump={dump}"])), call.arguments, dump, lambda: info(call.model))


def compare(model: Model, *, progress: Progress = show_progress, **options: Unpack[CompareOptions]) -> Comparison:
    """Measures what a model loses, and names the guilty layer."""
    call = Call(model, options, progress)
    return Comparison(call.ask("compare"), call.arguments, call.report_maker())


def repair(
    model: Model, output: File, *, progress: Progress = show_progress, **options: Unpack[RepairOptions]
) -> Repair:
    """Writes a file whose answers are nearer to the reference's."""
    call = Call(model, options, progress)
    written = os.path.abspath(output)
    return Repair(call.ask("repair", f"--output={written}"), call.arguments, call.report_maker(written))


def delegation(model: Model, *, progress: Progress = show_progress, **options: Unpack[DelegationOptions]) -> Delegation:
    """What an accelerator takes of a model, as predicted or as recorded."""
    call = Call(model, options, progress)
    return Delegation(call.ask("delegation"), call.arguments, call.report_maker())


def diff(earlier: Model, model: Model, *, progress: Progress = show_progress, **options: Unpack[DiffOptions]) -> Diff:
    """The layers that were added, removed or changed since an earlier model."""
    call = Call(model, options, progress)
    return Diff(call.ask("diff", call.arguments.model(earlier, "earlier")), call.arguments)


def report(
    model: Model, output: File, *, progress: Progress = show_progress, **options: Unpack[ReportOptions]
) -> Report:
    """Writes a report, in the format that the file's ending names."""
    call = Call(model, options, progress)
    return Report(call.ask("report", f"--output={os.path.abspath(output)}"), call.arguments)


def show(model: Model, *, wait: bool = True, **options: Unpack[WindowOptions]) -> None:
    """Opens the window. Without `wait` it returns at once, and Python ends only after the window has been closed."""
    call = Call(model, options, show_progress)

    def keep_open() -> None:
        command = [program_path(), call.model, *call.shared, *call.own]
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment(),
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode != 0:
            raise LayerscopeError(done.stderr.strip().removeprefix("layerscope: "))

    if wait:
        keep_open()
    else:
        threading.Thread(target=keep_open).start()


def assert_healthy(
    model: Model, *, progress: Progress = show_progress, **options: Unpack[CompareOptions]
) -> Comparison:
    """For a test: fails, with the findings, on an error or on any gate that is given, such as `fail_loss`."""
    __tracebackhide__ = True
    options.setdefault("fail_on", "error")
    comparison = compare(model, progress=progress, **options)
    if not comparison.passed:
        raise AssertionError("\n".join([*map(str, comparison.findings), *comparison.notes]))
    return comparison
