"""Stores a collection of the present format version for test_frozen_format.py, unless there is one."""

import re

from harness import frozen
from harness.build import Build, chosen_pg_config
from harness.cluster import Cluster
from harness.environment import CHECKOUT, run_main, server_folder
from harness.installation import Installation


def main() -> int:
    (version,) = re.findall(r"format_version = (\d+);", (CHECKOUT / "src" / "segment" / "format.hpp").read_text())
    archive = frozen.FOLDER / f"{version}.zip"
    if archive.exists():
        print(f"{archive} exists, and must never change.")
        return 1
    with (
        server_folder() as scratch,
        Cluster(Installation.with_jsonlake(Build(chosen_pg_config()), scratch), scratch) as cluster,
    ):
        frozen.freeze(cluster, archive)
    return 0


run_main(main)
