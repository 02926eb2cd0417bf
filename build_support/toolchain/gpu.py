"""The GPUs in this machine."""

import re
import shutil
from pathlib import Path

from build_support.base.errors import Error
from build_support.base.versions import numbers
from build_support.toolchain import probe

_WSL = "/usr/lib/wsl/lib"


def native_targets() -> tuple[str, ...]:
    """One target, such as `sm_86`, for each kind of GPU, oldest first."""
    fix = "Name the GPUs instead, as in `--gpu-targets sm_80,sm_90`."
    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=_WSL)
    if not program:
        raise Error("`native` needs nvidia-smi, and NVIDIA's driver is not installed here.", fix)
    answer = probe.ask(Path(program), "--query-gpu=compute_cap", "--format=csv,noheader")
    found = re.findall(r"(?m)^\s*(\d+)\.(\d)\s*$", answer or "")
    if not found:
        raise Error("nvidia-smi reports no GPU, or the driver is too old to name its kind.", fix)
    return tuple(sorted({f"sm_{major}{minor}" for major, minor in found}, key=numbers))
