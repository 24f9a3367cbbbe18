"""Turns Python values into the program's arguments, and writes those that are no files yet."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from layerscope.options import FLAGS, MODELS, REPEATED, SAMPLES
from layerscope.values import Model, Samples

# A generator that never ends is a common way to write a representative data set.
MOST_SAMPLES = 100_000


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def array_of(value: Any) -> np.ndarray:
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    if array.dtype.kind in "OSU":
        raise TypeError(f"an input holds {type(value).__name__}, expected an array of numbers")
    return array


def arrays_of(sample: Any) -> dict[str, np.ndarray]:
    """By the names that the program finds an input's array under."""
    if isinstance(sample, Mapping):
        return {str(name): array_of(value) for name, value in sample.items()}
    is_several = isinstance(sample, (list, tuple)) and all(hasattr(value, "shape") for value in sample)
    return {f"arr_{position}": array_of(value) for position, value in enumerate(sample if is_several else [sample])}


def save_sample(file: Path, sample: Any) -> None:
    arrays: dict[str, Any] = arrays_of(sample)
    np.savez(file, **arrays)


def each_sample(samples: Any) -> Iterator[Any]:
    if hasattr(samples, "get_next"):
        return iter(samples.get_next, None)
    return iter(samples() if callable(samples) else samples)


class Arguments:
    """The files that it writes last as long as it does."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="layerscope-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def model(self, model: Model, name: str = "model") -> str:
        if isinstance(model, (str, os.PathLike)):
            return os.path.abspath(model)
        content = model if isinstance(model, (bytes, bytearray, memoryview)) else model.SerializeToString()
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)

    def samples(self, samples: Samples, name: str) -> list[str]:
        given: Any = samples
        if is_path(given):
            return [os.fspath(given)]
        if isinstance(given, Mapping):
            return [
                f"{key}={file}"
                for index, (key, one) in enumerate(given.items())
                for file in self.samples(one, f"{name}-{index}")
            ]
        if isinstance(given, (list, tuple)) and given and all(map(is_path, given)):
            return [os.fspath(file) for file in given]
        if hasattr(given, "__array__"):
            np.save(file := self.folder / f"{name}.npy", array_of(given))
            return [str(file)]
        (folder := self.folder / name).mkdir()
        count = 0
        for count, sample in enumerate(itertools.islice(each_sample(given), MOST_SAMPLES + 1), 1):
            save_sample(folder / f"{count - 1:06}.npz", sample)
        if not 0 < count <= MOST_SAMPLES:
            raise ValueError(
                f"{name} gave {count} samples, expected 1 to {MOST_SAMPLES}; "
                "an iterator can be used only once, and must end"
            )
        return [str(folder)]

    def values(self, name: str, value: Any) -> list[str]:
        if name in MODELS:
            return [self.model(value, name)]
        if name in SAMPLES:
            return self.samples(value, name)
        if name == "truth" and not is_path(value):
            np.save(file := self.folder / "truth.npy", array_of(value))
            return [str(file)]
        if isinstance(value, Mapping):
            return [f"{key}={text_of(one)}" for key, one in value.items()]
        is_list = (
            name in REPEATED and isinstance(value, (list, tuple)) and not all(isinstance(one, int) for one in value)
        )
        return [text_of(one) for one in (value if is_list else [value])]

    def options(self, options: Mapping[str, Any]) -> list[str]:
        arguments = []
        for keyword, value in options.items():
            name = keyword.rstrip("_").replace("_", "-")
            if name in FLAGS:
                arguments += [f"--{name}"] if value else []
            elif value is not None:
                arguments += [f"--{name}={text}" for text in self.values(name, value)]
        return arguments


def text_of(value: Any) -> str:
    if is_path(value):
        return str(os.fspath(value))
    return ",".join(map(text_of, value)) if isinstance(value, Iterable) else str(value)
