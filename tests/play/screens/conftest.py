"""One server does for all tests, and one tab for most, since a new profile takes seconds to open."""

import contextlib
import os
import re

import pytest
from browser import (
    CHROMIUM,
    Server,
    chromium,
    opened,
)

from chupate.play.web import room


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM and not os.environ.get("CHUPATE_REQUIRE_BROWSER"):
        pytest.skip("no chromium on the path: browser not tested")
    assert CHROMIUM, "chromium is required, and is not on the path"
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Its time to speak runs out only where a test says so, however busy the machine is."""
    with pytest.MonkeyPatch.context() as patch, Server(tmp_path_factory.mktemp("data")) as running:
        patch.setattr(room, "SPEECH_SECONDS", dict.fromkeys(room.SPEECH_SECONDS, 1000))
        yield running


@pytest.fixture(scope="package")
def faults():
    return []


@pytest.fixture(autouse=True)
def no_script_fails_or_asks_another_server(faults):
    faults.clear()
    yield
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []


def watched_tab(context, address, faults):
    page, origin = context.new_page(), re.split("[?#]", address)[0]
    page.set_default_timeout(90_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
    return page


@pytest.fixture
def new_browser(browser, server, faults):
    """Makes a profile, as a function that opens its tabs."""
    with contextlib.ExitStack() as profiles:

        def make(**options):
            context = profiles.enter_context(browser.new_context(**options))
            return lambda address=server.address: opened(watched_tab(context, address, faults), address)

        yield make


@pytest.fixture(scope="package")
def shared_tab(browser, server, faults):
    with browser.new_context() as context:
        tab = watched_tab(context, server.address, faults)
        tab.goto(f"{server.address}icon.svg")
        yield tab


@pytest.fixture
def page(shared_tab, server):
    """A tab that remembers nothing. It loads the page only for `server.seat` or `setup_form`."""
    shared_tab.set_viewport_size({"width": 1280, "height": 720})
    yield shared_tab
    shared_tab.unroute_all()
    shared_tab.emulate_media(reduced_motion="no-preference")
    shared_tab.goto(f"{server.address}icon.svg")  # where no script stores anything again
    shared_tab.evaluate("localStorage.clear(), sessionStorage.clear()")


@pytest.fixture
def setup_form(page, server):
    opened(page, server.address)
