"""The GPUs in this machine."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from build_support.base.errors import Error
from build_support.base.versions import numbers
from build_support.releases.machines import machines
from build_support.toolchain import probe

_WSL = "/usr/lib/wsl/lib"
DEVICE_TREE = Path("/proc/device-tree/compatible")


def jetson() -> str | None:
    """The name of its GPU, if this machine is a Jetson."""
    with suppress(OSError):
        for chip in re.findall(r"tegra\d+", DEVICE_TREE.read_text("ascii")):
            return machines().jetsons.get(chip)
    return None


def native_targets() -> tuple[str, ...]:
    """One target, such as `sm_86`, for each kind of GPU, oldest first."""
    if name := jetson():  # It may have no nvidia-smi, or one that cannot name the GPU's kind.
        return (name,)
    fix = "Name the GPUs instead, as in `--gpu-targets A100,H100`."
    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=_WSL)
    if not program:
        raise Error("`native` needs nvidia-smi, and NVIDIA's driver is not installed here.", fix)
    answer = probe.ask(Path(program), "--query-gpu=compute_cap", "--format=csv,noheader")
    found = re.findall(r"(?m)^\s*(\d+)\.(\d)\s*$", answer or "")
    if not found:
        raise Error("nvidia-smi reports no GPU, or the driver is too old to name its kind.", fix)
    return tuple(sorted({f"sm_{major}{minor}" for major, minor in found}, key=numbers))
