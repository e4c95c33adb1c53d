"""A real server and a real Chromium, for the tests that need them."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading

import uvicorn
from playwright.sync_api import sync_playwright

from chupate.agents import load_agent
from chupate.envs import Game, Rules
from chupate.play import web
from chupate.play.match import Match

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LONG_NAMES = ["runs/experiment-lr3e-4-seed1", "runs/experiment-lr3e-4-seed2"]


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
        assert server.wait(60) == 0


class Server:
    """The page's server on a thread of this process, so that a test can set its tables, pause it and restart it."""

    def __init__(self):
        self.agents = {name: load_agent("heuristic") for name in ("heuristic", *LONG_NAMES)}
        for name, agent in self.agents.items():
            agent.name = name
        self.agents["cfr"] = load_agent("cfr")
        self.agents["random"], self.adviser = load_agent("random"), load_agent("search-32", seed=0)
        self._port, self._running = 0, threading.Event()
        self._running.set()
        self.start()

    def start(self):
        app = web.make_app(self.agents, self.adviser, Rules(4, speech=True), ["heuristic", "random"])

        async def unless_paused(scope, receive, send):
            self._running.wait()  # this holds the whole event loop up, as a stopped process would
            await app(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", self._port))
        self.lobby, self._port = app.state.lobby, listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self._port}/"
        self._server = uvicorn.Server(uvicorn.Config(unless_paused, log_level="warning", ws="none", lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    @contextlib.contextmanager
    def paused(self):
        self._running.clear()
        try:
            yield
        finally:
            self._running.set()

    def seat(self, page, game, pace="slow"):
        """Show a game that was set up by hand on an open page, as another tab's new match. Returns the match."""
        match = Match(game.rules, [self.agents[name] for name in LONG_NAMES[: game.rules.players - 1]], seed=0)
        match.games[-1] = game
        name = self.lobby.add(match, 10_000, 0)
        page.select_option("#pace", pace, force=True)
        page.evaluate(
            "name => { localStorage.match = name; dispatchEvent(new StorageEvent('storage', { key: 'match' })) }", name
        )
        page.wait_for_selector(f"#table[data-match='{name}']")
        return match


def position(*hands, top="6o", **options):
    return Game.position(hands, top, **options)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


def press(page, selector):
    """By keyboard, since a script's quick clicks on one spot would rightly count as a double click."""
    page.press(selector, "Enter")


def deal(page, players, seed, pace="instant"):
    page.select_option("#setup [name=players]", str(players))
    page.fill("#setup [name=seed]", str(seed))
    press(page, "#start")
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
    page.fill("#talk-text", text)
    page.press("#talk-text", "Enter")
    page.wait_for_function("() => !document.getElementById('talk-text').value")
