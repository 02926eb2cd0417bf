"""conda-forge's gcc and clang, amended so that what they link runs outside conda."""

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
    # gcc would write its own folder into every binary. Instead, keep that static copy private.
    rpath = b"-rpath " + bytes(package.prefix / "lib")
    for specs in draft.glob("lib/gcc/*/*/specs"):
        amended = specs.read_bytes().replace(rpath, b"--exclude-libs libstdc++.a")
        files.write_atomically(specs, amended)
    # clang's settings name that folder without quotes.
    for config in draft.glob("bin/*.cfg"):
        amended = config.read_bytes().replace(bytes(package.prefix), b"<CFGDIR>/..")
        files.write_atomically(config, amended)
    target = draft / _triple(package.machine)
    # Older clangs look for the C++ headers only where gcc used to keep them.
    for headers in draft.glob("lib/gcc/*/*/include/c++") if package.kind == "clang" else ():
        old_place = target / "include" / "c++" / headers.parents[1].name
        if not old_place.exists():
            old_place.parent.mkdir(parents=True, exist_ok=True)
            old_place.symlink_to(package.prefix / headers.relative_to(draft))
    # Debian's pyconfig.h includes <x86_64-linux-gnu/python3.X/pyconfig.h>. Pythons that are
    # installed later get a link too.
    multiarch = Path("usr", "include", f"{package.machine}-linux-gnu")
    (target / "sysroot" / multiarch).mkdir()
    for name in (f"python3.{minor}" for minor in range(9, 20)):
        (target / "sysroot" / multiarch / name).symlink_to("/" / multiarch / name)
