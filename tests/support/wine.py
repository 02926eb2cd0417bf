"""Real Windows Python on Linux: conda-forge's win-64 build, under Wine, in a prefix of its own."""

import asyncio
import hashlib
import os
import shutil
import struct
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from build_support.base import files
from tests.support import tools

PYTHON = "3.11"
_FOR_WINDOWS = ["--platform=win_amd64", f"--python-version={PYTHON}", "--only-binary=:all:"]
_WINDOWS_ONLY = ("colorama", "tzdata")  # pip judges markers for this host, and would miss them.
_PIP = [sys.executable, "-m", "pip", "-q"]
# Wine's own C and C++ runtimes crash jaxlib. Microsoft's lie beside python.exe.
_RUNTIMES = "ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1"
_NOT_THE_PROJECT = {"jax", "xla", "dist", "site", "venv", "__pycache__"}


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def wheelhouse(*requirements):
    """Wheels for Windows, with all that they depend on."""

    def download(folder):
        wanted = [*requirements, *_WINDOWS_ONLY]
        subprocess.run([*_PIP, "download", *_FOR_WINDOWS, "-d", folder, *wanted], check=True)

    return tools.cached(f"windows-wheels-{_digest(requirements)}", download)


def installed(*requirements):
    """A folder for PYTHONPATH. This host's pip fills it many times faster than Wine's."""
    name = f"windows-packages-{_digest(requirements)}"
    return tools.cached(name, lambda folder: _install(requirements, folder))


def _install(requirements, folder):
    source = ["--no-index", "-f", wheelhouse(*requirements), *requirements, *_WINDOWS_ONLY]
    command = [*_PIP, "install", "--no-compile", "--upgrade", *_FOR_WINDOWS, "--target", folder]
    subprocess.run([*command, *source], check=True)


def _digest(words):
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:8]


def _python():
    """A folder with python.exe, the project's dependencies and those of its unit tests."""
    project = tomllib.loads((tools.ROOT / "pyproject.toml").read_text("utf-8"))
    wanted = [*project["project"]["dependencies"], *project["dependency-groups"]["test"], "pip"]

    async def install(folder):
        import rattler

        records = await rattler.solve(
            ["conda-forge"], [f"python={PYTHON}"], platforms=["win-64", "noarch"],
            virtual_packages=[_windows_10()],
        )  # fmt: skip
        await rattler.install(
            records, folder, platform=rattler.Subdir("win-64"), show_progress=False
        )

    def make(folder):
        asyncio.run(install(folder))
        _install(wanted, folder / "Lib" / "site-packages")

    return tools.cached(f"windows-python-{_digest(wanted)}", make)


def _windows_10():
    import rattler

    name, version = rattler.PackageName("__win"), rattler.Version("10")
    return rattler.GenericVirtualPackage(name, version, rattler.BuildString("0"))


def dll(export, forwarded_to, section=".edata", data=b""):
    """A real x64 DLL without code. Its one section holds `data`, then one forwarded export."""
    page = 0x1000  # Where the section is loaded.
    table = page + len(data)
    functions, names, ordinals, name = (table + at for at in (40, 44, 48, 50))
    exports = struct.pack("<12x7I", name, 1, 1, 1, functions, names, ordinals)
    exports += struct.pack("<IIH", name + len(export) + 1, name, 0)
    exports += f"{export}\0{forwarded_to}\0".encode()
    headers = [
        struct.pack("<2s58xI", b"MZ", 64),
        struct.pack("<4sHH12xHH", b"PE", 0x8664, 1, 240, 0x2022),
        struct.pack("<H22xQII8xH6xII4xH", 0x20B, 0x180000000, page, 512, 6, 2 * page, 512, 3),
        struct.pack("<38xIII120x", 16, table, len(exports)),
        struct.pack("<8s4I12xI", section.encode(), page, page, page, 512, 0x40000040),
    ]
    return b"".join(headers).ljust(512, b"\0") + (data + exports).ljust(page, b"\0")


@dataclass(frozen=True)
class Wine:
    prefix: Path
    python: Path

    @property
    def drive_c(self):
        return self.prefix / "drive_c"

    @property
    def env(self):
        """Linux variables show through to Windows programs, so they get next to none."""
        return {
            **{name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(self.prefix),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"mscoree,mshtml=;winedbg.exe=d;{_RUNTIMES}=n,b",
            "PIP_NO_INDEX": "1",
            "PIP_COMPILE": "0",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }

    def run(self, *args, env=None, cwd=None, expect=0, timeout=900):
        """Run Windows Python and check its exit code. Returns all that it printed."""
        done = subprocess.run(
            ["wine", str(self.python), *map(str, args)],
            env={**self.env, **(env or {})},
            cwd=cwd or self.drive_c,
            input=b"",  # Pipes all round: Python cannot start on Wine's handles for files.
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
        )
        output = done.stdout.decode(errors="replace").replace("\r\n", "\n")
        assert done.returncode == expect, f"exit {done.returncode}\n{output}"
        return output

    def checkout(self, name):
        """A copy of the project on drive C. In the original, Windows would leave its own .pyc."""
        folder = self.drive_c / name
        for source in tools.ROOT.iterdir():
            hidden = source.name.startswith(".") and source.name not in (".ci", ".github")
            if source.is_file():
                files.copy_atomically(source, folder / source.name)
            elif not hidden and source.name not in _NOT_THE_PROJECT:
                compiled = shutil.ignore_patterns("__pycache__")
                shutil.copytree(source, folder / source.name, ignore=compiled)
        return folder

    def stop(self):
        for option in ("--kill", "--wait"):  # This prefix's server only.
            self._quietly("wineserver", option, check=False)

    def _quietly(self, *argv, check=True):
        nothing = subprocess.DEVNULL
        options = {"stdin": nothing, "stdout": nothing, "stderr": nothing, "timeout": 600}
        subprocess.run(argv, env=self.env, check=check, **options)


@contextmanager
def started(prefix):
    """A fresh Windows 10 in the folder `prefix`, stopped and deleted afterwards."""
    tools.require("wine")
    wine = Wine(prefix, _python() / "python.exe")
    prefix.mkdir(parents=True, exist_ok=True)
    try:
        wine._quietly("wine", "wineboot", "--init")
        wine._quietly("wine", "winecfg", "-v", "win10")
        # Z: is this host's root folder. As a fixed drive it could get a build's output root.
        drives = r"HKLM\Software\Wine\Drives"
        wine._quietly("wine", "reg", "add", drives, "/v", "z:", "/d", "network", "/f")
        wine.stop()
        # Started first and kept up, or Wine's services would inherit a test's pipe and hold it.
        wine._quietly("wineserver", "-p")
        wine._quietly("wine", "wineboot")
        # Everything written in Rust imports this DLL of Windows 10, which Wine 8 lacks.
        primitives = wine.drive_c / "windows" / "system32" / "bcryptprimitives.dll"
        if not primitives.exists():
            primitives.write_bytes(dll("ProcessPrng", "advapi32.SystemFunction036"))
        yield wine
    finally:
        wine.stop()
        files.remove(prefix)
