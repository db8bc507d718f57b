"""Builds outside the source tree, one folder for each server and set of flags."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from harness import assert_server, conda
from harness.environment import BUILD, CHECKOUT, Unavailable, locked, run_make

DEBIAN_PG_CONFIG = Path("/usr/lib/postgresql/15/bin/pg_config")


def chosen_pg_config(default_version: int | None = None) -> Path:
    """The server that the environment asks for, else the given conda-forge version, else Debian's."""
    if os.environ.get("ASSERT"):
        return assert_server.pg_config()
    if name := os.environ.get("PG_CONFIG"):
        if path := shutil.which(name):
            return Path(path).absolute()
        raise Unavailable(f'PG_CONFIG names "{name}", which is not a program')
    version = os.environ.get("CONDA_PG") or default_version
    return conda.pg_config(int(version)) if version else DEBIAN_PG_CONFIG


def ask_pg_config(pg_config: Path, setting: str) -> str:
    return subprocess.check_output([pg_config, f"--{setting}"], text=True).strip()


class Build:
    def __init__(self, pg_config: Path, *variables: str):
        self.pg_config = pg_config
        self.variables = [f"PG_CONFIG={pg_config}", *variables]
        self.version = ask_pg_config(pg_config, "version")
        # make does not notice a change of flags or of server, so each gets a folder of its own.
        identity = repr((self.version, self.variables, os.environ.get("OPTIMIZE"), os.environ.get("WERROR")))
        self.folder = BUILD / f"pg{self.version.split()[1]}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"

    def make(self, *arguments: str) -> None:
        with locked(self.folder):
            self.folder.mkdir(exist_ok=True)
            run_make(self.folder, "-f", CHECKOUT / "Makefile", *self.variables, *arguments)

    def program(self, name: str) -> Path:
        """One of the programs of test/programs.mk, brought up to date."""
        self.make(name)
        return self.folder / name
