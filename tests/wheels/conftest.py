import pytest

from tests.wheels.libraries import Sets, compile_library, fat_binary


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    common = folder / "libcanary_common.so"
    return {
        "plain": compile_library(common),
        "extension": compile_library(folder / "_canary.so", "", common),
        "pjrt": compile_library(folder / "pjrt.so", "void GetPjrtApi() {}" + fat_binary(80, 90)),
    }


@pytest.fixture
def sets(tmp_path, libraries):
    return Sets(tmp_path / "dist" / "cuda121", libraries)
