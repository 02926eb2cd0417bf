"""Whether a cell is supported, unproven or refused, and why."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from build_support.base.platforms import CPU, MACOS, WINDOWS, is_linux
from build_support.base.versions import numbers
from build_support.config.settings import Settings
from build_support.plan.cells import Cell, in_order
from build_support.plan.recipe import Recipe
from build_support.releases.cuda import toolkit

Status = Literal["supported", "unproven", "refused"]

_WINDOWS_WAYS = (
    "The profiles windows-0.4.13 and windows-0.4.14 build CUDA on Windows; Linux wheels run under "
    "WSL2; and winjax (github.com/eterevsky/winjax) is a public port of JAX 0.11 to CUDA 13. "
    "For a port of your own, write a profile with `status`"
)
_RESERVED = r"ML_WHEEL_\w+|HERMETIC_(?:PYTHON|CUDA|CUDNN)_VERSION"


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""


def judge(recipe: Recipe) -> Verdict:
    if cause := next(_impossible_cell(recipe), None):
        return Verdict("refused", f"{cause}. {_nearest(recipe)}".strip())
    if cause := next(_impossible_options(recipe), None):
        return Verdict("refused", f"{cause}.")
    if cause := next(_doubts(recipe), None):
        return Verdict("unproven", f"{cause}.")
    return Verdict("supported")


def unlisted(cell: Cell, settings: Settings) -> Verdict:
    """The refusal of a cell that no profile lists."""
    if cell.cuda != CPU and cell.platform == MACOS:
        cause = "There is no CUDA for macOS"
    elif cell.cuda != CPU and cell.platform == WINDOWS:
        cause = (
            f"No profile builds {cell} on Windows, and no stock JAX from 0.4.17 on can build CUDA "
            f"there. {_WINDOWS_WAYS}"
        )
    else:
        cause = f"No profile lists {cell} on {cell.platform}; name a source for it with --jax"
    return Verdict("refused", f"{cause}. {_nearest_listed(cell, settings)}".strip())


def _impossible_cell(recipe: Recipe) -> Iterator[str]:
    cell, release, title = recipe.cell, recipe.release, recipe.title
    if recipe.gpu and cell.platform == MACOS:
        yield "There is no CUDA for macOS"
    if recipe.declared or (recipe.source.assumed and recipe.source.jax.ref != "main"):
        return
    if recipe.gpu and cell.platform == WINDOWS:
        if release.since("0.4.17"):
            yield (
                f"{title} cannot build CUDA on Windows: from 0.4.17 on, XLA loads CUDA through "
                f"stubs that exist only for Linux. {_WINDOWS_WAYS}"
            )
        elif recipe.source.stock and not release.since("0.4.16"):
            yield f"Stock {title} does not compile CUDA with MSVC. {_WINDOWS_WAYS}"
    if recipe.source.assumed:
        return
    yield from _impossible_python(recipe)
    if recipe.gpu:
        yield from _impossible_cuda(recipe)


def _impossible_python(recipe: Recipe) -> Iterator[str]:
    python, release, title = recipe.cell.python, recipe.release, recipe.title
    if release.hermetic_python:
        if python not in release.locks:
            yield f"{title} has no lock file for Python {python}, only {', '.join(release.locks)}"
    elif python.endswith("t"):
        yield f"{title} is older than free-threaded Python"
    elif numbers(python) < numbers(release.python[0]):
        yield f"{title} needs Python {release.python[0]} or newer"
    elif "numpy" in release.ceilings and numbers(python) > (3, 12):
        yield f"{title} needs numpy 1, which does not exist for Python {python}"


def _impossible_cuda(recipe: Recipe) -> Iterator[str]:
    cell, release, title = recipe.cell, recipe.release, recipe.title
    oldest = "12.1" if release.since("0.4.26") else "11.8"
    if numbers(cell.cuda) < numbers(oldest):
        yield f"{title} needs CUDA {oldest} or newer"
    if cell.cuda_major not in release.cudnn:
        yield f"{title} cannot be built for CUDA {cell.cuda_major}"
    if release.hermetic_cuda and not recipe.cuda_key:
        yield (
            f"{title} downloads CUDA itself, and knows only {', '.join(release.cuda_keys)}; "
            "for another, merge NVIDIA's archives into one folder, and name it with --cuda-path"
        )


def _impossible_options(recipe: Recipe) -> Iterator[str]:
    settings, release, title = recipe.settings, recipe.release, recipe.title
    for target in recipe.gpu_targets:
        if (known := toolkit(recipe.cell.cuda)) and not recipe.nvcc_knows(target):
            yield (
                f"CUDA {recipe.cell.cuda} does not know the GPU target {target}. Give "
                f"--gpu-targets from {', '.join(f'sm_{gpu}' for gpu in known.gpus)}, or change CUDA"
            )
    if settings.jaxlib == "official":
        yield from _impossible_official(recipe)
    texts = [*settings.bazel_options, recipe.bazelrc, recipe.source.user_bazelrc]
    reserved = re.search(rf"(?m)^[^#\n]*\b({_RESERVED})", "\n".join(texts))
    if reserved and not recipe.profile.command:
        yield (
            f"A Bazel option sets {reserved[1]}, so the wheels would not be the planned ones. "
            "Remove it, and use --python, --cuda, --cudnn or --nightly"
        )
    if settings.cpu_features == "native" and recipe.cell.platform == WINDOWS:
        yield "JAX ignores native CPU features on Windows. Use --cpu-features release"
    if recipe.profile.command or recipe.source.assumed:
        return
    yield from _impossible_compiler(recipe)
    if recipe.declared or not recipe.gpu:
        return
    if recipe.monolithic and not release.monolithic:
        yield f"{title} has no monolithic CUDA jaxlib. Remove `layout` from the profile"
    if not recipe.monolithic and release.era == "A":
        yield f"{title} has no CUDA plugin. Remove `layout` from the profile"
    if not release.since("0.5.0") and any(numbers(t) > (90,) for t in recipe.gpu_targets):
        yield f"{title} knows no GPU after sm_90. Use compute_90, which newer GPUs can run"
    if recipe.cudnn and numbers(recipe.cudnn) >= (9,) and "nvidia-cudnn-cu12" in release.ceilings:
        yield f"{title} is older than cuDNN 9. Use --cudnn 8.9, or JAX 0.4.29 or newer"
    downloads_cudnn = release.hermetic_cuda and not recipe.needs(gpu=True).cudnn
    if downloads_cudnn and recipe.source.stock and recipe.cudnn not in release.cudnn_keys:
        yield f"{title} cannot download cuDNN {recipe.cudnn}, only {', '.join(release.cudnn_keys)}"


def _impossible_official(recipe: Recipe) -> Iterator[str]:
    way = "Leave out --jaxlib official"
    if recipe.monolithic:
        yield f"A monolithic jaxlib holds the CUDA code, and the official one does not. {way}"
    if recipe.nightly:
        yield f"There is no official jaxlib for a nightly. {way}"
    if not recipe.source.released:
        yield f"The source is not an upstream release, so no official jaxlib matches it. {way}"


def _impossible_compiler(recipe: Recipe) -> Iterator[str]:
    release, compiler, platform = recipe.release, recipe.compiler, recipe.cell.platform
    if compiler == recipe.usual_compiler:
        return
    if compiler == "clang":
        works = recipe.declared or release.since("0.4.27" if platform == WINDOWS else "0.4.24")
    elif compiler == "msvc":
        works = platform == WINDOWS and not release.subcommands
    else:
        # 0.4.36 to 0.4.38 give gcc the options of clang, and era F dropped it.
        window = not release.subcommands or (release.since("0.5.0") and release.era == "E")
        works = is_linux(platform) and window
    if not works:
        yield f"{recipe.title} cannot be built with {compiler} on {platform}. Leave out --compiler"


def _doubts(recipe: Recipe) -> Iterator[str]:
    cell, release, profile = recipe.cell, recipe.release, recipe.profile
    nobody = f"Nobody is known to have built {recipe.title}"
    if recipe.declared:
        where = (cell.platform, cell.python, cell.cuda)
        if profile.status == "unproven" or any(p.matches(*where) for p in profile.unproven):
            yield f"The profile {recipe.profile_name} is not known to have built this cell"
        return
    if recipe.source.assumed:
        yield f"The source is not fetched yet, so it is taken to be like JAX {release.version}"
    if recipe.source.released and not recipe.source.stock:
        yield f"{recipe.title} is not in our table, so it is taken to be like {release.version}"
    if not recipe.source.stock:
        yield "The source is not an upstream release as it was published"
    if cell.python not in release.python:
        yield f"{nobody} for Python {cell.python}"
    if cell.python.endswith("t") and not is_linux(cell.platform):
        yield f"{nobody} for a free-threaded Python on {cell.platform}"
    if recipe.gpu and cell.cuda not in release.cuda:
        yield f"{nobody} with CUDA {cell.cuda}, only with {', '.join(release.cuda)}"
    first = {WINDOWS: "0.4.13", "linux-aarch64": "0.4.23" if recipe.gpu else "0.4.18"}
    if not release.since(first.get(cell.platform, "0")):
        yield f"{nobody} on {cell.platform}"
    if cell.platform == WINDOWS and (recipe.gpu or release.version == "0.4.24"):
        yield f"{nobody} for this cell on Windows"
    if recipe.compiler not in (recipe.usual_compiler, "clang"):
        yield f"{nobody} with {recipe.compiler}"


def _distance(cell: Cell, other: Cell) -> tuple[object, ...]:
    def gap(one: str, two: str) -> int:
        first, second = ((*numbers(value), 0, 0) for value in (one, two))
        return abs(100 * (first[0] - second[0]) + first[1] - second[1]) + (one != two)

    changes = (cell.python != other.python) + (cell.cuda != other.cuda)
    loses_gpu = cell.cuda != CPU and other.cuda == CPU
    return (loses_gpu, changes, gap(cell.cuda, other.cuda), gap(cell.python, other.python))


def _nearest(recipe: Recipe) -> str:
    cell = recipe.cell
    cells = (
        Cell(cell.platform, python, cuda)
        for python in recipe.release.locks or recipe.release.python
        for cuda in (recipe.release.cuda if recipe.gpu else [CPU])
    )
    working = [c for c in cells if not any(_impossible_cell(dataclasses.replace(recipe, cell=c)))]
    if not working:
        return _nearest_listed(cell, recipe.settings)
    best = min(working, key=lambda other: _distance(cell, other))
    return f"The nearest cell that works with this source is {_options(best)}."


def _nearest_listed(cell: Cell, settings: Settings) -> str:
    listed = [
        (Cell(cell.platform, python, cuda), name)
        for name, profile in settings.profiles.items()
        for python in in_order(profile.python)
        for cuda in in_order(profile.cuda)
        if not profile.named_only and profile.lists(cell.platform, python, cuda)
    ]
    if not listed:
        return ""
    best, name = min(listed, key=lambda pair: _distance(cell, pair[0]))
    return f"The nearest cell that works is {_options(best)} --profile {name}."


def _options(cell: Cell) -> str:
    return f"--python {cell.python} --cuda {cell.cuda}"
