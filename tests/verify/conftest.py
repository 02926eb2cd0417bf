from tests.wheels.conftest import libraries, sets  # noqa: F401
