"""A real server and a real Chromium, for the tests that need them."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextlib.contextmanager
def served(*flags):
    """The address of `chupate play --web`, which must end cleanly on Ctrl-C."""
    command = [sys.executable, "-m", "chupate.cli", "play", "--web", "--port", "0", *flags]
    no_desktop = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "BROWSER"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=no_desktop) as server:
        try:
            yield server.stdout.readline().split()[4]
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


def deal(page, players, seed, pace="instant"):
    page.select_option("#setup [name=players]", str(players))
    page.fill("#setup [name=seed]", str(seed))
    page.click("#start")
    page.wait_for_selector("#hand .card")
    page.select_option("#pace", pace)


def waiting(page):
    """Let the bots play, and return what is then asked of the person."""
    return page.wait_for_selector("#table[data-waiting]:not([data-waiting=bot])").get_attribute("data-waiting")


@contextlib.contextmanager
def a_move(page):
    """Wait until what is done inside has been answered."""
    version = page.get_attribute("#table", "data-version")
    yield
    page.wait_for_selector(f"#table:not([data-version='{version}'])")


def say(page, text):
    with a_move(page):
        page.fill("#talk-text", text)
        page.press("#talk-text", "Enter")
