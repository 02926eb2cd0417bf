"""What a command costs. CPU time, unlike wall time, holds on a busy machine. POSIX only."""

import compileall
import json
import re
import subprocess
import sys
from typing import NamedTuple

from build_support.base.paths import PACKAGE

# As pip does for an installed package, and has done for the peers.
compileall.compile_dir(PACKAGE, quiet=1, rx=re.compile("canary"))

JAX_WHEELS = (sys.executable, "-m", "build_support")

# A child's peak memory starts at its parent's, so a bare interpreter starts the command.
_LAUNCHER = """
import json, os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, used = os.wait4(pid, 0)
wall = time.perf_counter() - start
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(json.dumps([os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, wall, peak]))
"""


class Cost(NamedTuple):
    cpu: float  # Seconds, user and system, of the command and the children that it waited for.
    wall: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s CPU, {self.wall:.2f} s wall, {self.peak_mb:.0f} MB"


def measure(*argv: object, expect: int = 0, **options) -> Cost:
    """Run a command once. `options` go to `subprocess.run`."""
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *map(str, argv)]
    done = subprocess.run(launcher, capture_output=True, text=True, **options)
    code, *figures = json.loads(done.stdout or "[null]")
    if code != expect:
        raise SystemExit(f"{' '.join(map(str, argv))} exited with {code}:\n{done.stderr}")
    return Cost(*figures)


def median(costs: list[Cost]) -> Cost:
    return sorted(costs)[len(costs) // 2]
