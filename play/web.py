"""The routes behind the page. A match changes only on the event loop, and agents think off it."""

import asyncio
import mimetypes
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from ..agents.base import Agent
from ..envs.answers import AgentError
from ..envs.game import Game
from ..envs.render import DECK
from ..envs.rules import MAX_PLAYERS, Rules
from ..support.checks import InputError, one_of, printable
from .guard import Guard
from .language import Language, sentence
from .lobby import Lobby
from .match import NAMES, PERSON, Match, Refusal
from .offer import offer
from .view import review_view, view

MAX_MATCHES = 100
IDLE_SECONDS = 3600
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Body(BaseModel):
    """A request's JSON: no unknown keys, and no conversions between types."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NewMatch(Body):
    """Asks for a match: its rules, the opponents' names and perhaps a seed, as text since JavaScript rounds."""

    rules: dict[str, int | bool]
    opponents: Annotated[list[str], Field(max_length=MAX_PLAYERS)]
    seed: Annotated[str, Field(pattern=r"^[0-9]{1,19}$")] | None = None


class Command(Body):
    """One command in a match. "act" takes the `action`, "talk" the `text` and "share" the `counts`."""

    version: int
    """Of the position that the person saw. It makes a stale or doubled request harmless."""
    do: Literal["act", "advance", "talk", "share", "next_game"]
    action: int = -1
    text: str = ""
    counts: list[int] = []


def make_app(
    agents: Mapping[str, Agent],
    adviser: Agent,
    rules: Rules,
    lineup: Sequence[str],
    language: str | None = None,
    seed: int | None = None,
    host: str = "127.0.0.1",
) -> FastAPI:
    """The page and its routes.

    Args:
        agents: The only opponents that a request may choose, by name.
        adviser: Gives the hints and reviews: a search, or a network to put under one.
        rules, lineup, language, seed: What the page offers first.
        host: The address that the server listens on.
    """
    app, lobby = FastAPI(openapi_url=None), Lobby()  # without the schema there are no docs, which load from elsewhere
    app.add_middleware(Guard, host=host)
    _explain_errors(app)
    app.state.lobby, offered = lobby, offer(agents, rules, lineup, language, seed)

    def shown(name: str, language: str) -> dict[str, Any]:
        opened = lobby.find(name)
        return {"id": name, "version": opened.version, **view(opened.match, language)}

    @app.get("/deck.svg")
    async def get_deck() -> Response:
        return FileResponse(DECK)

    @app.get("/api/offer")
    async def get_offer() -> dict[str, Any]:
        return offered

    @app.post("/api/matches")
    async def start(asked: NewMatch, language: Language = "en") -> dict[str, Any]:
        opponents = [agents[one_of("opponent", name, agents)] for name in asked.opponents]
        match = Match(Rules.from_options(asked.rules), opponents, None if asked.seed is None else int(asked.seed))
        return shown(lobby.add(match, MAX_MATCHES, IDLE_SECONDS), language)

    @app.get("/api/matches/{name}")
    async def look(name: str, language: Language = "en") -> dict[str, Any]:
        return shown(name, language)

    @app.delete("/api/matches/{name}")
    async def leave(name: str) -> dict[str, Any]:
        lobby.remove(name)
        return {}

    @app.post("/api/matches/{name}")
    async def do(name: str, command: Command, language: Language = "en") -> dict[str, Any]:
        opened = lobby.find(name)
        async with opened.busy:
            opened.require(command.version)
            match = opened.match
            if command.do == "advance":
                for bot in match.bots_to_act():
                    match.bot_acts(await lobby.think(bot.agent, bot.act, match.game))
            else:
                arguments = {"act": [command.action], "talk": [command.text], "share": [command.counts]}
                getattr(match, command.do)(*arguments.get(command.do, []))  # type: ignore[misc]
            opened.version += 1
        return shown(name, language)

    @app.get("/api/matches/{name}/hint")
    async def hint(name: str, language: Language = "en", version: int | None = None) -> dict[str, Any]:
        opened = lobby.find(name)
        async with opened.busy:
            opened.require(opened.version if version is None else version)
            values = await lobby.think(adviser, opened.match.hint, adviser)
        return {"choices": list(values.items()), "win_chance": max(values.values())}

    @app.get("/api/matches/{name}/games/{number}")
    async def record(name: str, number: int) -> Response:
        match = lobby.find(name).match
        _finished(match, number, "A game can be saved once it is over: its record shows every hand.")
        saved_as = {"content-disposition": f'attachment; filename="chupate-game-{number}.json"'}
        return Response(match.record(number - 1), media_type="application/json", headers=saved_as)

    @app.get("/api/matches/{name}/games/{number}/review")
    async def review(name: str, number: int) -> dict[str, Any]:
        opened = lobby.find(name)
        game = _finished(opened.match, number, "A game can be reviewed once it is over.")
        made = opened.reviews.get(number)
        if made is None or (made.done() and made.exception()):
            opened.reviews[number] = lobby.think(adviser, review_view, game.seen_by(PERSON), adviser)
        return await asyncio.shield(opened.reviews[number])  # another tab may be waiting for it too

    for suffix, kind in _TYPES.items():  # some Windows machines call .js plain text, which never runs
        mimetypes.add_type(kind, suffix)
    # Some installers link each file to a store of their own.
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True))
    return app


def _finished(match: Match, number: int, refusal: str) -> Game:
    """A match's game by its number, from 1, if it is over."""
    if not 1 <= number <= len(match.games) or not match.games[number - 1].over:
        raise HTTPException(409, refusal)
    return match.games[number - 1]


def _explain_errors(app: FastAPI) -> None:
    def refuse(request: Request, error: Exception) -> JSONResponse:
        status, message = 422, str(error)
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        elif isinstance(error, AgentError):  # its message names cards in the bot's hand
            print(printable(message), file=sys.stderr)
            status, message = 500, "A bot has failed. The terminal that runs the server says how."
        elif isinstance(error, Refusal):
            message = sentence(error.line, request.query_params.get("language", "en"), NAMES, PERSON)
        elif isinstance(error, RequestValidationError):
            first = error.errors()[0]
            message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        return JSONResponse({"error": printable(message)}, status)

    for kind in (HTTPException, InputError, RequestValidationError):
        app.add_exception_handler(kind, refuse)
