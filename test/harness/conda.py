"""Programs that Debian 12 lacks, installed from conda-forge on first use."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness.environment import Unavailable, cache_folder, locked


def program(name: str, package: str) -> Path:
    """The path of a program, in an environment that holds only its package."""
    prefix = cache_folder() / "conda" / package.replace("=", "-")
    finished = prefix / ".finished"
    with locked(prefix):
        if not finished.exists():
            if not shutil.which("micromamba"):
                raise Unavailable(f"micromamba is not installed, and {package} comes from conda-forge")
            print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
            subprocess.run(
                [*create, "--root-prefix", cache_folder() / "micromamba", "--prefix", prefix, package], check=True
            )
            finished.touch()
    return prefix / "bin" / name


def pg_config(major_version: int) -> Path:
    return program("pg_config", f"postgresql={major_version}")
