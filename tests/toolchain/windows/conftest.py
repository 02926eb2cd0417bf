import pytest

from build_support.toolchain.windows import system
from tests.toolchain.windows.machine import Machine

_CHOICES = """
    VCINSTALLDIR VCTOOLSVERSION VISUALSTUDIOVERSION WINDOWSSDKDIR WINDOWSSDKVERSION BAZEL_VC
    BAZEL_VC_FULL_VERSION BAZEL_WINSDK_FULL_VERSION BAZEL_LLVM BAZEL_SH
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with one drive and nothing installed, whatever the real one has."""
    empty = Machine(tmp_path / "C")
    empty.drive.mkdir()
    for name in _CHOICES.split():
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(empty.drive))
    monkeypatch.setenv("USERPROFILE", str(empty.drive / "Users" / "me"))
    monkeypatch.setenv("PROGRAMFILES", str(empty.program_files))
    monkeypatch.setenv("PROGRAMFILES(X86)", str(empty.program_files_x86))
    monkeypatch.setattr(system, "fixed_drives", lambda: [empty.drive])
    monkeypatch.setattr(system, "registry_value", lambda key, name: None)
    return empty
