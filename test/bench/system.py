"""What the benchmark asks of each system that it compares."""

from abc import ABC, abstractmethod

from harness import workload
from harness.datasets import Day


class System(ABC):
    name: str
    version: str
    pid: int  # of the process that loads

    # The day that is loaded, and whether it has flat tables.
    _contents: tuple[Day, bool] | None = None

    @abstractmethod
    def create(self, day: Day, flat: bool) -> None:
        """Start again with empty tables, in a new process."""

    @abstractmethod
    def load(self, day: Day, flat: bool) -> None:
        """Load the day durably, and fill the flat tables if there are any."""

    @abstractmethod
    def settle(self) -> None:
        """Finish the background work that a load leaves, so that it slows nothing that is timed later."""

    @abstractmethod
    def execute(self, statement: str) -> list[tuple]: ...

    @abstractmethod
    def stored_bytes(self, day: Day) -> int: ...

    @abstractmethod
    def close(self) -> None:
        """Give back the memory and the disk."""

    def queries(self, day: Day) -> dict[str, str]:
        return workload.queries("invoice_queries.sql" if day.is_invoices else "event_queries.sql")

    def finish_load(self, day: Day, flat: bool) -> None:
        self.settle()
        self._contents = (day, flat)

    def forget_contents(self) -> None:
        self._contents = None

    def hold(self, day: Day, flat: bool = False) -> None:
        """Load the day, unless an earlier measurement left it loaded."""
        if self._contents != (day, flat):
            self.create(day, flat)
            self.load(day, flat)
            self.finish_load(day, flat)

    def fill_flat_tables(self) -> None:
        """Where nothing refreshes them, the fastest way is to make them anew."""
        for view, table in workload.MATERIALIZED_VIEWS.items():
            self.execute(f"CREATE TABLE {table} AS SELECT * FROM {view}")
