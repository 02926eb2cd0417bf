"""A wheel that was right keeps its name and build key, or its user rebuilds for hours.

`keys.json` was written by a released jax-wheels. Add to it, but change an entry only to correct a
wrong wheel. `commands.json` may change with a fix: `pytest --rewrite-commands` writes it again.
"""

import json
from pathlib import Path

import pytest

from tests.compatibility.cells import make_sources, planned

KEYS = json.loads(Path(__file__).with_name("keys.json").read_bytes())
COMMANDS = Path(__file__).with_name("commands.json")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("sources"))
        make_sources()
        return Path.cwd()


@pytest.mark.parametrize("options", KEYS)
def test_a_cell_keeps_its_names_keys_and_command(cli, request, monkeypatch, sources, options):
    monkeypatch.chdir(sources)
    found = planned(cli, options)
    assert found.pop("keys") == KEYS[options]
    commands = json.loads(COMMANDS.read_bytes())
    if request.config.getoption("rewrite_commands"):
        commands[options] = found
        COMMANDS.write_bytes(f"{json.dumps(commands, indent=1)}\n".encode())
    assert found == commands[options]
