"""A private copy of a PostgreSQL installation, so that testing changes nothing in the original."""

import os
import shutil
from pathlib import Path

from harness.build import Build, ask_pg_config
from harness.environment import make_server_folder

# The original's folders may be shared with other software, and may hold another build of jsonlake.
PROGRAMS = ("postgres", "initdb", "psql", "pgbench", "vacuumdb", "pg_*")
FOLDERS = ("pkglibdir", "sharedir")
LEFT_OUT = shutil.ignore_patterns("jsonlake*", "bitcode", "doc", "man", "terminfo", "*.a")


class Installation:
    """PostgreSQL finds its files relative to its programs, so the copy keeps the original's layout."""

    def __init__(self, pg_config: Path, scratch: Path):
        self.root = make_server_folder(scratch, "installation-")
        self._pg_config = pg_config
        self.bindir = self._relocated("bindir")
        self.pgxs = self._relocated("pgxs").parents[2]

        self.bindir.mkdir(parents=True)
        for pattern in PROGRAMS:
            for program in self._original("bindir").glob(pattern):
                shutil.copy(program, self.bindir)
        for folder in FOLDERS:
            shutil.copytree(
                self._original(folder), self._relocated(folder), symlinks=True, ignore=LEFT_OUT, dirs_exist_ok=True
            )
        if not self._is_relocated():
            self._rewrite_compiled_paths()
        if not self._is_relocated():
            raise RuntimeError(f"a copy of the installation of {pg_config} still uses the original's files")

    @classmethod
    def with_jsonlake(cls, build: Build, scratch: Path) -> "Installation":
        installation = cls(build.pg_config, scratch)
        build.make("install", f"DESTDIR={installation.root}")
        return installation

    @property
    def has_jsonlake(self) -> bool:
        return (self._relocated("sharedir") / "extension" / "jsonlake.control").exists()

    def _is_relocated(self) -> bool:
        return Path(ask_pg_config(self.bindir / "pg_config", "pkglibdir")).is_relative_to(self.root.resolve())

    def _rewrite_compiled_paths(self) -> None:
        """conda patches its prefix into programs, which defeats the relative lookup but leaves room to patch again."""
        paths = {os.fsencode(self._original(name)): os.fsencode(self._relocated(name).resolve()) for name in FOLDERS}
        for program in self.bindir.iterdir():
            content = program.read_bytes()
            for old, new in paths.items():
                content = content.replace(old.ljust(len(new) + 1, b"\0"), new + b"\0")
            program.write_bytes(content)

    def _original(self, setting: str) -> Path:
        return Path(ask_pg_config(self._pg_config, setting))

    def _relocated(self, setting: str) -> Path:
        return self.root / self._original(setting).relative_to("/")
