"""What the commands give back. Each result has the whole of the command's JSON too."""

from __future__ import annotations

import dataclasses
import html
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from layerscope.arguments import Arguments
from layerscope.program import Reply

if TYPE_CHECKING:
    import pandas

Record = TypeVar("Record", "Finding", "Task", "TensorInfo", "Change", "DelegationSummary", "ErrorFigures")


def record(kind: type[Record], entry: Mapping[str, Any]) -> Record:
    values: dict[str, Any] = {field.name: entry.get(field.name.rstrip("_")) for field in dataclasses.fields(kind)}
    return kind(**values)


def table_of(rows: list[dict[str, Any]]) -> pandas.DataFrame:
    import pandas

    return pandas.json_normalize(rows, sep="_")


def frame_of(page: str) -> str:
    """A report brings its own styles and script, which must not reach the notebook's."""
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


@dataclass(frozen=True)
class Finding:
    severity: str
    kind: str
    title: str
    message: str
    remedy: str
    graph: int
    node: int | None
    nodes: list[int]
    try_: str | None

    def __str__(self) -> str:
        return f"{self.severity}: {self.title}. {self.message} {self.remedy}"


@dataclass(frozen=True)
class Task:
    kind: str
    verdict: str
    inputs: int
    agreement: float | None
    expected_loss: float | None
    uncertainty: float | None
    score: float | None
    reference_score: float | None
    sqnr_db: float | None


@dataclass(frozen=True)
class ErrorFigures:
    sqnr_db: float
    mse: float
    max_abs: float
    cosine: float


@dataclass(frozen=True)
class Layer:
    graph: int
    node: int
    op: str
    name: str
    tensor: str
    total: ErrorFigures | None
    own: ErrorFigures | None
    weights: ErrorFigures | None


@dataclass(frozen=True)
class TensorInfo:
    index: int
    name: str
    type: str
    shape: list[int] | None
    scale: float | None
    zero_point: int | None


@dataclass(frozen=True)
class Change:
    remedy: str
    nodes: list[int]
    description: str


@dataclass(frozen=True)
class DelegationSummary:
    nodes: int
    delegated_nodes: int
    macs: int
    delegated_macs: int
    partitions: int
    boundary_bytes: int


class Result:
    def __init__(self, reply: Reply, arguments: Arguments) -> None:
        self.json = reply.json
        #: What was assumed or left out, and each gate that failed.
        self.notes = reply.notes
        #: False if a gate that was asked for failed.
        self.passed = reply.passed
        self._arguments = arguments


class Info(Result):
    def __init__(self, reply: Reply, arguments: Arguments) -> None:
        super().__init__(reply, arguments)
        main = self.json["graphs"][0]
        self.format: str = self.json["format"]
        self.inputs = [record(TensorInfo, entry) for entry in main["inputs"]]
        self.outputs = [record(TensorInfo, entry) for entry in main["outputs"]]

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each node of the main graph."""
        return table_of(self.json["graphs"][0]["nodes"])

    def __repr__(self) -> str:
        return f"Info(format={self.format!r}, inputs={self.inputs}, outputs={self.outputs})"


class Run(Result):
    def __init__(self, reply: Reply, arguments: Arguments, dump: Path, describe: Callable[[], Info]) -> None:
        super().__init__(reply, arguments)
        self._dump = dump
        self._describe = describe
        self._entries = [
            entry for entry in json.loads((dump / "trace.json").read_bytes())["tensors"] if "iteration" not in entry
        ]

    @cached_property
    def _graphs(self) -> list[dict[str, Any]]:
        return list(self._describe().json["graphs"])

    @property
    def names(self) -> list[str]:
        """Of the tensors that were computed."""
        return [entry["name"] for entry in self._entries]

    @cached_property
    def outputs(self) -> dict[str, np.ndarray]:
        """As real values, by name."""
        computed = {entry["index"] for entry in self._entries}
        return {one["name"]: self.tensor(one["index"]) for one in self.json["outputs"] if one["index"] in computed}

    def tensor(self, name_or_index: str | int, *, real: bool = True) -> np.ndarray:
        """A tensor with one scale is given as real values, or else as its codes. Any other is given as it is stored."""
        entry = next((one for one in self._entries if name_or_index in (one["name"], one["index"])), None)
        if entry is None:
            raise KeyError(f"the run computed no tensor {name_or_index!r}")
        stored: np.ndarray = np.load(self._dump / entry["file"])
        if not real or stored.dtype.kind not in "iu":
            return stored
        described = self._graphs[entry.get("graph", 0)]["tensors"][entry["index"]]
        if described.get("scale") is None:
            return stored
        return (stored.astype(np.float32) - np.float32(described["zero_point"])) * np.float32(described["scale"])

    def __repr__(self) -> str:
        return f"Run(outputs={ {one['name']: one['shape'] for one in self.json['outputs']} })"


class Report(Result):
    def __init__(self, reply: Reply, arguments: Arguments) -> None:
        super().__init__(reply, arguments)
        self.path = Path(self.json["output"]).absolute()
        self.verdict: str = self.json["verdict"]

    def __repr__(self) -> str:
        return f"Report({str(self.path)!r}: {self.verdict})"

    def _repr_html_(self) -> str | None:
        return frame_of(self.path.read_text(encoding="utf-8")) if self.path.suffix.lower() == ".html" else None


class Reportable(Result):
    """In a notebook it shows the report of the same model and options, which is made when it is first shown."""

    def __init__(self, reply: Reply, arguments: Arguments, make_report: Callable[[], Report]) -> None:
        super().__init__(reply, arguments)
        self._make_report = make_report

    @cached_property
    def _report(self) -> Report:
        return self._make_report()

    def _repr_html_(self) -> str | None:
        return self._report._repr_html_()


class Comparison(Reportable):
    @property
    def task(self) -> Task:
        return record(Task, self.json["task"])

    @property
    def findings(self) -> list[Finding]:
        """The most important comes first."""
        return [record(Finding, entry) for entry in self.json["findings"]]

    @property
    def layers(self) -> list[Layer]:
        def figures(entry: Mapping[str, Any] | None) -> ErrorFigures | None:
            # JSON has no infinity, so the program writes it as text.
            return record(ErrorFigures, {key: float(value) for key, value in entry.items()}) if entry else None

        return [
            Layer(
                one["graph"],
                one["node"],
                one["op"],
                one["name"],
                one["tensor"],
                figures(one["total"]),
                figures(one["own"]),
                figures(one["weights"]),
            )
            for one in self.json["layers"]
        ]

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each layer, with columns such as `own_sqnr_db`."""
        rows = [
            {**entry, **dataclasses.asdict(layer)}
            for entry, layer in zip(self.json["layers"], self.layers, strict=True)
        ]
        return table_of([{key: value for key, value in row.items() if value is not None} for row in rows])

    def __repr__(self) -> str:
        return "\n".join([f"Comparison against {self.json['against']}: {self.task}", *map(str, self.findings)])


class Repair(Reportable):
    """Its report is that of the written file."""

    @property
    def path(self) -> Path:
        return Path(self.json["output"])

    @property
    def changes(self) -> list[Change]:
        return [record(Change, entry) for entry in self.json["changes"]]

    @property
    def before(self) -> Task:
        return record(Task, self.json["before"])

    @property
    def after(self) -> Task:
        return record(Task, self.json["after"])

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"Repair to {self.path}",
                *(change.description for change in self.changes),
                f"before: {self.before}",
                f"after: {self.after}",
            ]
        )


class Delegation(Reportable):
    @property
    def summary(self) -> DelegationSummary:
        return record(DelegationSummary, self.json["summary"])

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each node of the main graph."""
        main = self.json["graphs"][0]
        # Two of the lists go on with the nodes that stand for the partitions.
        rows = zip(main["is_node_delegated"], main["causes"], main["reasons"], strict=False)
        return table_of(
            [
                {"node": node, "is_delegated": taken, "cause": cause, "reason": reason}
                for node, (taken, cause, reason) in enumerate(rows)
            ]
        )

    def __repr__(self) -> str:
        return f"Delegation({self.json['source']}, {self.json['provenance']}: {self.summary})"


class Diff(Result):
    def __init__(self, reply: Reply, arguments: Arguments) -> None:
        super().__init__(reply, arguments)
        self.added: list[dict[str, Any]] = self.json["added"]
        self.removed: list[dict[str, Any]] = self.json["removed"]
        self.changed: list[dict[str, Any]] = self.json["changed"]

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each layer that differs."""
        return table_of(
            [{"status": status, **entry} for status in ("added", "removed", "changed") for entry in self.json[status]]
        )

    def __repr__(self) -> str:
        return f"Diff({len(self.added)} added, {len(self.removed)} removed, {len(self.changed)} changed)"
