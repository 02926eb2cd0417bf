"""Which finder answers for which of a build's needs."""

import functools
from collections.abc import Callable
from types import ModuleType

from build_support.base.platforms import WINDOWS
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain import bazel, compiler, cuda, cudnn, network, python
from build_support.toolchain.tool import Tool
from build_support.toolchain.windows import compiler as windows_compiler
from build_support.toolchain.windows import msys2

Tools = dict[str, Tool]


def finders(needs: Needs, settings: Settings) -> dict[str, Callable[[], Tool]]:
    """By the tool's name, the smallest download first."""
    modules = {
        "python": python,
        "certificates": network,
        "compiler": _compilers(needs) if needs.compiler else None,
        # PATH has this order, and MSYS2's link.exe must not hide MSVC's.
        "msys2": msys2 if needs.platform == WINDOWS else None,
        "bazel": bazel,
        "cuda": cuda if needs.local_cuda else None,
        "cudnn": cudnn if needs.cudnn else None,
    }
    return {
        name: functools.partial(module.find, needs, settings)
        for name, module in modules.items()
        if module
    }


def versions(tools: Tools) -> dict[str, str]:
    """Of the tools that shape a wheel."""
    shaping = ("bazel", "compiler", "cuda", "cudnn")
    return {name: tool.version for name, tool in tools.items() if name in shaping}


def installed_compilers(needs: Needs, settings: Settings) -> set[str]:
    return set(_compilers(needs).installed_versions(needs, settings))


def _compilers(needs: Needs) -> ModuleType:
    return windows_compiler if needs.platform == WINDOWS else compiler
