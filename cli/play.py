import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import Field, dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Any, cast

from ..agents.base import Agent
from ..agents.loading import load_agent
from ..arena.reviewing import REVIEWER
from ..envs.game import Game
from ..envs.rules import SMALL_DECKS, Rules, house_rules, smallest_deck
from ..play.match.advice import Adviser, review_game
from ..play.match.language import Language
from ..play.match.match import Match
from ..play.match.seats import HOST, MAX_NAME, NAMES, ScriptedSpeech, clean_name
from ..play.match.storage import DataFolder, new_secret
from ..play.web.view import BY_STRENGTH, page_config
from ..support.checks import InputError
from ..support.seeds import seed_or_secret
from ..support.system import torch_threads
from .options import Networks, read_agents


def _flag(rule: Field[Any]) -> tuple[str, Any, Any]:
    """A field of Rules as a flag, with the default of a party."""
    if rule.name == "deck":
        help = f"{rule.metadata['help']} By default 40, or 48 if the table needs them."
        return "deck", int | None, field(default=None, metadata={"help": help})
    default = {"players": 4, "speech": True}.get(rule.name, rule.default)
    return rule.name, rule.type, field(default=default, metadata=rule.metadata)


TableOptions: Any = make_dataclass("TableOptions", map(_flag, fields(Rules)), frozen=True)


@dataclass(frozen=True)
class Options(TableOptions):
    """Play a match against bots, or in a browser with friends too: one game for each seat."""

    opponents: tuple[str, ...] = ()
    """Any agents, which fill the other seats in turn. By default ppo, or under house rules ppo-house."""
    network: Networks = ()
    language: Language | None = None
    """By default English, or the browser's own."""
    seed: int | None = None
    """Governs the deals and the bots of your first match alone. A table with friends takes a secret one."""
    name: str | None = None
    """Yours, in the records of your games. By default, Person."""
    data: Path | None = None
    """The folder for finished games: by default CHUPATE_DATA, or one for user data. Live matches go in DATA-matches."""
    web: bool = False
    """Play in a browser."""
    port: int = 8000
    """With --web. 0 picks a free one."""
    host: str = "127.0.0.1"
    """With --web: the address to listen on. 0.0.0.0 lets friends on your network join."""


def main(options: Options, typed: set[str]) -> None:
    if not options.web and typed & {"port", "host"}:
        raise InputError("--port and --host are for the browser's server. Add --web.")
    deck = smallest_deck(options.players, options.cards_dealt) if options.deck is None else options.deck
    table = {name: getattr(options, name) for name in vars(Rules())} | {"deck": deck}
    if deck in SMALL_DECKS:
        table |= {name: getattr(Rules(), name) for name in {"players", "speech"} - typed}
    rules = Rules.from_options(table)
    seed = None if options.seed is None else seed_or_secret(options.seed)
    lineup = options.opponents or ("ppo-house" if house_rules(rules) else "ppo",)
    if len(lineup) >= rules.players and not options.web:
        raise InputError(f"{len(lineup)} opponents need --players {len(lineup) + 1}, or more.")
    if options.name is not None and not 0 < len(clean_name(options.name)) <= MAX_NAME:
        raise InputError(f"--name must have 1 to {MAX_NAME} characters.")
    (_in_browser if options.web else _in_terminal)(options, rules, lineup, seed)


def _in_terminal(options: Options, rules: Rules, lineup: Sequence[str], seed: int | None) -> None:
    opponents = [source.load() for source in read_agents(lineup, options.network)]
    for agent in opponents:
        _warm_up(agent, rules.deck)
    adviser = cast(Adviser, load_agent(REVIEWER, seed=0))
    from ..play.terminal import Terminal

    folder = DataFolder(options.data)
    with contextlib.suppress(OSError):  # the terminal can play without a writable folder
        folder.migrate()
    with torch_threads(1):  # one row at a time gains nothing from more
        match = Match(rules, opponents, seed, options.name or NAMES[HOST])
        Terminal(match, adviser, options.language or "en", folder).play()


def _in_browser(options: Options, rules: Rules, lineup: Sequence[str], seed: int | None) -> None:
    from ..play.web import serving

    sources, folder = read_agents(options.opponents or BY_STRENGTH, options.network), DataFolder(options.data)
    with serving.listen(options.host, options.port) as listener:
        try:
            folder.prepare()
        except OSError as error:
            raise InputError(f"Cannot write {error.filename}: {error.strerror}. Choose another --data.") from None
        key = None if serving.is_loopback(options.host) else new_secret()
        host, port = listener.getsockname()[:2]
        first, *others = serving.addresses(host, port, key)
        print(f"The table is at {first}  (Ctrl-C closes it)", *(f"and at {other}" for other in others), sep="\n")
        print(f"Games are kept in {folder.path}, and live matches, which are private, in {folder.matches}", flush=True)

        agents = {source.name: source.load() for source in sources}
        adviser = cast(Adviser, load_agent(REVIEWER, seed=0))
        from ..play.web.lobby import Lobby
        from ..play.web.routes import make_app

        with torch_threads(1):
            for name in options.opponents:  # a bot that cannot play at all is an error now, and not in a match
                _warm_up(agents[name].under(rules), rules.deck)
            ready: Future[None] = Future()
            built_in = [] if options.opponents else [agents[name] for name in (*lineup, *agents)]
            threading.Thread(target=_compile, args=[built_in, adviser, ready.set_result], daemon=True).start()
            config = page_config(agents, rules, lineup, options.language, options.name)
            app = make_app(Lobby(agents, folder), adviser, config, seed, options.host, key, ready)
            serving.open_browser(first)
            with contextlib.suppress(KeyboardInterrupt):
                serving.Server(app).run([listener])


def _warm_up(agent: Agent, deck: int) -> None:
    """Have an agent move before the match, so that it compiles now, or fails now if it cannot play."""
    game = Game(Rules(deck=deck) if deck in SMALL_DECKS else None, seed=0)
    while not game.history or (deck in SMALL_DECKS and not game.over):
        game.step(ScriptedSpeech(agent, seed=0).act(game))


def _compile(bots: Sequence[Agent], adviser: Adviser, can_play: Callable[[None], None]) -> None:
    """Compile while the form is read. numba compiles one thing at a time, so what a match needs comes first."""
    try:
        Game(seed=0).penalise_slip(0)
        game = Game.position(["1o 3o", "5o 7o 1e"], top="6o")
        while not game.over:
            game.step(game.legal_actions()[0])
        game.share_glasses([0, 0])
        history = game.seen_by(0)
        for bot in bots[:1]:
            _warm_up(bot, 40)
    finally:
        can_play(None)
    for bot in bots[1:]:
        _warm_up(bot, 40)
    review_game(history, adviser)
