"""Days of the three reference data sets, written by test/generator."""

import datetime
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DATA_SETS = ("small", "large", "events")
FIRST_DAY = datetime.date(2024, 9, 1)


@dataclass(frozen=True)
class Day:
    data_set: str
    root: Path  # holds the folder date=YYYYMMDD
    date: datetime.date = FIRST_DAY

    @property
    def is_invoices(self) -> bool:
        return self.data_set != "events"

    @property
    def pattern(self) -> str:
        """What follows the root in a location for jsonlake.load."""
        return "date=${date}/" + ("invoice*.json" if self.is_invoices else "event*.json")

    @property
    def location(self) -> str:
        return f"{self.root}/{self.pattern}"

    @property
    def files(self) -> list[Path]:
        return sorted((self.root / f"date={self.date:%Y%m%d}").iterdir())

    @property
    def bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def documents(self) -> Iterator[str]:
        for file in self.files:
            yield from file.read_text().splitlines()

    def generate(self, program: Path, percent: int = 100, seed: int = 1) -> "Day":
        """Write the first `percent` of the day's files."""
        options = ["--day", self.date.isoformat(), "--seed", str(seed), "--percent", str(percent)]
        subprocess.run([program, self.data_set, self.root, *options], check=True)
        return self
