"""What a build asks of the machine."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from build_support.base.errors import UsageError
from build_support.base.platforms import Platform, host_platform
from build_support.config.profile import Provider

Compiler = Literal["gcc", "clang", "msvc"]


@dataclass(frozen=True, kw_only=True)
class Needs:
    platform: Platform
    python: str  # "3.11" or "3.14t"
    python_headers: bool  # The wheels are compiled against this interpreter, not a hermetic one.
    bazel: str  # The source's .bazelversion.
    provider: Provider
    compiler: Compiler | None  # None: Bazel downloads its own. On Windows "clang" is clang-cl.
    cuda: str | None = None  # "12.1". The compiler must be one that this nvcc accepts.
    local_cuda: bool = False  # We supply the toolkit; otherwise Bazel downloads it.
    cudnn: str | None = None  # "9" or "8.9". With local_cuda: cuDNN, cuBLAS and the rest, too.
    oldest_clang: int = 0
    glibc: int | None = None  # The wheels must run with glibc 2.N.
    merged_cuda: bool = False  # The toolkit must be laid out as NVIDIA's archives are.

    @property
    def is_for_this_host(self) -> bool:
        with suppress(UsageError):  # We build nothing on this kind of host.
            return self.platform == host_platform()
        return False

    @property
    def whole_cuda(self) -> bool:
        """The source needs cuBLAS and the rest, and not only nvcc."""
        return bool(self.cudnn) or self.merged_cuda
