"""Runs innersay as it is now, or as it was at an earlier commit, with the same Python and libraries."""

import compileall
import os
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Version:
    """A copy of the project, with the name under which it is reported."""

    name: str
    root: Path

    @property
    def environment(self):
        """The variables under which a process imports this copy, whichever is installed."""
        return os.environ | {"PYTHONPATH": str(self.root / "src")}

    @property
    def command(self):
        """The arguments that start its command line."""
        project = tomllib.loads((self.root / "pyproject.toml").read_text())["project"]
        module, function = project["scripts"]["innersay"].split(":")
        return [sys.executable, "-c", f"import sys, {module} as cli; sys.exit(cli.{function}())"]


@contextmanager
def baseline_and_present(commit):
    """Yields both versions. The baseline is unpacked into a folder that lasts as long as the context."""
    archive = subprocess.run(["git", "archive", commit, "src", "pyproject.toml"], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        sys.exit(f"git cannot unpack {commit}: {archive.stderr.decode().strip()}. Name a commit with --baseline.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        versions = Version("baseline", Path(folder)), Version("present", REPOSITORY)
        for version in versions:  # so that neither is timed compiling
            compileall.compile_dir(version.root / "src", quiet=1)
        yield versions
