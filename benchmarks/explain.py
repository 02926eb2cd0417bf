"""`explain` on a log of 1 GB, beside grep: `python -m benchmarks.explain [MEGABYTES]`. POSIX."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import JAX_WHEELS, measure

OPTIONS = " ".join(f"-iquote external/library_{number}" for number in range(40))
ERROR = "gcc: fatal error: Killed signal terminated program cc1plus"


def chatter(number: int) -> str:
    """A compile action with a warning, amid progress. One file in five is named error.cc."""
    source = f"xla/service/{'error' if number % 5 == 0 else 'pass'}_{number}.cc"
    return (
        f"[{number:,} / 12,000] Compiling {source}; 3s local ... (16 actions running)\n" * 8
        + f"SUBCOMMAND: # //xla:pass\n  gcc {OPTIONS} -c {source} -o bazel-out/k8-opt/bin/a.o\n"
        + f"\x1b[32mINFO: \x1b[0mFrom Compiling {source}:\n"
        + f"{source}:12:7: warning: comparison of integers of different signs [-Wsign-compare]\n"
        + "   12 |   for (int i = 0; i < operands.size(); ++i) {\n      |       ^\n"
    )


def main() -> None:
    size = int(sys.argv[1] if len(sys.argv) > 1 else 1000) * 10**6
    block = "".join(map(chatter, range(500)))
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "build.log")
        with log.open("w") as stream:
            stream.writelines(block for _ in range(size // len(block) + 1))
            stream.write(f"ERROR: /w/BUILD:1:1: Compiling a.cc failed: (Exit 1)\n{ERROR}\n")
        ours = measure(*JAX_WHEELS, "explain", log)
        # Through a pipe, since grep stops at the first match when its output is thrown away.
        grep = measure("sh", "-c", 'grep -ciE "error|fatal|failed" "$0" | cat', log)
        if ERROR not in subprocess.check_output([*JAX_WHEELS, "explain", log], text=True):
            sys.exit("explain missed the error")
    print(f"A log of {size / 1e6:.0f} MB, with the error at its end")
    print(f"explain    {ours}")
    print(f"grep -ciE  {grep}")
    print(f"explain takes {ours.cpu / grep.cpu:.1f} times grep's CPU time")


if __name__ == "__main__":
    main()
