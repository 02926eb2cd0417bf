"""conda-forge's gcc and clang, amended so that what they link runs outside conda."""

import re
from dataclasses import dataclass
from pathlib import Path

from build_support.base import files
from build_support.config.settings import Settings
from build_support.plan.needs import Needs
from build_support.toolchain import conda, probe, store

# One of each serves nearly every CUDA and JAX, so that cells can share their object files.
_PREFERRED = {"gcc": 12, "clang": 18}
_OLDEST_CLANG = 14
_GLIBC = "2.17"  # manylinux2014's.


@dataclass(frozen=True)
class Package:
    kind: str
    major: int  # At most.
    machine: str

    @property
    def prefix(self) -> Path:
        return store.folder(f"{self.kind}-{self.major}")

    @property
    def driver(self) -> Path:
        return self.prefix / "bin" / _driver_name(self.kind, self.machine)


def _machine(needs: Needs) -> str:
    return needs.platform.partition("-")[2]


def _triple(machine: str) -> str:
    return f"{machine}-conda-linux-gnu"


def _driver_name(kind: str, machine: str) -> str:
    return f"{_triple(machine)}-gcc" if kind == "gcc" else "clang"


def choose(needs: Needs, newest_accepted: int | None) -> Package:
    kind = str(needs.compiler)
    return Package(kind, min(_PREFERRED[kind], newest_accepted or 999), _machine(needs))


def installed_drivers(needs: Needs) -> list[Path]:
    name = _driver_name(str(needs.compiler), _machine(needs))
    return probe.newest_first(store.folder("").glob(f"{needs.compiler}-*/bin/{name}"))


def binutils(driver: Path, needs: Needs) -> Path:
    """The folder with `ar`, `ld` and the rest under their plain names."""
    return driver.parent.parent / _triple(_machine(needs)) / "bin"


def install(package: Package, settings: Settings) -> None:
    subdir = "linux-64" if package.machine == "x86_64" else f"linux-{package.machine}"
    specs = [f"sysroot_{subdir} {_GLIBC}.*"]
    if package.kind == "gcc":
        specs.append(f"gxx_impl_{subdir} {package.major}.*")
    else:
        versions = f">={_OLDEST_CLANG},<{package.major + 1}"
        # clang borrows gcc's C++ library: the newest that every nvcc can parse.
        specs += [f"clangxx {versions}", f"gxx_impl_{subdir} 11.*"]
    conda.install(
        package.prefix,
        specs,
        settings.conda_mirror,
        instead=f"Or install {package.kind} {package.major} and name it with `compiler-path`.",
        finish=lambda draft: _detach(draft, package),
    )


def _detach(draft: Path, package: Package) -> None:
    # Its libstdc++ may be newer than the host's. Without these, `-lstdc++` takes the static one.
    for library in list(draft.rglob("libstdc++.so")):
        library.unlink()
    # It would write its own folder into every binary. Instead, keep that static copy private.
    for specs in draft.glob("lib/gcc/*/*/specs"):
        private = b"--exclude-libs libstdc++.a"
        text = re.sub(
            rb"-rpath " + re.escape(bytes(package.prefix / "lib")), private, specs.read_bytes()
        )
        files.write_atomically(specs, text)
    # Debian's pyconfig.h includes <x86_64-linux-gnu/python3.X/pyconfig.h>.
    multiarch = Path("usr", "include", f"{package.machine}-linux-gnu")
    (draft / _triple(package.machine) / "sysroot" / multiarch).symlink_to("/" / multiarch)
