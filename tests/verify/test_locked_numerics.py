import sys
from pathlib import Path

from build_support.verify.suites import locked_numerics


def test_jaxs_tests_get_the_numpy_of_the_lock_file_for_this_python(tmp_path):
    assert locked_numerics(tmp_path, Path(sys.executable)) == []
    (tmp_path / "build").mkdir()
    lines = [
        'numpy==2.0.0 ; python_version <= "3.12" \\',
        "  --hash=a",
        "numpy-x==1",
        "scipy==1.13.1",
    ]
    lock = tmp_path / "build" / f"requirements_lock_3_{sys.version_info[1]}.txt"
    lock.write_text("\n".join(lines))
    assert locked_numerics(tmp_path, Path(sys.executable)) == [
        'numpy==2.0.0 ; python_version <= "3.12"',
        "scipy==1.13.1",
    ]
