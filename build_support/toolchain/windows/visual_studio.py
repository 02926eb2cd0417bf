"""Which Visual Studios and MSVC toolsets this machine has, and how to get more."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from build_support.base import process
from build_support.base.errors import Error, UsageError
from build_support.toolchain.windows import system

_YEARS = {"15": "2017", "16": "2019", "17": "2022", "18": "2026"}
_REQUIRED_PROGRAMS = ("cl.exe", "link.exe", "lib.exe", "ml64.exe")  # Bazel looks for all four.
# Build Tools need `-products *`, previews `-prerelease`, and one awaiting a reboot `-all`.
_QUERY = ["-all", "-prerelease", "-products", "*", "-format", "json", "-utf8"]


@dataclass(frozen=True)
class Studio:
    root: Path
    year: str | None = None  # Unknown for a folder that the installer has not registered.

    @property
    def vc(self) -> Path:
        return self.root / "VC"

    @property
    def vcvarsall(self) -> Path:
        return self.vc / "Auxiliary" / "Build" / "vcvarsall.bat"

    def toolsets(self) -> list["Toolset"]:
        """Its complete x64 toolsets, judged by their files and not by the installer's list."""
        names = (folder.name for folder in self.vc.glob("Tools/MSVC/*"))
        found = (Toolset(self, name) for name in names if re.fullmatch(r"\d+(\.\d+)+", name))
        return [toolset for toolset in found if toolset.is_complete()]

    def __str__(self) -> str:
        return " ".join(filter(None, ["Visual Studio", self.year, f"in {self.root}"]))


@dataclass(frozen=True)
class Toolset:
    studio: Studio
    version: str  # The folder's name, which vcvars and Bazel both take: "14.38.33130".

    @property
    def folder(self) -> Path:
        return self.studio.vc / "Tools" / "MSVC" / self.version

    @property
    def bin(self) -> Path:
        return self.folder / "bin" / "Hostx64" / "x64"

    def is_complete(self) -> bool:
        required = [self.studio.vcvarsall, *(self.bin / name for name in _REQUIRED_PROGRAMS)]
        return all(file.is_file() for file in required)

    def oldest_accepted(self, compiler: str) -> Version:
        """The oldest "Clang" or "CUDA" that its C++ library accepts, read from that library."""
        header = self.folder / "include" / "yvals_core.h"
        text = header.read_text("latin-1") if header.is_file() else ""
        match = re.search(rf"expected {compiler} (\d+\.\d+)", text)
        return Version(match[1] if match else "0")


def studios() -> list[Studio]:
    """Every Visual Studio that vswhere lists, and the one that this terminal points to."""
    listed = _ask_vswhere()
    vc = _variable("VCINSTALLDIR") or _variable("BAZEL_VC")
    if vc and all(studio.vc != Path(vc) for studio in listed):
        major = _variable("VISUALSTUDIOVERSION").partition(".")[0]
        listed.append(Studio(Path(vc).parent, _YEARS.get(major)))
    return listed


def studio_at(root: Path) -> Studio:
    return next((studio for studio in studios() if studio.root == root), Studio(root))


def is_chosen_by_terminal(toolset: Toolset) -> bool:
    """Whether this terminal has chosen it, as a developer prompt or with Bazel's variables."""
    vc = _variable("VCINSTALLDIR") or _variable("BAZEL_VC")
    version = _variable("VCTOOLSVERSION") or _variable("BAZEL_VC_FULL_VERSION")
    return bool(vc) and Path(vc) == toolset.studio.vc and version in ("", toolset.version)


def chosen_sdk() -> str:
    """The version of the Windows SDK that this terminal has chosen, if any."""
    version = _variable("BAZEL_WINSDK_FULL_VERSION") or _variable("WINDOWSSDKVERSION").rstrip("\\")
    return version if re.fullmatch(r"[\d.]+", version) else ""


def has_sdk() -> bool:
    key = r"SOFTWARE\WOW6432Node\Microsoft\Microsoft SDKs\Windows\v10.0"
    registered = system.registry_value(key, "InstallationFolder")
    usual = system.program_files(x86=True) / "Windows Kits" / "10"
    kits = Path(str(_variable("WINDOWSSDKDIR") or registered or usual))
    return any(kits.glob("Include/*/um/Windows.h"))


def toolset_of(cl: Path) -> Toolset:
    """The toolset that a cl.exe belongs to."""
    for root in cl.parents[7:8]:  # The folder above VC, if the path is deep enough to have one.
        for toolset in studio_at(root).toolsets():
            if toolset.bin / "cl.exe" == cl:
                return toolset
    raise UsageError(
        f"compiler-path is {cl}, which is not the x64 cl.exe of a complete Visual Studio.",
        r"Name ...\VC\Tools\MSVC\<version>\bin\Hostx64\x64\cl.exe, or use --msvc-version.",
    )


def setup_program() -> Path:
    return system.program_files(x86=True) / "Microsoft Visual Studio" / "Installer" / "setup.exe"


def modify_command(studio: Studio, options: str) -> str:
    """It begins with `cmd /c call`, because PowerShell would not run a path in quotes."""
    setup = setup_program()
    return f'cmd /c call "{setup}" modify --installPath "{studio.root}" {options} --passive'


def install_command(year: str, component: str) -> str:
    package = "BuildTools" if year == "2026" else f"{year}.BuildTools"
    options = f"--add Microsoft.VisualStudio.Workload.VCTools --add {component}"
    return (
        f"winget install --exact --id Microsoft.VisualStudio.{package} "
        f'--override "{options} --includeRecommended --passive --wait"'
    )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip('"')


def _ask_vswhere() -> list[Studio]:
    shipped = setup_program().with_name("vswhere.exe")
    vswhere = shipped if shipped.is_file() else shutil.which("vswhere")
    if not vswhere:
        return []
    fix = "Repair the Visual Studio Installer, or name cl.exe with --compiler-path."
    answer = process.check([vswhere, *_QUERY], failure=f"{vswhere} failed", fix=fix)
    try:
        return [
            Studio(
                Path(entry["installationPath"]),
                _YEARS.get(entry.get("installationVersion", "").partition(".")[0]),
            )
            for entry in json.loads(answer.lstrip("\ufeff").strip() or "[]", strict=False)
            if "installationPath" in entry
        ]
    except (ValueError, TypeError) as error:
        raise Error(f"{vswhere} gave no list of Visual Studios: {answer[:200]!r}", fix) from error
