"""Layerscope from Python. Each function runs the command of its name, and takes its options as keywords."""

from layerscope.commands import assert_healthy, compare, delegation, diff, info, repair, report, run, show
from layerscope.program import CannotRunError, LayerscopeError
from layerscope.results import Comparison, Delegation, Diff, Finding, Info, Layer, Repair, Report, Run, Task

__all__ = [
    "CannotRunError",
    "Comparison",
    "Delegation",
    "Diff",
    "Finding",
    "Info",
    "Layer",
    "LayerscopeError",
    "Repair",
    "Report",
    "Run",
    "Task",
    "assert_healthy",
    "compare",
    "delegation",
    "diff",
    "info",
    "repair",
    "report",
    "run",
    "show",
]
