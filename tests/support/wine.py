"""Real Windows Python on Linux: conda-forge's win-64 build, under Wine, in a prefix of its own."""

import asyncio
import hashlib
import os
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
_PIP = [sys.executable, "-m", "pip", "-q"]
# Wine's own C and C++ runtimes crash jaxlib. Microsoft's lie beside python.exe.
_RUNTIMES = "ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def wheelhouse(*requirements):
    """Wheels for Windows, with all that they depend on."""

    def download(folder):
        # pip judges markers for this host, so what only Windows needs has to be named.
        wanted = [*requirements, "colorama", "tzdata"]
        subprocess.run([*_PIP, "download", *_FOR_WINDOWS, "-d", folder, *wanted], check=True)

    return tools.cached(f"windows-wheels-{_digest(requirements)}", download)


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
        source = ["--no-index", "-f", wheelhouse(*wanted)]
        target = ["--target", folder / "Lib" / "site-packages", "--upgrade"]
        command = [*_PIP, "install", "--no-compile", *_FOR_WINDOWS, *source, *target]
        subprocess.run([*command, *wanted, "colorama", "tzdata"], check=True)

    return tools.cached(f"windows-python-{_digest(wanted)}", make)


def _windows_10():
    import rattler

    name, version = rattler.PackageName("__win"), rattler.Version("10")
    return rattler.GenericVirtualPackage(name, version, rattler.BuildString("0"))


def _bcryptprimitives():
    """A DLL of Windows 10 that Wine 8 lacks, and that everything written in Rust imports.

    It has no code, only one export that is forwarded to the same function in advapi32.
    """
    strings = b"ProcessPrng\0advapi32.SystemFunction036\0"
    page = 0x1000  # Where its one section is loaded.
    functions, names, ordinals, name, forward = (page + at for at in (40, 44, 48, 50, 62))
    exports = struct.pack("<12x7I", name, 1, 1, 1, functions, names, ordinals)
    exports += struct.pack("<IIH", forward, name, 0) + strings
    headers = [
        struct.pack("<2s58xI", b"MZ", 64),
        struct.pack("<4sHH12xHH", b"PE", 0x8664, 1, 240, 0x2022),  # An x64 DLL.
        struct.pack("<H22xQII8xH6xII4xH", 0x20B, 0x180000000, page, 512, 6, 2 * page, 512, 3),
        struct.pack("<38xIII120x", 16, page, len(exports)),
        struct.pack("<8s4I12xI", b".edata", len(exports), page, 512, 512, 0x40000040),
    ]
    return b"".join(headers).ljust(512, b"\0") + exports.ljust(512, b"\0")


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
            **{name: os.environ[name] for name in ("PATH", "HOME", "CI") if name in os.environ},
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(self.prefix),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"mscoree,mshtml=;winedbg.exe=d;{_RUNTIMES}=n,b",
            "PIP_NO_INDEX": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }

    def run(self, *args, python=None, env=None, cwd=tools.ROOT, expect=0, timeout=900):
        """Run Windows Python and check its exit code. Returns all that it printed."""
        done = subprocess.run(
            ["wine", str(python or self.python), *map(str, args)],
            env={**self.env, **(env or {})},
            cwd=cwd,
            input=b"",  # Pipes all round: Python cannot start on Wine's handles for files.
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
        )
        output = done.stdout.decode(errors="replace").replace("\r\n", "\n")
        assert done.returncode == expect, f"exit {done.returncode}\n{output}"
        return output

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
        # Started first and kept up, or Wine's services would inherit a test's pipe and hold it.
        wine._quietly("wineserver", "-p")
        wine._quietly("wine", "wineboot", "--init")
        wine._quietly("wine", "winecfg", "-v", "win10")
        dll = wine.drive_c / "windows" / "system32" / "bcryptprimitives.dll"
        if not dll.exists():
            dll.write_bytes(_bcryptprimitives())
        yield wine
    finally:
        wine._quietly("wineserver", "-k", check=False)  # This prefix's server only.
        wine._quietly("wineserver", "-w", check=False)
        files.remove(prefix)
