"""`jax-wheels relabel` against `wheel unpack` and `wheel pack`, on JAX's Linux jaxlib 0.6.2."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import JAX_WHEELS, measure, median
from tests.support.tools import official_wheel

WHEEL = (sys.executable, "-m", "wheel")


def main() -> int:
    wheel = official_wheel("jaxlib==0.6.2")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = (*JAX_WHEELS, "relabel", wheel, "--label=cuda121", "--out")
        ours = median([measure(*command, folder / str(run)) for run in range(5)])
        unpack = measure(*WHEEL, "unpack", wheel, "-d", folder)
        pack = measure(*WHEEL, "pack", folder / "jaxlib-0.6.2", "-d", folder)
        audit = measure(*JAX_WHEELS, "verify", "--static", folder / "0")
    ratio = (unpack.cpu + pack.cpu) / ours.cpu
    print(f"{wheel.name}, {wheel.stat().st_size / 1e6:.0f} MB")
    print(f"jax-wheels relabel (median of 5)  {ours}")
    print(f"wheel unpack                      {unpack}")
    print(f"wheel pack                        {pack}")
    print(f"jax-wheels verify --static        {audit}")
    print(
        f"relabel: {ratio:.0f} times less CPU (goal: 50), {ours.peak_mb:.0f} MB (goal: under 100)"
    )
    return 0 if ratio >= 50 and ours.peak_mb < 100 else 1


if __name__ == "__main__":
    sys.exit(main())
