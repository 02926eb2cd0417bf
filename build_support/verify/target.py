"""An environment under test. Each question gets a process of its own, since any may crash."""

import functools
import json
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from build_support.base import process
from build_support.base.errors import Error
from build_support.releases.packages import Project, project_of
from build_support.wheels.binaries import Binary, is_library, read_binary

_SECONDS = 600  # A driver can take minutes to compile PTX for a GPU that is newer than the wheel.
_ILLEGAL_INSTRUCTION = (-signal.SIGILL, 0xC000001D)


class ProbeError(Error):
    """The code under test failed."""


class InstalledProject(msgspec.Struct, frozen=True):
    version: str
    files: list[str]
    package: str | None  # As its build record names it.
    plugins: list[str]  # The modules that its entry points offer to JAX.

    @property
    def libraries(self) -> list[Path]:
        return [Path(file) for file in self.files if is_library(file)]


@dataclass
class Environment:
    python: Path
    env: Mapping[str, str]
    scratch: Path  # Its working folder: in the user's, a `jax/` could hide the installed one.

    def run(self, *arguments: str | Path, stdin: bytes = b"") -> process.Output:
        command = [self.python, "-B", *arguments]
        return process.capture(
            command, env=self.env, cwd=self.scratch, timeout=_SECONDS, stdin=stdin
        )

    def ask(self, function: str, *arguments: str | Path) -> Any:
        """Call a function of `probe.py` in the environment."""
        script = Path(__file__).with_name("probe.py").read_bytes()
        output = self.run("-", function, *arguments, stdin=script)
        if not output.code:
            for line in reversed(output.stdout.splitlines()):
                with suppress(ValueError):
                    return json.loads(line)
        raise ProbeError(last_words(output))

    @functools.cached_property
    def packages(self) -> dict[str, InstalledProject]:
        return msgspec.convert(self.ask("survey"), dict[str, InstalledProject])

    @property
    def projects(self) -> dict[Project, InstalledProject]:
        named = ((project_of(name, found.package), found) for name, found in self.packages.items())
        return {project: found for project, found in named if project}

    @functools.cached_property
    def binaries(self) -> dict[Path, Binary]:
        found = {}
        for package in self.projects.values():
            for path in package.libraries:
                with suppress(OSError, ValueError):  # Loading it will say what is wrong.
                    found[path] = read_binary(path)
        return found


def last_words(output: process.Output) -> str:
    """Why a Python stopped: the exception if there was one, else the end of what it printed."""
    lines = [line for line in output.stderr.splitlines() if line.strip()]
    if output.code in _ILLEGAL_INSTRUCTION:
        return "it crashed on an instruction that this CPU lacks"
    if output.code not in (0, 1):
        code = f"{output.code:#x}" if output.code > 255 else output.code
        return "\n".join([f"it crashed with exit code {code}", *lines[-5:]])
    start = max((n for n, line in enumerate(lines) if line.startswith("Traceback")), default=-1)
    message = [line for line in lines[start + 1 :] if not line.startswith(" ")]
    return "\n".join(message[:8]) or "it stopped without a word"
