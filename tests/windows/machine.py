"""Stand-ins for what Microsoft's installers leave on a machine, on any host."""

import io
import json
import os
import sys
import zipfile
from importlib import resources

# As the real one: it hides Build Tools, previews and unfinished installs unless it is asked for
# them, and writes the console's code page unless it is asked for UTF-8.
_VSWHERE = """
import json, pathlib, sys
arguments = sys.argv[1:]
known = {"-all", "-prerelease", "-products", "*", "-format", "json", "-utf8"}
if set(arguments) - known:
    sys.exit(87)
studios = json.loads(pathlib.Path(sys.argv[0]).with_name("studios.json").read_text("utf-8"))
shown = [
    studio for studio in studios
    if ("*" in arguments or not studio["productId"].endswith("BuildTools"))
    and ("-prerelease" in arguments or not studio["isPrerelease"])
    and ("-all" in arguments or studio["isComplete"])
]
text = json.dumps(shown, ensure_ascii=False)
sys.stdout.buffer.write(text.encode("utf-8" if "-utf8" in arguments else "cp437", "replace"))
"""

# As the real one: the newest toolset unless told otherwise, and no exit code for a fault.
_VCVARSALL = r"""@echo off
if not "%1"=="amd64" goto fault
for %%F in ("%~dp0..\..") do set "VCINSTALLDIR=%%~fF\"
set "VCToolsVersion={newest}"
set "WindowsSDKVersion=10.0.22621.0\"
:next
shift
if "%1"=="" goto load
if "%1"=="-vcvars_ver" goto toolset
set "WindowsSDKVersion=%1\"
goto next
:toolset
shift
set "VCToolsVersion=%1"
goto next
:load
set "VCToolsInstallDir=%VCINSTALLDIR%Tools\MSVC\%VCToolsVersion%\"
if not exist "%VCToolsInstallDir%bin" goto fault
echo [vcvarsall.bat] Environment initialized for: 'x64'
set "__VSCMD_PREINIT_PATH=%PATH%"
set "WindowsSdkDir=C:\Program Files (x86)\Windows Kits\10\"
set "INCLUDE=%VCToolsInstallDir%include;%WindowsSdkDir%include\%WindowsSDKVersion%ucrt"
set "LIB=%VCToolsInstallDir%lib\x64"
set "Path=%VCToolsInstallDir%bin\HostX64\x64;%PATH%"
exit /b 0
:fault
echo [ERROR:vcvarsall.bat] Invalid argument found
exit /b 0
"""
_MAJORS = {"2019": "16", "2022": "17", "2026": "18"}


def program(path, source):
    """An executable that runs Python source. On Windows a real .exe, made as pip makes them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if os.name == "nt":
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as zipped:
            zipped.writestr("__main__.py", source)
        launcher = resources.files("distlib").joinpath("t64.exe").read_bytes()
        path.write_bytes(launcher + f'#!"{sys.executable}" -S\n'.encode() + archive.getvalue())
    else:
        path.write_text(f"#!{sys.executable} -S\n{source}", "utf-8")
        path.chmod(0o755)
    return path


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="\r\n")
    return path


class Machine:
    def __init__(self, drive):
        self.drive = drive
        self.program_files = drive / "Program Files"
        self.program_files_x86 = drive / "Program Files (x86)"
        self.installer = self.program_files_x86 / "Microsoft Visual Studio" / "Installer"
        self._studios = []

    def studio(self, year, *toolsets, edition="Community", root=None, listed=True, **facts):
        root = root or self.program_files / "Microsoft Visual Studio" / year / edition
        vc = root / "VC"
        (vc / "Redist").mkdir(parents=True)
        if year != "2019":
            write(vc / "vcpkg" / "vcpkg.exe")
        write(vc / "Auxiliary/Build/vcvarsall.bat", _VCVARSALL.format(newest=max(toolsets or [""])))
        for version in toolsets:
            for name in ("cl.exe", "link.exe", "lib.exe", "ml64.exe", "1033/clui.dll"):
                write(vc / "Tools" / "MSVC" / version / "bin/Hostx64/x64" / name, version)
        if listed:
            entry = {
                "installationPath": str(root),
                "installationVersion": f"{_MAJORS[year]}.8.34330.188",
                "productId": f"Microsoft.VisualStudio.Product.{edition}",
                "isPrerelease": False,
                "isComplete": True,
            }
            self._studios.append(entry | facts)
            program(self.installer / "vswhere.exe", _VSWHERE)
            write(self.installer / "studios.json", json.dumps(self._studios))
        return root

    def sdk(self):
        write(self.program_files_x86 / "Windows Kits/10/Include/10.0.22621.0/um/Windows.h")

    def llvm(self, version, root=None):
        root = root or self.program_files / "LLVM"
        for name in ("clang.exe", "clang-cl.exe", "lld-link.exe", "llvm-lib.exe"):
            program(root / "bin" / name, f"print('clang version {version}')")
        return root

    def msys2(self, root=None, programs=("bash", "patch", "realpath")):
        root = root or self.drive / "msys64"
        for name in programs:
            write(root / "usr" / "bin" / f"{name}.exe")
        return root
