"""A cell, its source and the settings, with every default filled in."""

from dataclasses import dataclass

from build_support.base.platforms import CPU, MACOS, WINDOWS
from build_support.base.versions import is_within, numbers
from build_support.config.profile import Profile
from build_support.config.settings import Settings
from build_support.plan.cells import Cell
from build_support.plan.needs import Compiler, Needs
from build_support.plan.source import Source
from build_support.releases.cuda import toolkit
from build_support.releases.jax import Release, latest


@dataclass(frozen=True, kw_only=True)
class Recipe:
    cell: Cell
    profile_name: str
    profile: Profile
    source: Source
    settings: Settings  # With the date and `native` GPU targets already looked up.
    bazelrc: str = ""  # The text of the profile's rc files.
    host_traits: str = ""  # What else of this machine shapes the wheels: its CPU, passed variables.

    @property
    def release(self) -> Release:
        return self.source.release

    @property
    def title(self) -> str:
        package = self.profile.package
        if self.source.assumed:
            return f"JAX at {self.source.jax.ref}"
        return f"{'JAX' if package == 'jax' else package} {self.source.version}"

    @property
    def gpu(self) -> bool:
        return self.cell.cuda != CPU

    @property
    def nightly(self) -> bool:
        return self.settings.nightly or self.profile.nightly

    @property
    def fork(self) -> bool:
        if self.profile.fork is not None:
            return self.profile.fork
        # A nightly's date already tells upstream's commits apart.
        return not (self.source.upstream if self.nightly else self.source.released)

    @property
    def declared(self) -> bool:
        """The profile vouches for this cell, whatever stock JAX can do."""
        cell = self.cell
        return bool(self.profile.status) and self.profile.lists(
            cell.platform, cell.python, cell.cuda
        )

    @property
    def monolithic(self) -> bool:
        usual = "monolithic" if self.release.era == "A" else "plugin"
        return self.gpu and (self.profile.layout or usual) == "monolithic"

    @property
    def usual_compiler(self) -> Compiler | None:
        platform = self.cell.platform
        if platform == WINDOWS:
            return "clang" if self.release.since("0.4.28") else "msvc"
        if platform == MACOS:
            return "clang"
        # Bazel downloads its own clang; for aarch64 it began to do so later.
        if self.release.since("0.7.1" if platform == "linux-x86_64" else "0.8.1"):
            return None
        return "clang" if self.release.since("0.4.32") else "gcc"

    @property
    def compiler(self) -> Compiler | None:
        path = self.settings.compiler_path
        if self.settings.compiler or not path:
            return self.settings.compiler or self.usual_compiler
        name = path.name.lower()
        if "clang" in name:
            return "clang"
        if "gcc" in name or "g++" in name:
            return "gcc"
        return "msvc" if name == "cl.exe" else self.usual_compiler or "clang"

    @property
    def local_cuda(self) -> bool:
        """Whether we supply the toolkit. Bazel can only download Linux's."""
        settings = self.settings
        named = settings.cuda_path or settings.cuda_prefix
        hermetic = self.release.hermetic_cuda and self.cell.platform != WINDOWS and not named
        return self.gpu and not hermetic

    @property
    def cuda_key(self) -> str | None:
        """The full version that hermetic CUDA knows the cell's by: 12.1 is 12.1.1."""
        if not self.release.hermetic_cuda:
            return None
        cuda = self.cell.cuda
        keys = [key for key in self.release.cuda_keys if key.startswith(f"{cuda}.")]
        unlisted = self.local_cuda or (
            not self.source.stock and numbers(cuda) > numbers(latest().cuda_keys[-1])
        )
        return keys[0] if keys else f"{cuda}.0" if unlisted else None

    @property
    def cudnn(self) -> str | None:
        if not (self.gpu and self.profile.cuda_libraries):
            return None
        major = self.cell.cuda_major
        usual = (latest().cudnn | self.release.cudnn).get(major, "9")
        wanted = self.settings.cudnn or self.profile.cudnn.get(self.cell.cuda) or usual
        keys = [*self.release.cudnn_keys, usual] if self.release.hermetic_cuda else []
        matches = [key for key in keys if is_within(key, wanted)]
        return matches[-1] if matches else wanted

    @property
    def gpu_targets(self) -> tuple[str, ...]:
        if not self.gpu:
            return ()
        if named := self.settings.gpu_targets:
            spelt = (t if "_" in t else f"sm_{t.replace('.', '')}" for t in named)
            return tuple(dict.fromkeys(spelt))
        defaults = latest().gpu_targets | self.release.gpu_targets
        usual = defaults.get(self.cell.cuda_major, list(defaults.values())[-1]).split(",")
        gpus = [target.partition("_")[2] for target in usual if self.nvcc_knows(target)]
        # PTX for the newest, so that GPUs that came after this toolkit can still run it.
        return (*(f"sm_{gpu}" for gpu in gpus[:-1]), *(f"compute_{gpu}" for gpu in gpus[-1:]))

    def nvcc_knows(self, target: str) -> bool:
        known = toolkit(self.cell.cuda)
        return known is None or target.partition("_")[2] in known.gpus

    @property
    def requirements(self) -> tuple[str, ...]:
        own = self.profile.requirements
        return self.release.requirements if own is None else own

    def needs(self, *, gpu: bool) -> Needs:
        """What a build step asks of the machine. Only a step with a CUDA wheel needs CUDA."""
        local = gpu and self.local_cuda
        # With a named toolkit, hermetic CUDA still downloads cuDNN unless that is named too.
        own_cudnn = (
            not self.release.hermetic_cuda
            or self.cell.platform == WINDOWS
            or self.settings.cudnn_path
        )
        return Needs(
            platform=self.cell.platform,
            python=self.cell.python,
            python_headers=not self.release.hermetic_python,
            bazel=self.release.bazel,
            provider=self.settings.provider or self.profile.provider,
            compiler=self.compiler,
            cuda=self.cell.cuda if gpu else None,
            local_cuda=local,
            cudnn=self.cudnn if local and own_cudnn else None,
        )
