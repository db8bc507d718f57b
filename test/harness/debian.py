"""Debian packages that only a few tests need, installed on first use."""

import shutil
import subprocess

from harness.environment import CHECKOUT, Unavailable, cache_folder, locked


def install(*packages: str) -> None:
    if not shutil.which("dpkg-query"):
        raise Unavailable(f"this is not Debian, where {', '.join(packages)} come from")
    with locked(cache_folder() / "apt"):
        subprocess.run([CHECKOUT / "test" / "install-packages", *packages], check=True)
