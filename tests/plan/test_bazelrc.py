import pytest
from hypothesis import given
from hypothesis import strategies as st

from build_support.base.errors import UsageError
from build_support.plan.rc_syntax import quote, words
from build_support.plan.wheelset import _impersonal

AWKWARD = st.text(st.sampled_from("ab \t\\\"'#$%=/(é"), min_size=1)


@given(st.lists(AWKWARD))
def test_quoted_words_come_back(given_words):
    assert words(" ".join(map(quote, given_words))) == given_words


def test_a_line_break_cannot_start_another_option():
    with pytest.raises(UsageError, match="line break"):
        quote("--copt=a\nbuild --other")


@pytest.mark.parametrize(
    ("flag", "recorded"),
    [
        ("--copt=-I/home/ada/include", "--copt=-I..."),
        (r"--sandbox_base=C:\Users\ada", "--sandbox_base=..."),
        ("build --action_env=TOKEN=abc", "build --action_env=TOKEN=..."),
        ("--remote_cache=https://ada:pw@example.org/c", "--remote_cache=https://***@example.org/c"),
        ("build --copt=/arch:AVX2", "build --copt=/arch:AVX2"),
        ("--@xla//xla/python:enable_gpu=false", "--@xla//xla/python:enable_gpu=false"),
    ],
)
def test_recorded_flags_name_no_user_and_no_secret(flag, recorded):
    assert _impersonal(flag) == recorded
