"""The canary, compiled with another cell's own Bazel, compiler and toolkit."""

import dataclasses
import tempfile
from pathlib import Path

from msgspec.structs import replace

from build_support.base.errors import Error
from build_support.builder.build import build_recipes
from build_support.builder.doctor import Check
from build_support.builder.requests import gather
from build_support.config.index import IndexSettings
from build_support.plan.recipe import Recipe


def rehearse(cell: Recipe) -> Check:
    needs = cell.needs(gpu=cell.gpu)
    with tempfile.TemporaryDirectory() as scratch:
        settings = replace(
            cell.settings,
            python=(cell.cell.python,),
            cuda=(cell.cell.cuda,),
            profile="canary",
            provider=needs.provider,
            compiler=needs.compiler,
            cudnn=needs.cudnn,
            gpu_targets=cell.gpu_targets,
            out=Path(scratch, "dist"),
            index=IndexSettings(to=str(Path(scratch, "site"))),
            force=True,
            # What is meant for JAX's source means nothing to the canary's.
            **dict.fromkeys(("jax", "xla", "triton")),
            **dict.fromkeys(("wheels", "bazel_options"), ()),
            jaxlib="build",
            jax_tests=False,
            skip_published=False,
        )
        (canary,) = gather(settings, cell.cell.platform, online=False)
        assert isinstance(canary, Recipe)
        release = replace(canary.release, bazel=needs.bazel)
        canary = dataclasses.replace(
            canary,
            source=dataclasses.replace(canary.source, release=release),
            # The same complete toolkit, not a smaller one that would do for the canary.
            profile=replace(canary.profile, cuda_libraries=bool(needs.cudnn)),
        )
        try:
            build_recipes([canary], settings)
        except Error as error:
            return Check("canary", "fail", error.cause, error.fix)
    own = "" if needs.compiler else "; JAX will download a clang and CUDA of its own instead"
    return Check("canary", "ok", f"compiled and ran for {cell.cell} with Bazel {needs.bazel}{own}")
