import re
import tomllib
from pathlib import Path

import pytest

from build_support.config.load import simple_fields
from build_support.explain import reader
from build_support.explain.knowledge import load_knowledge
from tests.explain.logs import HEADING, NOISE, REPORTS, explain, failed_build

SIGNATURES = load_knowledge().signatures
SAMPLES = tomllib.loads(Path(__file__).with_name("samples.toml").read_text(encoding="utf-8"))


def test_every_signature_has_a_sample():
    reported = {report.get("name") for report in REPORTS.values()} - {None}
    assert set(SAMPLES) | reported == {signature.name for signature in SIGNATURES}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_failure_is_known_alone_and_in_a_noisy_build(name, monkeypatch):
    for sample in SAMPLES[name]:
        # Bazel warns before it starts any action.
        warning, output = re.fullmatch(r"(WARNING: .*\n)?((?s:.*))", sample).groups("")
        build = warning + failed_build(output)
        # With no tail, the whole log is only skimmed, as the start of a long one is.
        for log, tail in ((sample, 4), (build, 4), (build, 0)):
            monkeypatch.setattr(reader, "TAIL_CHUNKS", tail)
            found = explain(log)
            assert (found.known, found.name) == (True, name), sample
            assert set(found.evidence) & set(sample.splitlines())
            assert not set(found.evidence) & set(NOISE.splitlines())


@pytest.mark.parametrize("prefix", ["WARNING: ", "a.cc:1:2: warning: ", "nvcc warning : "])
def test_a_warning_is_never_blamed_whatever_it_says(prefix):
    lines = [line for samples in SAMPLES.values() for log in samples for line in log.splitlines()]
    # JAX gives up on the GPU with nothing but a warning.
    lines = [line for line in lines if not load_knowledge().kinds["cpu-fallback"].match(line)]
    found = explain(failed_build("\n".join(prefix + line for line in lines)))
    assert (found.known, found.evidence) == (False, [HEADING])


def test_only_memory_failures_ask_for_fewer_jobs():
    assert {name for name, (log, *_) in SAMPLES.items() if explain(log).out_of_memory} == {
        "pagefile-too-small",
        "msvc-out-of-memory",
        "bazel-out-of-memory",
        "out-of-memory",
        "bazel-killed",
    }


def test_fixes_name_options_that_exist():
    named = {name for s in SIGNATURES for name in re.findall(r"`--([\w-]+)", s.fix)}
    assert "jobs" in named
    assert named <= set(simple_fields())


def test_every_pattern_supplies_the_particulars_of_its_wording():
    for signature in SIGNATURES:
        wanted = set(re.findall(r"{(\w+)}", signature.cause + signature.fix))
        for pattern in signature.patterns:
            supplied = {*pattern.groupindex, *signature.defaults, *signature.choices}
            assert wanted <= supplied, (signature.name, pattern)
