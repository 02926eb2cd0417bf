import tracemalloc
import zipfile

import pytest

from build_support.wheels import read
from build_support.wheels.integrity import check_integrity
from tests.support.wheels import make_wheel, members_of, pack, write_zip

INFO = "demo-1.0.dist-info"


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path, "demo", "1.0", files={"demo/a,b.py": "x = 1\n" * 50, "demo/é": ""})


def faults(path):
    return [fault.name for fault in check_integrity(path)]


def test_a_sound_wheel_has_no_fault(wheel):
    assert faults(wheel) == []


def test_every_truncation_is_named(wheel):
    data = wheel.read_bytes()
    for length in range(0, len(data), 7):
        wheel.write_bytes(data[:length])
        assert faults(wheel) == ["truncated"], length


@pytest.mark.slow
def test_no_flipped_byte_changes_the_contents_unnoticed(wheel):
    data, before = wheel.read_bytes(), members_of(wheel)
    noticed = 0
    for offset in range(len(data)):
        wheel.write_bytes(data[:offset] + bytes([data[offset] ^ 0x41]) + data[offset + 1 :])
        if faults(wheel):
            noticed += 1
        else:
            assert members_of(wheel) == before, offset
    assert noticed > len(data) / 2


def test_an_error_page_saved_as_a_wheel(wheel):
    wheel.write_text("<html>403</html>")
    assert faults(wheel) == ["not-a-wheel"]


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("demo-1.0+cuda12.cudnn89-py3-none-any.whl", "renamed-only"),
        ("demo-1.1-py3-none-any.whl", "wrong-name"),
        ("other-1.0-py3-none-any.whl", "wrong-name"),
        ("demo.whl", "bad-name"),
    ],
)
def test_renaming_is_named(wheel, name, fault):
    assert faults(wheel.rename(wheel.with_name(name))) == [fault]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"demo/a,b.py": "x = 2\n" * 50}, "corrupt"),
        ({"demo/extra.py": ""}, "bad-record"),
        ({"demo/é": None}, "missing-file"),
        ({f"{INFO}/RECORD": "one,two\n"}, "bad-record"),
        ({f"{INFO}/RECORD": None}, "bad-metadata"),
        ({f"{INFO}/METADATA": "Name: demo\n"}, "bad-metadata"),
        ({"other-1.dist-info/METADATA": ""}, "bad-metadata"),
    ],
)
def test_contents_must_match_record(wheel, change, fault):
    members = members_of(wheel) | change
    write_zip(wheel, {name: data for name, data in members.items() if data is not None})
    assert faults(wheel) == [fault]


@pytest.mark.parametrize("member", ["../x", "a/../../x", "/etc/x", "C:/x", "a\\..\\x", "a\nb"])
def test_paths_that_escape_are_unsafe(wheel, member):
    pack(wheel, members_of(wheel) | {member: ""}, INFO)
    assert "unsafe-path" in faults(wheel)


def test_links_and_members_that_are_there_twice_are_unsafe(wheel):
    link = zipfile.ZipInfo("demo/link")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr(link, "/etc")
        with pytest.warns(UserWarning, match="Duplicate"):
            archive.writestr("demo/é", "")
    details = " ".join(f.detail for f in check_integrity(wheel) if f.name == "unsafe-path")
    assert "symbolic link" in details
    assert "twice" in details


def test_a_huge_claim_is_refused_before_anything_is_unpacked(wheel):
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("demo/bomb", "")
        archive.getinfo("demo/bomb").file_size = read.MAX_UNPACKED + 1
    assert faults(wheel) == ["too-large"]


@pytest.mark.slow
def test_too_many_members_are_refused(wheel):
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("x", "")
        archive.filelist += [archive.getinfo("x")] * read.MAX_MEMBERS
    assert faults(wheel) == ["too-large"]


@pytest.mark.slow
@pytest.mark.parametrize("where", ["directory", "METADATA", "member"])
def test_memory_stays_small(wheel, where):
    if where == "directory":
        write_zip(wheel, {f"{number}{'x' * 60_000}": "" for number in range(150)})
    else:
        member = f"{INFO}/METADATA" if where == "METADATA" else "demo/big"
        pack(wheel, members_of(wheel) | {member: bytes(50 * 10**6)}, INFO)
    tracemalloc.start()
    try:
        found = faults(wheel)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found == ([] if where == "member" else ["too-large"])
    assert peak < 7 * 10**6
