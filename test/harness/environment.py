"""Where things are, and who the servers run as."""

import contextlib
import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
CORES = len(os.sched_getaffinity(0))

# PostgreSQL refuses to run as root.
IS_ROOT = os.geteuid() == 0
SERVER_ACCOUNT = pwd.getpwnam("nobody") if IS_ROOT else None


class Unavailable(Exception):
    """An optional program is missing. Tests that need it are skipped."""


def prepare_process() -> None:
    """Keep the caller's settings from reaching the throwaway servers, and make a kill run the clean-up."""
    for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
        del os.environ[name]
    # The servers' account reads what we write. Privacy comes from the mode of the scratch folder.
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def run_main(main: Callable[[], int]) -> NoReturn:
    """Run a command, and report the failures that are not our own bugs without a traceback."""
    prepare_process()
    sys.stdout.reconfigure(line_buffering=True)
    try:
        sys.exit(main())
    except (Unavailable, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("interrupted")


def cache_folder() -> Path:
    """Downloads and generated data that all checkouts share. Servers read it, so root's is not in its home."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("JSONLAKE_CACHE") or (Path("/var/cache") if IS_ROOT else user_cache) / "jsonlake")
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process is making `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run_make(folder: Path, *arguments: str | Path) -> None:
    jobs = os.environ.get("JOBS") or CORES
    # This is not a recursive make: the outer one's options and job server do not apply.
    variables = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MAKELEVEL")}
    subprocess.run(["make", "--silent", f"--jobs={jobs}", *arguments], cwd=folder, env=variables, check=True)


def make_server_folder(parent: Path | None = None, prefix: str = "jsonlake-") -> Path:
    """A new folder that only the servers' account can enter."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    if SERVER_ACCOUNT:
        os.chown(folder, SERVER_ACCOUNT.pw_uid, SERVER_ACCOUNT.pw_gid)
    return folder


@contextlib.contextmanager
def server_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = make_server_folder(parent)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def as_server_account(home: Path, variables: dict[str, str] | None = None) -> dict[str, Any]:
    """Arguments for `subprocess`. The bare environment keeps the caller's proxies and cloud keys from servers."""
    inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    arguments: dict[str, Any] = {"cwd": home, "env": {**inherited, "HOME": str(home), **(variables or {})}}
    if SERVER_ACCOUNT:
        arguments.update(user=SERVER_ACCOUNT.pw_uid, group=SERVER_ACCOUNT.pw_gid, extra_groups=[])
    return arguments
