"""The kinds of value that options take."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike


class Serializable(Protocol):
    """Such as ONNX's ModelProto."""

    def SerializeToString(self) -> bytes: ...


class SampleReader(Protocol):
    """Such as ONNX Runtime's CalibrationDataReader."""

    def get_next(self) -> Mapping[str, Any] | None: ...


File: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = File | bytes | bytearray | memoryview | Serializable
Samples: TypeAlias = File | ArrayLike | Iterable[Any] | Callable[[], Iterable[Any]] | SampleReader
Truth: TypeAlias = File | ArrayLike
Value: TypeAlias = File | float | Sequence[float] | Sequence[str]
Values: TypeAlias = Value | Sequence[Value] | Mapping[str, Value]
