"""Runs every linter, even after one has failed, so that one run shows all there is to fix."""

import os
import subprocess
import sys
from pathlib import Path

from harness import conda
from harness.build import Build, chosen_pg_config
from harness.environment import CHECKOUT, run_main

RUFF_PACKAGE = "ruff=0.16"


def files(*patterns: str) -> list[str]:
    """Files that are committed, or that could be."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, cwd=CHECKOUT, text=True).split("\0")
    return [name for name in names if (CHECKOUT / name).is_file()]


def shell_scripts() -> list[str]:
    return [name for name in files() if (CHECKOUT / name).read_bytes().startswith((b"#!/bin/sh", b"#!/bin/bash"))]


def passes(command: list[str | Path], names: list[str]) -> bool:
    return not names or subprocess.run([*command, *names], cwd=CHECKOUT).returncode == 0


def compiles_and_is_tidy() -> bool:
    os.environ["WERROR"] = "-Werror"
    try:
        Build(chosen_pg_config()).make("--keep-going", "--output-sync", "all", "tidy")
    except subprocess.CalledProcessError:
        return False
    return True


def main() -> int:
    ruff = conda.program("ruff", RUFF_PACKAGE)
    results = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"], files("*.cpp", "*.hpp")),
        "shellcheck": passes(["shellcheck"], shell_scripts()),
        "ruff check": passes([ruff, "check", "--quiet"], files("*.py")),
        "ruff format": passes([ruff, "format", "--quiet", "--diff"], files("*.py")),
        "mypy": passes([sys.executable, "-m", "mypy"], files("*.py", ":!test/")),
        "-Werror and clang-tidy": compiles_and_is_tidy(),
    }
    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    run_main(main)
