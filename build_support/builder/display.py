"""Three ways to show a running build: plain lines, GitHub's folded groups, a live status."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from build_support.base import console
from build_support.base.secrets import redact
from build_support.base.text import human_duration

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

_PROGRESS = re.compile(r"\[([\d,]+) / ([\d,]+)\]")


class Plain:
    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        console.say(f"==> {name}")
        yield

    def line(self, text: str) -> None:
        console.say(text)

    def warn(self, text: str) -> None:
        rule = "!" * 79
        console.say(f"{rule}\nwarning: {text}\n{rule}")


class GitHubActions(Plain):
    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        self._command("group", name)
        try:
            yield
        finally:
            self._command("endgroup", "")

    def line(self, text: str) -> None:
        # The runner would take these marks in a compiler's output for commands.
        console.say(re.sub(r"(^|[\r\n])(\s*):(?=:)", r"\1\2: ", text).replace("##[", "## ["))

    def warn(self, text: str) -> None:
        self._command("warning", text)

    def _command(self, name: str, text: str) -> None:
        data = redact(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
        console.say(f"::{name}::{data}")


class Terminal(Plain):
    """The status appears with a phase's first line: until then, downloads draw their own bars."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._live: Live | None = None
        self._phase = ""
        self._progress = ""
        self._started = 0.0

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        with super().phase(name):
            self._phase, self._progress, self._started = name, "", time.monotonic()
            try:
                yield
            finally:
                with self._lock:
                    if self._live:
                        self._live.stop()
                    self._live, self._phase = None, ""

    def line(self, text: str) -> None:
        with self._lock:
            if progress := _PROGRESS.match(text):
                self._progress = f"{progress[1]} of {progress[2]} actions"
            if self._phase and not self._live:
                self._live = self._start()
            console.say(text)

    def _start(self) -> "Live":
        from rich.live import Live

        terminal = console.terminal()
        terminal.soft_wrap = True  # A compiler's command must stay one line, to be copied.
        # While it runs, it moves whatever is written to standard error above the status.
        live = Live(
            console=terminal, get_renderable=self._status, transient=True, redirect_stdout=False
        )
        live.start(refresh=True)
        return live

    def _status(self) -> "Text":
        from rich.text import Text

        parts = (self._phase, self._progress, human_duration(time.monotonic() - self._started))
        status = redact(" | ".join(filter(None, parts)))
        return Text(status, style="bold", no_wrap=True, overflow="ellipsis")


def choose_display() -> Plain:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHubActions()
    return Terminal() if console.interactive() else Plain()
