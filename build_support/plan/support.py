"""Why a cell is refused or unproven. Each rule yields its cause, and the first one is given."""

import dataclasses
import re
from collections.abc import Iterator

from build_support.base.platforms import CPU, MACOS, WINDOWS, is_linux
from build_support.base.versions import numbers
from build_support.config.settings import Settings
from build_support.plan.cells import Cell, in_order
from build_support.plan.commands import uses_bzlmod
from build_support.plan.spec import (
    BuildSpec,
    CudaSpec,
    Request,
    glibc_of,
    hermetic_cuda_version,
    supplies_cudnn,
    usual_compiler,
)
from build_support.releases.cuda import toolkit
from build_support.releases.windows import ways_in_words

_RESERVED = r"ML_WHEEL_\w+|HERMETIC_(?:PYTHON|CUDA|CUDNN)_VERSION"


def refusal(request: Request, spec: BuildSpec) -> str:
    """Empty if the cell can be built."""
    if cause := next(_impossible_cell(request), None):
        return _with_choices(cause, request.cell, _nearest(request))
    return next((f"{cause}." for cause in _impossible_options(request, spec)), "")


def doubt(request: Request, spec: BuildSpec) -> str:
    """Empty if the cell is supported."""
    return next((f"{cause}." for cause in _doubts(request, spec)), "")


def unlisted(cell: Cell, settings: Settings, fitting: str | None) -> str:
    """Why a cell that no profile lists is refused. `fitting` is a release that can build it."""
    if cell.gpu and cell.platform == MACOS:
        cause = "There is no CUDA for macOS"
    elif cell.gpu and cell.platform == WINDOWS:
        cause = f"No JAX after 0.4.16 builds CUDA on Windows, and no profile lists {cell}"
    else:
        cause = f"No profile lists {cell} on {cell.platform}"
    if fitting and cell.platform != WINDOWS:
        way = f"JAX {fitting} can build it: jax-wheels build {_options(cell)} --jax {fitting}"
        return _with_choices(cause, cell, way)
    return _with_choices(cause, cell, _nearest_listed(cell, settings))


def _with_choices(cause: str, cell: Cell, nearest: str) -> str:
    """A short cause, and then each way on, in a line of its own."""
    cause, *ways = cause.split("; ")
    lines = [f"{cause}.", *(f"- {way[0].upper()}{way[1:]}" for way in (*ways, nearest) if way)]
    if cell.gpu and cell.platform == WINDOWS:
        lines.append(ways_in_words())
    return "\n".join(lines)


def _vouched_for(request: Request) -> bool:
    """The profile declares that its source builds this cell, whatever upstream's can do."""
    cell, profile = request.cell, request.profile
    return bool(profile.status) and profile.lists(cell.platform, cell.python, cell.cuda)


def _impossible_cell(request: Request) -> Iterator[str]:
    cell, source, title = request.cell, request.source, request.title
    if cell.gpu and cell.platform == MACOS:
        yield "There is no CUDA for macOS"
    if _vouched_for(request) or (source.assumed and source.jax.ref != "main"):
        return
    cuda_here = source.release.on[cell.platform].cuda
    if cell.gpu and cuda_here == "needs-port":
        yield (
            f"{title} cannot build CUDA on Windows: from 0.4.17 on, XLA loads CUDA through "
            "stubs that exist only for Linux"
        )
    if cell.gpu and cuda_here == "needs-patches" and source.is_listed_release:
        yield f"Stock {title} does not compile CUDA with MSVC"
    if source.assumed:
        return
    yield from _impossible_python(request)
    if cell.gpu:
        yield from _impossible_cuda(request)


def _impossible_python(request: Request) -> Iterator[str]:
    python, release, title = request.cell.python, request.source.release, request.title
    if release.hermetic_python:
        if python not in release.locks:
            yield f"{title} has no lock file for Python {python}, only {', '.join(release.locks)}"
    elif python.endswith("t"):
        yield f"{title} is older than free-threaded Python"
    elif numbers(python) < numbers(release.python[0]):
        yield f"{title} needs Python {release.python[0]} or newer"
    elif "numpy" in release.ceilings and numbers(python) > (3, 12):
        yield f"{title} needs numpy 1, which does not exist for Python {python}"


def _impossible_cuda(request: Request) -> Iterator[str]:
    cell, release, title = request.cell, request.source.release, request.title
    if numbers(cell.cuda) < numbers(release.oldest_cuda):
        yield f"{title} needs CUDA {release.oldest_cuda} or newer"
    if cell.cuda_major not in release.cudnn:
        yield f"{title} cannot be built for CUDA {cell.cuda_major}"
    if release.hermetic_cuda and not hermetic_cuda_version(request):
        yield (
            f"{title} downloads CUDA itself, and knows only {', '.join(release.cuda_keys)}; "
            "for another, merge NVIDIA's archives into one folder, and name it with --cuda-path"
        )


def _impossible_options(request: Request, spec: BuildSpec) -> Iterator[str]:
    source = spec.source
    if spec.cuda and (known := toolkit(spec.cell.cuda)):
        for target in spec.cuda.gpu_targets:
            if target.partition("_")[2] not in known.gpus:
                choices = ", ".join(f"sm_{gpu}" for gpu in known.gpus)
                yield (
                    f"CUDA {spec.cell.cuda} does not know the GPU target {target}. Give "
                    f"--gpu-targets from {choices}, or change CUDA"
                )
    if spec.official_jaxlib:
        yield from _impossible_official(request, spec)
    texts = [*request.settings.bazel_options, source.bazelrc]
    reserved = re.search(rf"(?m)^[^#\n]*\b({_RESERVED})", "\n".join(texts))
    if reserved and not spec.compile.command:
        yield (
            f"A Bazel option sets {reserved[1]}, so the wheels would not be the planned ones. "
            "Remove it, and use --python, --cuda, --cudnn or --nightly"
        )
    if spec.compile.cpu_features == "native" and spec.cell.platform == WINDOWS:
        yield "JAX ignores native CPU features on Windows. Use --cpu-features release"
    if spec.compile.glibc:
        tag = spec.release.on[spec.cell.platform].tag
        if spec.compile.glibc < glibc_of(tag):
            yield f"{request.title} runs on nothing older than {tag}. Use an older JAX"
    label = spec.release.monolithic.get(spec.cell.cuda_major)
    if spec.label and spec.monolithic and label:
        yield f"jax demands the local version {label} of this jaxlib. Leave out --label"
    yield from _unused_repositories(spec)
    if spec.compile.command or source.assumed:
        return
    for problem in spec.problems:
        if problem.refuse and not _vouched_for(request):
            yield f"{request.title} cannot build this cell: {problem.cause}. {problem.refuse}"
    yield from _impossible_compiler(request, spec)
    if spec.cuda and not _vouched_for(request):
        yield from _impossible_cuda_options(request, spec, spec.cuda)


def _unused_repositories(spec: BuildSpec) -> Iterator[str]:
    command = " ".join(word for step in spec.compile.steps for word in step)
    for name in spec.source.overrides:
        # Under bzlmod, Bazel ignores the --override_repository that older commands pass.
        passed_on = f"{{{name}}}" in command and (not uses_bzlmod(spec) or "_module=" in command)
        if command and "{bazelrc}" not in command and not passed_on:
            way = "Have it start Bazel with --bazelrc={bazelrc}"
            yield f"The profile's command would compile the pinned {name}, and not yours. {way}"


def _impossible_official(request: Request, spec: BuildSpec) -> Iterator[str]:
    way = "Leave out --jaxlib official"
    if spec.monolithic:
        yield f"A monolithic jaxlib holds the CUDA code, and the official one does not. {way}"
    if spec.date:
        yield f"There is no official jaxlib for a nightly. {way}"
    if not (spec.source.is_release or request.profile.jaxlib):
        yield f"The source is not an upstream release, so no official jaxlib matches it. {way}"


def _impossible_compiler(request: Request, spec: BuildSpec) -> Iterator[str]:
    compiler, platform = spec.compile.compiler.kind, spec.cell.platform
    usable = compiler is None or compiler in spec.release.on[platform].compilers
    if not (usable or (compiler == "clang" and _vouched_for(request))):
        yield f"{request.title} cannot be built with {compiler} on {platform}. Leave out --compiler"


def _impossible_cuda_options(request: Request, spec: BuildSpec, cuda: CudaSpec) -> Iterator[str]:
    release, title = spec.release, request.title
    if spec.monolithic and not release.monolithic:
        yield f"{title} has no monolithic CUDA jaxlib. Remove `layout` from the profile"
    if not spec.monolithic and not release.cuda_plugin:
        yield f"{title} has no CUDA plugin. Remove `layout` from the profile"
    newest = release.newest_gpu
    if newest and any(numbers(target) > (newest,) for target in cuda.gpu_targets):
        yield f"{title} knows no GPU after sm_{newest}. Use compute_{newest}, which newer GPUs run"
    for target in cuda.gpu_targets:
        plain = target.rstrip("af")
        if target != plain and target[-1] not in release.gpu_suffixes:
            yield f"The CUDA rules of {title} reject the target {target}. Use {plain}"
    if cuda.cudnn and numbers(cuda.cudnn) >= (9,) and "nvidia-cudnn-cu12" in release.ceilings:
        yield f"{title} is older than cuDNN 9. Use --cudnn 8.9, or JAX 0.4.29 or newer"
    unknown_cudnn = spec.source.is_confirmed_release and cuda.cudnn not in release.cudnn_keys
    if unknown_cudnn and not supplies_cudnn(request, cuda):
        yield f"{title} cannot download cuDNN {cuda.cudnn}, only {', '.join(release.cudnn_keys)}"


def _doubts(request: Request, spec: BuildSpec) -> Iterator[str]:
    cell, source, release, profile = spec.cell, spec.source, spec.release, request.profile
    nobody = f"Nobody is known to have built {request.title}"
    if _vouched_for(request):
        where = (cell.platform, cell.python, cell.cuda)
        if profile.status == "unproven" or any(p.matches(*where) for p in profile.unproven):
            yield f"The profile {request.profile_name} is not known to have built this cell"
        return
    if source.assumed:
        yield f"The source is not fetched yet, so it is taken to be like JAX {release.version}"
    if source.is_release and not source.is_listed_release:
        yield f"{request.title} is not in our table, so it is taken to be like {release.version}"
    if not source.is_listed_release:
        yield "The source is not an upstream release as it was published"
    if not release.confirmed:
        yield f"Our table knows {request.title} only by its wheels, and its checkout may differ"
    for problem in spec.problems:
        if problem.doubt:
            yield f"With {request.title}, {problem.cause} ({problem.source}). {problem.doubt}"
    if cell.python not in release.python:
        yield f"{nobody} for Python {cell.python}"
    if cell.python.endswith("t") and not is_linux(cell.platform):
        yield f"{nobody} for a free-threaded Python on {cell.platform}"
    if cell.gpu and cell.cuda not in release.cuda:
        yield f"{nobody} with CUDA {cell.cuda}, only with {', '.join(release.cuda)}"
    if ("cuda" if cell.gpu else "cpu") not in release.on[cell.platform].built:
        yield f"{nobody} {'with CUDA ' if cell.gpu else ''}on {cell.platform}"
    if (compiler := spec.compile.compiler.kind) not in (usual_compiler(request), "clang"):
        yield f"{nobody} with {compiler}"


def _distance(cell: Cell, other: Cell) -> tuple[object, ...]:
    """Keeping the GPU counts most, then changing only one thing, then changing it little."""

    def gap(one: str, two: str) -> int:
        first, second = ((*numbers(value), 0, 0) for value in (one, two))
        return abs(100 * (first[0] - second[0]) + first[1] - second[1]) + (one != two)

    changes = (cell.python != other.python) + (cell.cuda != other.cuda)
    loses_gpu = cell.gpu and not other.gpu
    return (loses_gpu, changes, gap(cell.cuda, other.cuda), gap(cell.python, other.python))


def _nearest(request: Request) -> str:
    cell, release = request.cell, request.source.release
    cells = (
        Cell(cell.platform, python, cuda)
        for python in release.locks or release.python
        for cuda in (release.cuda if cell.gpu else [CPU])
    )
    working = [c for c in cells if not any(_impossible_cell(dataclasses.replace(request, cell=c)))]
    if not working:
        return _nearest_listed(cell, request.settings)
    best = min(working, key=lambda other: _distance(cell, other))
    return f"The nearest cell that works with this source is {_options(best)}"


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
    return f"The nearest cell that works is {_options(best)} --profile {name}"


def _options(cell: Cell) -> str:
    return f"--python {cell.python} --cuda {cell.cuda}"
