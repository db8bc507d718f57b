"""Keeping the three materialized views of a full day fresh through small changes."""

import random
import statistics
from collections.abc import Iterator
from functools import partial

from bench.data_sets import DataSet, cached_day
from bench.instruments import Figure, timed
from bench.postgres_systems import Postgres
from bench.targets import Target
from harness.datasets import Day

ROW = "update one document under three views"
UPDATES = 100

# Each view shows the invoice's number, so that all of the document's rows are rewritten.
UPDATE = """UPDATE invoice_collection SET data = jsonb_set(data, '{document_body,detail,invoice_number}', '"CHANGED"')
            WHERE document_date = %s AND _id = %s"""


def update(system: Postgres, day: Day, repeats: int) -> Iterator[Figure]:
    system.hold(day, flat=True)
    keys = system.execute("SELECT document_date, _id FROM invoice_collection ORDER BY _id")
    system.forget_contents()
    chosen = random.Random(1).sample(keys, min(UPDATES, len(keys)))
    times = [timed(system.connection.execute, UPDATE, key)[0] for key in chosen]
    changed = "SELECT count(DISTINCT record_id) FROM invoice_line_mview WHERE invoice_number = 'CHANGED'"
    if system.execute(changed) != [(len(chosen),)]:
        raise AssertionError("the materialized view did not follow the updates")
    yield Figure(ROW, statistics.median(times), "ms")


DATA_SETS = {
    f"{name}_refresh": DataSet(partial(cached_day, name), {"update": update}, {ROW: [Target(20)]}, ("jsonlake",))
    for name in ("small", "large")
}
