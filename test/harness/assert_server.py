"""PostgreSQL with assertions, built from Debian's source package on first use."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from harness.environment import Unavailable, cache_folder, locked, run_make

PACKAGE = "postgresql-15"
CONFIGURE_OPTIONS = ("--enable-cassert", "--without-readline", "CFLAGS=-Og -g1")


def download_source(folder: Path) -> Path:
    """The upstream archive, from the mirrors that the system uses. apt keeps its lists in `folder` meanwhile."""
    debian_targets = ("Origin: Debian", "Identifier: Packages")
    sources = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main", *debian_targets], text=True
    )
    if not sources:
        raise Unavailable(f'apt knows no Debian mirror to fetch {PACKAGE} from: run "apt-get update"')
    (folder / "sources.list").write_text("".join(sorted(set(sources.splitlines(keepends=True)))))
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "empty").mkdir()

    private = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "empty",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={path}" for name, path in private.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", PACKAGE], cwd=folder, check=True)
    return next(folder.glob("*.orig.tar.bz2"))


def pg_config() -> Path:
    prefix = cache_folder() / f"{PACKAGE}-assert"
    finished = prefix / ".finished"
    with locked(prefix):
        if not finished.exists():
            print(f"Building {PACKAGE} with assertions into {prefix}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache_folder()) as name:
                folder = Path(name)
                folder.chmod(0o755)
                with tarfile.open(download_source(folder)) as archive:
                    archive.extractall(folder / "source")
                (source,) = (folder / "source").iterdir()
                configure = ["./configure", "--quiet", f"--prefix={prefix}", *CONFIGURE_OPTIONS]
                subprocess.run(configure, cwd=source, check=True)
                run_make(source, "install")
                run_make(source / "contrib" / "amcheck", "install")
            finished.touch()
    return prefix / "bin" / "pg_config"
