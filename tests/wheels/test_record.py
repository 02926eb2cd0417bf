import pytest

from build_support.base.errors import Error
from build_support.wheels.record import Record, encode, read_record, sidecar, write_sidecar
from build_support.wheels.relabel import relabel
from tests.support.wheels import make_wheel

RECORD = Record(key="k", version="1.0", commits={"xla": "b", "jax": "a"}, gpu_targets=("sm_80",))
UPSTREAM = Record(key="u", version="1.0", origin="upstream")


def test_the_record_inside_wins_over_the_one_beside(tmp_path):
    bare = make_wheel(tmp_path, "bare", "1.0")
    ours = make_wheel(tmp_path, "ours", "1.0", record=RECORD)
    assert read_record(bare) is None
    write_sidecar(bare, UPSTREAM)
    write_sidecar(ours, UPSTREAM)
    assert (read_record(bare), read_record(ours)) == (UPSTREAM, RECORD)


def test_the_order_of_keys_leaves_no_trace():
    commits = {"jax": "a", "xla": "b"}
    assert encode(RECORD) == encode(
        Record(key="k", version="1.0", commits=commits, gpu_targets=("sm_80",))
    )


def test_a_newer_format_is_refused(tmp_path):
    files = {"demo-1.0.dist-info/jax-wheels.json": '{"format": 2, "key": ["new"]}'}
    wheel = make_wheel(tmp_path, "demo", "1.0", files=files)
    with pytest.raises(Error, match="Upgrade jax-wheels"):
        read_record(wheel)
    with pytest.raises(Error, match="Upgrade jax-wheels"):
        relabel(wheel, tmp_path / "out", label="x")


@pytest.mark.parametrize("data", [b"", b"[]", b'{"format": 1}', b"\xff\xfe"])
def test_a_damaged_record_is_named(tmp_path, data):
    wheel = make_wheel(tmp_path, "demo", "1.0")
    sidecar(wheel).write_bytes(data)
    with pytest.raises(Error, match="build record cannot be read"):
        read_record(wheel)
