"""A stale wheel is worse than a slow one: each input must change the build key."""

import dataclasses
from pathlib import Path

import msgspec
import pytest

from build_support.builder.planning import plan_cells
from build_support.config.load import load_settings
from build_support.plan.spec import CompileSpec
from build_support.plan.wheelset import wheel_for
from tests.plan.plans import LINUX, cell
from tests.support.standin import commit, make_checkout


def keys(**options):
    planned = cell(**{"profile": "mine"} | options)
    pairs = (pair for s in planned["steps"] for pair in zip(s["wheels"], s["keys"], strict=True))
    return {wheel.partition("-")[0].rpartition("_")[2]: key for wheel, key in pairs}


def changed(before, after):
    return {role for role in before if before[role] != after[role]}


ALL = {"jaxlib", "plugin", "pjrt"}
# With no commit in the names, only the key can tell these builds apart.
PROFILE = "[profiles.mine]\njax.path = 'jax'\nfork = false\n"


@pytest.fixture(autouse=True)
def _source(tmp_path):
    commit(make_checkout(tmp_path / "jax", "0.4.30"))
    (tmp_path / "xla").mkdir()
    (tmp_path / "xla" / "WORKSPACE").touch()
    Path("jax-wheels.toml").write_text(PROFILE)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"python": "3.12"}, {"jaxlib", "plugin"}),
        ({"cuda": "12.3"}, {"plugin", "pjrt"}),
        ({"cudnn": "9.2"}, {"plugin", "pjrt"}),
        ({"gpu_targets": "sm_80"}, {"plugin", "pjrt"}),
        ({"cpu_features": "default"}, ALL),
        ({"compiler": "clang"}, ALL),
        ({"bazel_options": ["--copt=-O1"]}, ALL),
        ({"bazel_options": ["--verbose_failures", "--remote_header=a=b"]}, set()),
        ({"xla": "xla"}, ALL),
        ({"build_tag": "1"}, ALL),
        ({"pass_env": "PATH"}, ALL),
        ({"platform": "linux-aarch64"}, ALL),
        ({"jobs": "7", "out": "elsewhere", "output_root": "root", "remote_cache": "x"}, set()),
    ],
)
def test_options(options, expected):
    assert changed(keys(), keys(**options)) == expected


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("jax/WORKSPACE", "# edited", ALL),
        ("jax/new.cc", "", ALL),
        ("jax/.bazelversion", "6.6.0", ALL),
        ("jax/.bazelrc.user", "build --copt=-O1", ALL),
        ("jax/.bazelrc.user", "# a comment", set()),
        ("jax/.jax_configure.bazelrc", "build --copt=-O1", set()),
        ("jax-wheels.toml", PROFILE + "env.A = '1'", ALL),
        ("jax-wheels.toml", PROFILE + "requirements = ['six']", ALL),
        ("jax-wheels.toml", PROFILE + "description = 'x'", set()),
    ],
)
def test_files(file, text, expected):
    before = keys()
    Path(file).write_text(text)
    assert changed(before, keys()) == expected


@pytest.mark.parametrize(
    ("setting", "file"),
    [
        ("jax.patches = ['a.txt']", "a.txt"),
        ("bazelrc = ['a.txt']", "a.txt"),
        ("xla.path = 'xla'", "xla/a.txt"),
        ("repositories.triton.path = 'xla'", "xla/a.txt"),
    ],
)
def test_what_a_profile_points_to(setting, file):
    Path("jax-wheels.toml").write_text(PROFILE + setting)
    Path(file).write_text("build --copt=one")
    before = keys()
    Path(file).write_text("build --copt=two")
    assert changed(before, keys()) == ALL


@pytest.mark.parametrize(
    ("file", "option"),
    [
        ("jax/.bazelrc.user", '"--override_repository=xla=%workspace%/../xla"'),
        ("jax/.bazelrc.user", "--override_module xla=../xla"),
        ("own.bazelrc", "--override_repository=xla=../xla"),
    ],
)
def test_a_repository_that_an_rc_file_overrides(file, option):
    Path("jax-wheels.toml").write_text(PROFILE + "bazelrc = ['own.bazelrc']")
    Path("own.bazelrc").touch()
    Path(file).write_text(f"build {option}")
    before = keys()
    Path("xla/build.log").touch()
    assert keys() == before
    Path("xla/a.txt").touch()
    assert changed(before, keys()) == ALL


def test_a_file_that_the_users_rc_file_imports():
    Path("jax/.bazelrc.user").write_text("try-import %workspace%/../more.rc\ntry-import absent")
    Path("more.rc").write_text("build --copt=-O1\nimport ../more.rc")
    before = keys()
    Path("more.rc").write_text("build --copt=-O2")
    assert changed(before, keys()) == ALL


def test_a_deleted_file_and_a_new_commit(tmp_path):
    seen = [keys()["pjrt"]]
    Path("jax/WORKSPACE").unlink()
    seen.append(keys()["pjrt"])
    commit(tmp_path / "jax")
    assert len({*seen, keys()["pjrt"]}) == 3


def test_the_key_does_not_depend_on_where_things_are(tmp_path, monkeypatch):
    before = keys()
    (tmp_path / "jax").rename(tmp_path / "moved")
    monkeypatch.setenv("JAX_WHEELS_HOME", str(tmp_path / "other"))
    Path("jax-wheels.toml").write_text(PROFILE.replace("'jax'", "'moved'"))
    assert keys() == before


@pytest.mark.parametrize("field", CompileSpec.__struct_fields__)
def test_no_field_of_the_compile_spec_can_be_left_out_of_the_key(field):
    (plan,) = plan_cells(
        load_settings(options={"python": "3.11", "cuda": "12.1"}), LINUX, online=False
    )
    other = msgspec.structs.replace(plan.spec.compile, **{field: ("other",)})
    spec = dataclasses.replace(plan.spec, compile=other)
    assert wheel_for(spec, "pjrt").key != wheel_for(plan.spec, "pjrt").key
