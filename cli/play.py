"""chupate play"""

import contextlib
import errno
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, make_dataclass
from typing import TYPE_CHECKING, Any

from tyro.conf import FlagCreatePairsOff

from ..agents.base import Agent
from ..agents.loading import load_agent
from ..arena.reviewing import REVIEWER
from ..envs.game import Game
from ..envs.rules import SMALL_DECKS, Rules, smallest_deck
from ..play.language import Language
from ..play.offer import BY_STRENGTH
from ..play.tipsy import Tipsy
from ..play.view import review_view
from ..support.checks import InputError, whole
from ..support.seeds import seed_or_fresh
from .agent_options import Networks, read_agents
from .parsing import given, parse

if TYPE_CHECKING:
    from fastapi import FastAPI


def _table_options() -> Any:
    """A flag for each field of Rules, with the defaults of a party."""
    kinds = {each.name: FlagCreatePairsOff[bool] if each.type is bool else each.type for each in fields(Rules)}
    kinds |= {"deck": int | None, "speech": bool}
    defaults = vars(Rules()) | {"players": 4, "deck": None, "speech": True}
    helps = {each.name: dict(each.metadata) for each in fields(Rules)}
    helps["deck"] = {"help": f"{helps['deck']['help']} By default 40, or 48 for eight players."}
    made = [(name, kind, field(default=defaults[name], metadata=helps[name])) for name, kind in kinds.items()]
    return make_dataclass("TableOptions", made, frozen=True)


TableOptions: Any = _table_options()


@dataclass(frozen=True)
class Options(TableOptions):
    """Play a match against bots: one game for each seat."""

    opponents: tuple[str, ...] = ()
    """Any agents, which fill the other seats in turn. By default, ppo."""
    network: Networks = ()
    language: Language | None = None
    """By default English, or the browser's own."""
    seed: int | None = None
    """Governs the deals and the bots."""
    web: FlagCreatePairsOff[bool] = False
    """Play in a browser."""
    port: int = 8000
    """With --web. 0 picks a free one."""
    host: str = "127.0.0.1"
    """With --web: the address to listen on. Whoever can reach it can play."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "play", arguments, no_flags=True)
    if not options.web and given(arguments) & {"port", "host"}:
        raise InputError("--port and --host are for the browser's server. Add --web.")
    deck = smallest_deck(options.players) if options.deck is None else options.deck
    table = {name: getattr(options, name) for name in vars(Rules())} | {"deck": deck}
    if deck in SMALL_DECKS:
        table |= {name: getattr(Rules(), name) for name in {"players", "speech"} - given(arguments)}
    rules = Rules.from_options(table)
    seed, lineup = None if options.seed is None else seed_or_fresh(options.seed), options.opponents or ("ppo",)
    if len(lineup) >= rules.players and not options.web:
        raise InputError(f"{len(lineup)} opponents need --players {len(lineup) + 1}, or more.")
    listener = _listen(options.host, options.port) if options.web else None

    offered = options.opponents or (BY_STRENGTH if options.web else lineup)
    agents = {source.name: _warmed(source.load(), deck) for source in read_agents(offered, options.network)}
    adviser = load_agent(REVIEWER, seed=0)
    from ..agents.networks.running import torch_threads

    with torch_threads(1):  # one row at a time gains nothing from more
        if listener:
            from ..play.web import make_app

            _warm_adviser(adviser)
            _serve(make_app(agents, adviser, rules, lineup, options.language, seed, options.host), listener)
        else:
            from ..play.match import Match
            from ..play.terminal import Terminal

            Terminal(Match(rules, [agents[name] for name in lineup], seed), adviser, options.language or "en").play()


def _warmed(agent: Agent, deck: int) -> Agent:
    """Compiling, and a bot that cannot play at all, belong before the match."""
    game = Game(Rules(deck=deck) if deck in SMALL_DECKS else None, seed=0)
    game.step(Tipsy(agent, seed=0).act(game))
    while deck in SMALL_DECKS and not game.over:
        game.step(Tipsy(agent, seed=0).act(game))
    return agent


def _warm_adviser(adviser: Agent) -> None:
    """Load all that a hint or review needs. Imported later, it could meet a user's bot's changes to sys.path."""
    game = Game.position(["1o 3o 4c", "5o 7o 1e"], top="6o")
    game.step(game.legal_actions()[0])
    game.step(game.legal_actions()[0])
    game.penalise_slip(1)
    review_view(game.seen_by(0), adviser)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, whole("port", port, 0, 65535)), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by another `chupate play`. Choose another --port; 0 picks a free one."
            ) from None
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def _serve(app: "FastAPI", listener: socket.socket) -> None:
    import uvicorn

    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    print(f"The table is at {address}  (Ctrl-C closes it)", flush=True)
    # Without a desktop, Python would fall back on a text browser, which takes the terminal over.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])
