"""When another round follows. test_chain.py has the real Bazel; here the build is a script."""

import sys
from pathlib import Path

import pytest

from build_support.base.errors import Error, TimeLimitError
from build_support.base.platforms import host_platform
from build_support.bazel.caches.upkeep import disk_cache
from build_support.builder import build
from build_support.cli import main
from tests.github.helpers import configure, publish_set, stand_in_set
from tests.support.wheels import make_wheel


@pytest.fixture
def run_round(monkeypatch, tmp_path):
    def run(number, actions="", wheel=None, ending=TimeLimitError):
        def scripted(settings):
            for digit in actions:
                entry = disk_cache() / "ac" / (digit * 2) / (digit * 64)
                entry.parent.mkdir(parents=True, exist_ok=True)
                entry.touch()
            if wheel:
                make_wheel(settings.out / "cpu", wheel, "1.0+selfbuilt")
            if ending:
                raise ending("scripted")

        monkeypatch.setattr(build, "build", scripted)
        (tmp_path / "outputs").write_text("")
        return main(["actions", "round", f"--number={number}"])

    return run


def test_a_finished_build_hands_nothing_on(run_round, outputs):
    assert run_round(1, "a", "one", ending=None) == 0
    assert outputs() == {"built": "dist/cpu/one-1.0+selfbuilt-py3-none-any.whl"}


def test_a_failed_build_ends_the_chain_and_its_wheels_are_still_attested(run_round, outputs):
    assert run_round(1, "a", "one", ending=Error) == 1
    assert list(outputs()) == ["built"]


def test_rounds_go_on_while_there_is_a_new_action_or_wheel(run_round, outputs, capsys):
    assert run_round(1, "a") == 0
    assert outputs() == {"more": "true", "cache": str(disk_cache()), "built": ""}
    assert run_round(2, "a", "one") == 0
    assert run_round(3, "a") == 1
    assert "more" not in outputs()
    assert "without finishing anything new" in capsys.readouterr().err


def test_the_last_round_fails_and_keeps_the_cache_for_another_attempt(run_round, outputs, capsys):
    configure("actions.rounds = 2")
    assert run_round(2, "a") == 1
    assert set(outputs()) == {"cache", "built"}
    assert "not finished after 2 round(s)" in capsys.readouterr().err


@pytest.mark.parametrize(("actions", "code"), [("ab", 1), ("abc", 0)])
def test_with_a_remote_cache_one_small_file_tells_hits_from_progress(
    run_round, outputs, monkeypatch, tmp_path, actions, code
):
    configure('remote-cache = "grpc://127.0.0.1:1"')
    assert run_round(1, "ab") == 0
    handed = Path(outputs()["cache"])
    monkeypatch.setenv("JAX_WHEELS_HOME", str(tmp_path / "second"))
    disk_cache().mkdir(parents=True)
    (disk_cache() / handed.name).write_bytes(handed.read_bytes())
    assert run_round(2, actions) == code


def test_a_remote_cache_that_we_cannot_fill_does_not_replace_the_artifact(run_round, outputs):
    configure('remote-cache = "grpc://127.0.0.1:1"\nremote-cache-read-only = true')
    run_round(1, "a")
    assert outputs()["cache"] == str(disk_cache())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a PJRT to share")
def test_published_wheels_come_first_and_are_not_attested(outputs, monkeypatch, capsys):
    configure('index.to = "site"\nskip-published = true\npython = "3.13"\ncuda = "12.9"')
    *_, pjrt = publish_set("3.12", "12.9", host_platform())

    def scripted(settings):
        Path("site").rename("signed-out")
        main(["plan"])
        stand_in_set("dist", "3.13", "12.9", host_platform())

    monkeypatch.setattr(build, "build", scripted)
    assert main(["actions", "round"]) == 0
    assert f"reuse (finished in {Path('home/wheels').resolve()}" in capsys.readouterr().out
    assert len(outputs()["built"].split()) == 2
    assert pjrt.name not in outputs()["built"]


@pytest.mark.parametrize("folders", [["a", "b"], [""]], ids=["several", "one, which lies flat"])
def test_artifacts_merge_with_each_wheel_once(folders):
    for folder in folders:
        make_wheel(Path("temp/artifacts", folder, "cpu"), "jax", "1.0", files={"jax.py": folder})
    assert main(["actions", "collect", "--temp=temp"]) == 0
    [wheel] = Path("dist").glob("*/*")
    first = Path("temp/artifacts", folders[0], "cpu", wheel.name)
    assert (wheel.parent.name, wheel.read_bytes()) == ("cpu", first.read_bytes())


def test_no_artifacts_are_no_error():
    assert main(["actions", "collect", "--temp=temp"]) == 0
    assert not Path("dist").exists()
