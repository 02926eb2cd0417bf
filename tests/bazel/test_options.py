import base64
import json
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_support.base import environment
from build_support.base.errors import UsageError
from build_support.base.paths import home
from build_support.base.secrets import redact
from build_support.bazel import caches
from build_support.bazel.caches import credentials, remote
from build_support.config.load import load_settings


@pytest.fixture(autouse=True)
def _every_cache_answers(monkeypatch):
    """The hosts here are only names, and must not be looked up."""
    monkeypatch.setattr(remote.Service, "unreachable", lambda _: None)


def configured(version="7.7.1", **settings):
    options = {key.replace("_", "-"): value for key, value in settings.items()}
    setup = caches.bazel_options(load_settings(options=options), version, Path.cwd())
    return [option for _, option in setup.bazelrc], setup.env


def ask_helper(env, uri):
    """Run the launcher as Bazel does."""
    [launcher] = Path.cwd().glob("credential-helper.*")
    return subprocess.run(
        [launcher, "get"],
        input=json.dumps({"uri": uri}),
        env=environment.merged(environment.inherited(), env),
        capture_output=True,
        text=True,
    )


def test_local_caches_are_on_unless_their_size_is_0():
    options, env = configured()
    assert f"--disk_cache={home().as_posix()}/cache/bazel" in options
    assert f"--repository_cache={home().as_posix()}/cache/repositories" in options
    assert env == {}
    assert {"--disk_cache=", "--repository_cache="} < set(configured(cache_size="0GB")[0])


def test_a_read_only_cache_and_an_executor_are_passed_on():
    options, _ = configured(
        remote_cache="GRPCS://Cache.example:443/",
        remote_cache_read_only="true",
        remote_executor="grpc://[::1]:8980",
    )
    assert {
        "--remote_cache=grpcs://cache.example:443",
        "--remote_upload_local_results=false",
        "--remote_executor=grpc://[::1]:8980",
    } < set(options)


@pytest.mark.parametrize(
    ("version", "flag"),
    [
        ("6.1.2", "--experimental_credential_helper"),
        ("6.5.0", "--credential_helper"),
        ("7.7.1", "--credential_helper"),
    ],
)
def test_the_helper_has_the_name_that_this_bazel_knows(version, flag):
    options, _ = configured(version, remote_cache="https://me:pw@cache.example/c")
    names = [option.partition("=")[0] for option in options if "credential_helper" in option]
    assert names == [flag, f"{flag}_cache_duration", f"{flag}_timeout"]


def test_secrets_go_through_the_helper_alone_and_only_to_their_host(tmp_path):
    options, env = configured(
        remote_cache="https://me:pass%40word@cache.example/c", remote_header="X-Key: key-123456"
    )
    assert "--remote_cache=https://cache.example/c" in options
    basic = base64.b64encode(b"me:pass@word").decode()
    assert json.loads(ask_helper(env, "https://cache.example/c/ac/1").stdout) == {
        "headers": {"authorization": [f"Basic {basic}"], "x-key": ["key-123456"]}
    }
    assert json.loads(ask_helper(env, "https://other.example/").stdout) == {"headers": {}}

    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    for secret in ("pass@word", basic, "key-123456"):
        assert secret not in repr([options, env, written])
        assert redact(secret) == "***"


def test_the_helper_of_another_run_gets_nothing():
    _, earlier = configured(remote_cache="https://me:pw@cache.example")
    _, env = configured(remote_cache="https://me:pw@cache.example")
    stale = env | {"JAX_WHEELS_HELPER_KEY": earlier["JAX_WHEELS_HELPER_KEY"]}
    answer = ask_helper(stale, "https://cache.example")
    assert (answer.returncode, answer.stdout) == (1, "")
    assert "does not answer" in answer.stderr


@given(st.text(st.characters(codec="utf-8")))
def test_any_encoded_password_arrives_whole(password):
    password = f"<password {password}>"  # It is masked from now on, so it must be no common text.
    url = f"http://me:{quote(password, safe='')}@cache.example"
    cache, _ = remote.connect(load_settings(options={"remote-cache": url}), print)
    assert cache.url == "http://cache.example"
    assert base64.b64decode(cache.headers()["authorization"][6:]).decode() == f"me:{password}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"remote-cache": "cache.example:9092"}, "not a URL"),
        ({"remote-cache": "http://cache..example"}, "not a URL"),
        ({"remote-cache": "s3://bucket"}, "not a URL"),
        ({"remote-cache": "http://me:SECRET/x@cache.example"}, "not a URL"),
        ({"remote-cache": "http://cache.example/a b"}, "not a URL"),
        ({"remote-cache": "https://a.example/c?sv=1&sig=SECRET"}, "Bazel drops"),
        ({"remote-cache": "grpc://cache.example/main"}, "has a path"),
        ({"remote-executor": "https://run.example"}, "not a URL"),
        ({"remote-executor": "grpc://a.example", "remote-cache": "http://b.example"}, "combine"),
        ({"remote-executor": "grpc://a.example", "remote-cache": "azure"}, "combine"),
        ({"remote-cache": "http://cache.example", "remote-header": "SECRET"}, "not a header"),
        ({"remote-cache": "Azure"}, "cannot use a connection string"),
        (
            {
                "remote-cache": "azure",
                "index.account-url": "http://127.0.0.1:1/account",
                "index.credential": "azure-cli",
            },
            "never sent over http",
        ),
    ],
)
def test_what_cannot_work_is_refused_without_showing_secrets(options, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        remote.check(load_settings(options=options))
    assert "SECRET" not in str(refusal.value)
    assert not home().exists()


def test_the_helper_does_not_wait_for_the_end_of_its_input(tmp_path):
    launcher, env = credentials.serve({"a.example": lambda: {"key": "value"}}, tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([launcher, "get"], env=environment.inherited() | env, **pipes) as helper:
        helper.stdin.write(b'{"uri": "https://a.example/x"}')
        helper.stdin.flush()
        assert helper.wait(30) == 0
        assert json.loads(helper.stdout.read()) == {"headers": {"key": ["value"]}}
