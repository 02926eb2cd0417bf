"""Project names, to and from their place in a set."""

import pytest

from build_support.releases.packages import Project, package_named, project_of, release_of


@pytest.mark.parametrize(
    ("name", "project"),
    {
        "jax": Project("jax", "jax"),
        "jaxlib": Project("jax", "jaxlib"),
        "jax_cuda12_pjrt": Project("jax", "pjrt", "12"),
        "canary_cuda13_plugin": Project("canary", "plugin", "13"),
        "jax_rocm60_plugin": Project("rocm", "plugin", "60"),
        "jax_oneapi_pjrt": Project("oneapi", "pjrt"),
        "winjax_cuda13_plugin": Project("winjax", "plugin", "13"),
        "winjax": Project("winjax", "loader"),
    }.items(),
)
def test_a_name_gives_its_place_and_back(name, project):
    assert project_of(name.replace("_", "-").upper()) == project
    assert project.name == name


@pytest.mark.parametrize("name", ["rocm", "rocmlib", "winjaxlib", "oneapi", "jax_cuda_plugin"])
def test_a_family_claims_only_its_own_projects(name):
    assert project_of(name) is None


def test_a_port_stands_on_the_official_jaxlib():
    plugin = Project("winjax", "plugin", "13")
    assert Project("winjax", "jaxlib", "13").name == "jaxlib"
    assert plugin.partner("jaxlib") == project_of("jaxlib", "winjax") == Project("jax", "jaxlib")
    assert plugin.partner("loader") == project_of("winjax")
    assert package_named("winjax").follows_releases
    assert (plugin.cuda_major, Project("rocm", "plugin", "7").cuda_major) == ("13", None)


def test_only_post_and_label_are_left_out_of_a_release():
    assert release_of("0.9.1.post6+lab") == "0.9.1"
    assert release_of("0.12.0.1") == "0.12.0.1"
    assert release_of("0.5.0.dev20260101+a.post1") == "0.5.0.dev20260101"
