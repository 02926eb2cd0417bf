"""Which wheels go together, and what is pinned for them."""

import pytest

from build_support.base.errors import Error
from build_support.index.address import Address
from build_support.index.channel import Channel
from build_support.index.chooser import chooser
from build_support.index.install import requirements
from build_support.index.publish import publish
from build_support.index.sets import in_order_of_offer
from build_support.index.stores import open_store
from build_support.index.yank import yank
from tests.index.helpers import LINUX, make_set
from tests.support.wheels import make_wheel

OLD = ["jaxlib-0.4.25+selfbuilt", "jax_cuda12_plugin-0.4.25+c", "jax_cuda12_pjrt-0.4.25+c"]
OLD_PINS = "jaxlib==0.4.25+selfbuilt jax-cuda12-plugin==0.4.25+c jax-cuda12-pjrt==0.4.25+c"


@pytest.mark.parametrize(
    ("stems", "nvidia", "expected"),
    [
        (OLD, False, f"{OLD_PINS} jax==0.4.25 numpy<2 scipy<1.13"),
        (OLD, True, f"{OLD_PINS} jax[cuda12]==0.4.25 numpy<2 scipy<1.13 nvidia-cudnn-cu12<9"),
        (
            ["jaxlib-0.4.35+s", "jax_cuda12_plugin-0.4.35"],
            True,
            "jaxlib==0.4.35+s jax-cuda12-plugin==0.4.35 jax[cuda12]==0.4.35 "
            "nvidia-cuda-nvcc-cu12<12.9",
        ),
        (["jaxlib-0.6.2+selfbuilt"], True, "jaxlib==0.6.2+selfbuilt jax==0.6.2"),
        (
            ["jax_cuda12_plugin-0.6.2"],
            False,
            "jax-cuda12-plugin==0.6.2 jax==0.6.2 jaxlib==0.6.2",
        ),
        (["jax-0.9.dev1+s", "jaxlib-0.9.dev1+s"], False, "jax==0.9.dev1+s jaxlib==0.9.dev1+s"),
        (["jaxlib-0.3.25"], False, "jaxlib==0.3.25 jax==0.3.25 numpy<2 scipy<1.13"),
        (["canarylib-0.4.25+selfbuilt"], True, "canarylib==0.4.25+selfbuilt"),
    ],
)
def test_requirements(stems, nvidia, expected):
    files = (f"{stem}-py3-none-any.whl" for stem in stems)
    assert requirements(files, nvidia=nvidia) == expected.split()


def test_there_is_no_command_for_our_plugin_without_its_pjrt():
    with pytest.raises(Error, match="without the PJRT"):
        requirements(["jax_cuda12_plugin-0.6.2+cuda129-py3-none-any.whl"])


def offered(settings):
    found = in_order_of_offer(Channel(open_store(settings)).listed())
    return [{wheel.file for wheel in wheels.wheels} for wheels in found]


def test_sets_mix_no_sources_and_releases_come_first(in_folder, dist):
    expected = [
        make_set(dist, fork=".fork.2"),
        make_set(dist),
        [*make_set(dist, "0.9.dev1"), make_wheel(dist / "cuda121", "jax", "0.9.dev1+selfbuilt")],
        make_set(dist, "9", package="canary"),
    ]
    make_set(dist, "0.4.31")
    make_set(dist, "0.4.32")[1].unlink()  # A jaxlib alone would run on the CPU in silence.
    publish(in_folder, dist)
    yank(in_folder, ["*pjrt-0.4.31*"], [], "")
    assert offered(in_folder) == [{wheel.name for wheel in wheels} for wheels in expected]


@pytest.mark.parametrize(("version", "fork"), [("0.4.13.dev1", ""), ("0.4.13", ".10.gabc")])
def test_a_monolithic_jaxlib_goes_with_the_newest_jax_of_its_build(in_folder, dist, version, fork):
    folder = dist / "cuda121"
    jaxlib = make_wheel(folder, "jaxlib", f"{version}+cuda12.cudnn89", tag="cp311-cp311-win_amd64")
    jax = make_wheel(folder, "jax", f"{version}+selfbuilt{fork}")
    if fork:
        make_wheel(folder, "jax", f"{version}+selfbuilt.9.gdef")
    publish(in_folder, dist)
    assert offered(in_folder) == [{jax.name, jaxlib.name}]


def test_a_set_takes_the_highest_build_tag_and_an_upstream_jaxlib(in_folder, dist):
    jaxlib, *cuda = make_set(dist, fork=".fork.2")
    jaxlib.unlink()
    tag = f"cp311-cp311-{LINUX}"
    builds = [make_wheel(dist / "cuda121", "jaxlib", "0.4.30", tag=tag, build=n) for n in (9, 10)]
    publish(in_folder, dist)
    assert offered(in_folder) == [{wheel.name for wheel in [builds[1], *cuda]}]


def test_the_page_offers_the_newest_usable_nights_of_each_python(in_folder, dist):
    for night in range(1, 7):
        make_set(dist, f"1.dev{night}")
    make_set(dist, "1.dev1", python="cp312")
    publish(in_folder, dist)
    yank(in_folder, ["*pjrt-1.dev5*"], [], "")
    cells = chooser(Channel(open_store(in_folder)).listed(), Address("x", None)).cells
    assert [[offer.wheels.version.dev for offer in c.offers] for c in cells] == [[6, 4, 3], [1]]
