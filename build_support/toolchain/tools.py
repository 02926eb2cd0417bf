"""The tools of one build. Each is looked for once, and only when it is first asked for."""

from functools import cached_property

from build_support.base.errors import Error
from build_support.base.platforms import WINDOWS
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain import bazel, compiler, cuda, cudnn, network, python
from build_support.toolchain.tool import Tool
from build_support.toolchain.windows import compiler as windows_compiler
from build_support.toolchain.windows import msys2

# The smallest download first. PATH has this order too, and MSYS2's link.exe must not hide MSVC's.
NAMES = ("python", "certificates", "compiler", "msys2", "bazel", "cuda", "cudnn")
SHAPING = ("bazel", "compiler", "cuda", "cudnn")  # Another version of these gives another wheel.


class Toolchain:
    """A tool is None where the build needs none. One that only the user can supply raises."""

    def __init__(self, needs: Needs, settings: Settings) -> None:
        self.needs = needs
        self._settings = settings
        self._compilers = windows_compiler if needs.platform == WINDOWS else compiler

    @cached_property
    def python(self) -> Tool:
        return python.find(self.needs, self._settings)

    @cached_property
    def certificates(self) -> Tool:
        return network.find(self.needs, self._settings)

    @cached_property
    def compiler(self) -> Tool | None:
        return self._compilers.find(self.needs, self._settings) if self.needs.compiler else None

    @cached_property
    def msys2(self) -> Tool | None:
        return msys2.find(self.needs, self._settings) if self.needs.platform == WINDOWS else None

    @cached_property
    def bazel(self) -> Tool:
        return bazel.find(self.needs, self._settings)

    @cached_property
    def cuda(self) -> Tool | None:
        return cuda.find(self.needs, self._settings) if self.needs.local_cuda else None

    @cached_property
    def cudnn(self) -> Tool | None:
        toolkit = self.usable("cuda")
        root = toolkit.path if toolkit else None
        return cudnn.find(self.needs, self._settings, root) if self.needs.cudnn else None

    def named(self, name: str) -> Tool | None:
        found: Tool | None = getattr(self, name)
        return found

    def usable(self, name: str) -> Tool | None:
        """None instead of an error, for callers that leave the complaint to `doctor`."""
        try:
            return self.named(name)
        except Error:
            return None

    def install(self, names: tuple[str, ...] = NAMES) -> dict[str, Tool]:
        """Install those that are missing, and return all that the build needs."""
        ready = {name: tool.ready() for name in names if (tool := self.named(name))}
        vars(self).update(ready)  # An installed tool knows its exact version.
        return ready

    def versions(self) -> dict[str, str]:
        return {name: tool.version for name in SHAPING if (tool := self.named(name))}

    def installed_compilers(self) -> set[str]:
        return set(self._compilers.installed_versions(self.needs, self._settings))
