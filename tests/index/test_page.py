"""The page for people, in Chromium."""

import shutil
from contextlib import contextmanager

import pytest

from build_support.config.index import IndexSettings
from build_support.index.publish import publish
from build_support.index.serve import serving
from build_support.index.yank import yank
from tests.index.helpers import make_set, record, renamed_only
from tests.index.installing import RELEASE, Machine, release_and_nightly, stand_in_pypi
from tests.support.tools import require
from tests.support.wheels import make_wheel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("chromium")]
MARKUP = '</a><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    settings, dist = IndexSettings(to=str(folder)), folder / "dist"
    release_and_nightly(dist)
    make_set(dist, variant="cpu", package="canary", python="cp39", system="macosx_11_0_arm64")
    make_wheel(dist / "cpu", "tool", "1", record=record("k", cuda=MARKUP), requires_python=MARKUP)
    renamed_only(folder / "unstable/cuda121", tag="cp310-cp310-win_amd64")
    publish(settings, dist)
    yank(settings, ["1"], [], MARKUP)
    with serving(folder) as base:
        yield f"{base}/unstable"


@pytest.fixture(scope="module")
def visit(url):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("google-chrome") or require("chromium")
    # Nothing but loopback resolves, so the browser calls no one.
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

    @contextmanager
    def visit(**options):
        with browser.new_context(**options) as context:
            context.set_default_timeout(120_000)
            page, requests, errors = context.new_page(), [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(f"{url}/index.html")
            yield page
            assert (requests, errors) == ([f"{url}/index.html"], [])

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        yield visit
        browser.close()


def choose(page, *labels):
    for label in labels:
        page.locator("label").get_by_text(label, exact=True).click()
    return page.locator("pre:visible").all_inner_texts()


def test_the_copied_command_installs_the_chosen_set(visit, tmp_path):
    with visit(permissions=["clipboard-read", "clipboard-write"]) as page:
        (shown,) = choose(page, "12.1", "pip")
        page.locator("button:visible").click()
        page.get_by_text("Copied").wait_for()
        copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == shown
    with stand_in_pypi(tmp_path / "pypi") as pypi:
        machine = Machine(tmp_path / "machine", pypi, pip=True)
        machine.type(copied)
    assert machine.installed() == RELEASE


def test_choosing_needs_no_javascript(visit):
    with visit(java_script_enabled=False) as page:
        assert "+cuda129" in choose(page, "12.9")[0]
        assert not page.locator("#nothing").is_visible()
        assert "jax[cuda12]==0.4.30" in choose(page, "From PyPI")[0]
        (command,) = choose(page, "Windows", "3.10", "12.1", "uv")
        assert command.startswith("uv pip install")
        assert "numpy<2" in command
        assert choose(page, "12.9") == []
        assert page.locator("#nothing").is_visible()
        assert "canarylib" in choose(page, "macOS arm64", "3.9", "None (CPU)", "Poetry")[0]
        assert "not JAX" in page.locator("summary:visible").inner_text()


def test_the_table_shows_facts_and_keeps_text_as_text(visit):
    with visit() as page:
        assert page.locator("img").count() == 0
        assert page.locator("tr", has_text="tool-1").inner_text().count(MARKUP) == 2
        page.locator("#filter").fill("PLUGIN cuda129")
        cells = page.locator("tbody tr:visible td").all_inner_texts()
        assert cells[1:5] + cells[7:] == [
            "cuda129",
            "12.9",
            "9.1.1",
            "sm_80 compute_90",
            "compiled",
        ]


def test_it_fits_a_phone_in_light_and_dark(visit):
    backgrounds = set()
    for scheme in ("light", "dark"):
        with visit(viewport={"width": 360, "height": 740}, color_scheme=scheme) as page:
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
