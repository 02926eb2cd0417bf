import random
import tomllib

import pytest

from build_support.base.paths import PACKAGE
from build_support.releases.__main__ import entry
from build_support.releases.jax import releases, releases_in
from tests.support.standin import commit, make_checkout

TEXT = (PACKAGE / "releases" / "jax.toml").read_text("utf-8")


def test_a_backport_gets_the_facts_of_its_own_series_and_changes_no_other():
    backport = '[release."0.6.3"]\ncommit = "c"\nxla = "x"\nbazel = "7.4.9"\n'
    found = releases_in(tomllib.loads(TEXT + backport))
    added = found.pop("0.6.3")
    assert (added.bazel, added.python) == ("7.4.9", releases()["0.6.2"].python)
    assert not added.wheel_rule
    assert found == releases()


def test_the_order_of_the_tables_does_not_matter():
    tables = tomllib.loads(TEXT)
    for name in ("since", "release"):
        entries = list(tables[name].items())
        random.Random(1).shuffle(entries)
        tables[name] = dict(entries)
    assert list(releases_in(tables).items()) == list(releases().items())


def test_a_misspelt_fact_is_an_error():
    with pytest.raises(ValueError, match="hermetic_cuda"):
        releases_in(tomllib.loads(TEXT + '[since."0.6.3"]\nhermetic_cuda = true'))


def test_one_command_lists_a_new_release(tmp_path):
    checkout = make_checkout(tmp_path / "jax", "9.1.0")
    (checkout / ".bazelversion").write_text("11.0.0\n")
    head = commit(checkout)
    added = releases_in(tomllib.loads(TEXT + entry(checkout)))["9.1.0"]
    assert (added.commit, added.bazel) == (head, "11.0.0")
