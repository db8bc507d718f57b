"""What a data set is: where its data comes from, and what is measured on it in which systems."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.targets import Target
from harness.build import Build
from harness.datasets import Day
from harness.environment import CHECKOUT, cache_folder, locked


@dataclass(frozen=True)
class DataSet:
    prepare: Callable[[Build, int], object]  # gives what the measurements take, at a percentage of the full size
    measurements: dict[str, Callable]
    targets: dict[str, list[Target]]  # by the name of a figure
    systems: tuple[str, ...] = ("jsonlake", "stock", "duckdb")


def cached_day(data_set: str, build: Build, percent: int) -> Day:
    """Generated once for each version of the generator, and read here so that the files are warm."""
    sources = b"".join(path.read_bytes() for path in sorted((CHECKOUT / "test" / "generator").iterdir()))
    root = cache_folder() / "data" / f"{data_set}-{percent}-{hashlib.sha256(sources).hexdigest()[:8]}"
    with locked(root):
        if not root.exists():
            unfinished = Path(f"{root}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            Day(data_set, unfinished).generate(build.program("generate"), percent)
            unfinished.rename(root)
            os.sync()
    day = Day(data_set, root)
    for file in day.files:
        file.read_bytes()
    return day


def part_of_a_day(share: float) -> Callable[[Build, int], Day]:
    return lambda build, percent: cached_day("small", build, math.ceil(percent * share))
