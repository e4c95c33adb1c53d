"""A real server and a real Chromium, for the tests that need them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright
from routes import listening, same_secret
from websockets.sync.client import connect

from chupate.agents import load_agent
from chupate.envs import Game, Rules
from chupate.play.match.storage import DataFolder
from chupate.play.web.lobby import Lobby
from chupate.play.web.routes import make_app
from chupate.play.web.view import page_config

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LONG_NAMES = ["runs/experiment-lr3e-4-seed1", "runs/experiment-lr3e-4-seed2"]
PLAYABLE = "#hand [aria-disabled=false]"
# Plays as fast as it is asked. It stops at a version of the table, or at the end of the match.
PLAY_ON = """(stopAt) => {
  const next = { card: "#hand [aria-disabled=false]", suit: "#suits button", ultima: "#ultima", call_out: "#call-out",
                 share: "#share-out", next_game: "#next-game" };
  let answered, since;
  const timer = setInterval(() => {
    const { waiting, version } = document.getElementById("table").dataset;
    window.done = waiting === "over" || Number(version) >= stopAt;
    if (window.done) return clearInterval(timer);
    if (!next[waiting] || (version === answered && Date.now() - since < 600)) return;
    [answered, since] = [version, Date.now()];
    (document.querySelector(next[waiting]) ?? document.getElementById("draw")).click();
  }, 20);
  window.done = false;
}"""


@contextlib.contextmanager
def served(*flags, killed=False):
    """The address of `chupate play --web`. It is then `killed`, or else must end cleanly on Ctrl-C."""
    # Its secret seed is always one that deals a short match.
    same_deals = (
        "import runpy, secrets; secrets.randbelow = lambda _: 214; runpy.run_module('chupate.cli', None, '__main__')"
    )
    command = [sys.executable, "-c", same_deals, "play", "--web", *flags]
    no_desktop = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "BROWSER"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=no_desktop) as server:
        try:
            yield server.stdout.readline().split()[4]
        finally:
            server.kill() if killed else server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0 or killed


class Server(contextlib.ExitStack):
    """The page's server on a thread of this process, so that a test can set its tables and pause it."""

    def __init__(self, data):
        super().__init__()
        agents = {name: load_agent("heuristic") for name in ("heuristic", *LONG_NAMES)}
        for name, agent in agents.items():
            agent.name = name
        agents |= {"cfr": load_agent("cfr"), "random": load_agent("random")}
        config = page_config(agents, Rules(4, speech=True), ["heuristic", "random"])
        app = make_app(Lobby(agents, DataFolder(data)), load_agent("search-32", seed=0), config)
        self._running = threading.Event()
        self._running.set()

        async def unless_paused(scope, receive, send):
            self._running.wait()  # this holds the whole event loop up, as a stopped process would
            await app(scope, receive, send)

        unless_paused.state = app.state
        self.lobby = app.state.lobby
        self.address = self.enter_context(listening(unless_paused))

    @contextlib.contextmanager
    def paused(self):
        self._running.clear()
        try:
            yield
        finally:
            self._running.set()

    def address_of(self, link, seat):
        """That of another seat at the same table."""
        table = self.lobby.find(link)[0]
        return f"{self.address}#seat={table.id}.{table.saved.secrets[seat]}"

    def seat(self, page, game, pace="slow", friends=(), **new):
        """Show a game that was set up by hand, with these friends' names in the next seats. Returns the match."""

        def post(route, **body):
            return page.request.post(f"{self.address}api/{route}", data=body).json()

        new |= {"rules": vars(game.rules), "opponents": LONG_NAMES[: game.rules.players - 1]}
        new |= {"friends": list(range(1, len(friends) + 1))} if friends else {"seed": "0"}
        with same_secret():
            host = post("matches", **new)
        for name in friends:
            post(f"invitations/{host['invitation']}", name=name)
        match = self.lobby.find(host["id"])[0].match
        match.games[-1] = game
        match.record = lambda index: "{}"  # it follows from no seed
        page.evaluate("([link, pace]) => { localStorage.pace = pace; location = `/#seat=${link}` }", [host["id"], pace])
        page.wait_for_selector(f"#table[data-match='{host['id']}']")
        return match


def position(*hands, top="6o", **options):
    return Game.position(hands, top, **options)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


@contextlib.contextmanager
def firefox_at(address):
    """Yields a function that waits until some JavaScript is truthy. Playwright cannot drive a stock Firefox."""
    Path("profile").mkdir()
    Path("profile/user.js").write_text('user_pref("network.dns.forceResolve", "127.0.0.1");')  # no calls home
    command = [FIREFOX, "--headless", "--profile", "profile", "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, contextlib.ExitStack() as stack:
        stack.callback(process.terminate)
        remote = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
        socket = stack.enter_context(connect(f"{remote}/session", proxy=None))

        def call(method, **params):
            socket.send(json.dumps({"id": 1, "method": method, "params": params}))
            return json.loads(socket.recv(300))["result"]

        def until(script):
            wait = f"new Promise(function f(done) {{ const v = {script}; v ? done(v) : setTimeout(f, 50, done) }})"
            return call("script.evaluate", expression=wait, target={"context": tab}, awaitPromise=True)["result"]

        call("session.new", capabilities={})
        tab = call("browsingContext.create", type="tab")["context"]
        call("browsingContext.navigate", context=tab, url=address, wait="complete")
        yield until


def press(page, selector):
    """By keyboard, since a script's quick clicks on one spot would rightly count as a double click."""
    page.keyboard.press("Shift")  # and another key between, so that two are no double press
    page.press(selector, "Enter")


def deal(page, players, seed, pace="instant"):
    page.select_option("#setup [name=players]", str(players))
    page.fill("#setup [name=seed]", str(seed))
    press(page, "#start")
    page.wait_for_selector("#hand .card")
    page.select_option("#pace", pace)


def waiting(page):
    """Let the bots play, and return what is then asked of the person."""
    return page.wait_for_selector("#table[data-waiting]:not([data-waiting=bot], [data-waiting=others])").get_attribute(
        "data-waiting"
    )


@contextlib.contextmanager
def a_move(page):
    """Wait until what is done inside has been answered."""
    version = page.get_attribute("#table", "data-version")
    yield
    page.wait_for_selector(f"#table:not([data-version='{version}'])")


def say(page, text):
    page.fill("#talk-text", text)
    press(page, "#talk-text")
    page.wait_for_function("() => !document.getElementById('talk-text').value")


def opened(page, address):
    page.goto(address)
    page.wait_for_selector("dialog[open], #table[data-waiting]")
    return page


def own_moves(match):
    return [event.action for event in match.game.history if event.seat == 0]


def play_on(pages, stop_at=10**6):
    for page in pages:
        page.evaluate(PLAY_ON, stop_at)
    for page in pages:
        page.wait_for_function("() => window.done", polling=100, timeout=300_000)
