"""The routes behind the page. A seat's `link` is its secret, and all that a request may do follows from it."""

import asyncio
import io
import json
import mimetypes
import os
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import segno
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from ...agents.base import Agent
from ...envs.game import Game
from ...envs.render import DECK
from ...envs.render.scene import Scene
from ...envs.rules import MAX_PLAYERS, Rules
from ...support.checks import InputError, printable
from ...support.seeds import seed_or_secret
from ..match.advice import hint, reviewed
from ..match.folder import DataFolder
from ..match.language import LANGUAGES, Language, sentence, words
from ..match.results import Results
from ..match.saved import Deed
from ..match.seats import HOST, NAMES
from ..match.story import Refusal
from .clock import Pace
from .guard import Guard, is_loopback
from .lobby import Lobby
from .offer import offer
from .room import Room, Trouble, think
from .view import hint_view, review_view

MAX_MATCHES = 100
IDLE_SECONDS = 3600
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Body(BaseModel):
    """A request's JSON: no unknown keys, and no conversions between types."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NewMatch(Body):
    """The arguments of `Match`. The seed is text, since JavaScript rounds large numbers."""

    rules: dict[str, int | bool]
    opponents: Annotated[list[str], Field(max_length=MAX_PLAYERS)]
    seed: Annotated[str, Field(pattern=r"^[0-9]{1,39}$")] | None = None
    name: str = NAMES[HOST]
    friends: Annotated[list[int], Field(max_length=MAX_PLAYERS)] = []
    hints: bool | None = None


class Guest(Body):
    name: str


class Command(Body):
    """One command. "act" takes the `action`, "talk" the `text`, "share" the `counts` and "give_to_bot" the `seat`."""

    version: int
    """Of the table that the person saw. It makes a stale or doubled request harmless."""
    do: Literal["act", "advance", "talk", "share", "next_game", "give_to_bot", "come_back"]
    action: int = -1
    text: str = ""
    counts: list[int] = []
    seat: int = -1


def make_app(
    agents: Mapping[str, Agent],
    adviser: Agent,
    rules: Rules,
    lineup: Sequence[str],
    language: str | None = None,
    seed: int | None = None,
    host: str = "127.0.0.1",
    data: str | os.PathLike[str] | None = None,
    name: str | None = None,
    key: str | None = None,
    ready: Future[None] | None = None,
) -> FastAPI:
    """The page and its routes.

    Args:
        agents: The only opponents that a request may choose, by name.
        adviser: Gives the hints and reviews: a search, or a network to put under one.
        rules, lineup, language, name: What the page offers first.
        seed: For the first match that has neither friends nor a seed of its own. The form is not told it.
        host: The address that the server listens on.
        data: The folder for matches and records. By default, the platform's for user data.
        key: If there is one, a request needs it to start a match.
        ready: No match starts or goes on before this is done, so that the form can be read while the game compiles.
    """
    app, folder = FastAPI(openapi_url=None), DataFolder(data)  # without the schema, no docs that load from elsewhere
    app.add_middleware(Guard, host=host)
    _explain_errors(app)
    app.state.lobby = lobby = Lobby(agents, folder, MAX_MATCHES, IDLE_SECONDS)
    offered = offer(agents, rules, lineup, language) | {"local": is_loopback(host)}

    def has_key(request: Request) -> bool:
        return key is None or secrets.compare_digest(request.query_params.get("key", "").encode(), key.encode())

    async def compiled() -> None:
        if ready and not ready.done():
            await asyncio.shield(asyncio.wrap_future(ready))

    async def seated(link: str) -> tuple[Room, int]:
        await compiled()
        return lobby.seat(link)

    async def invited(link: str) -> Room:
        await compiled()
        return lobby.invited(link)

    @app.get("/deck.svg")
    async def get_deck() -> Response:
        return FileResponse(DECK)

    @app.get("/api/offer")
    async def get_offer(request: Request) -> dict[str, Any]:
        may_start = has_key(request)
        return offered | {"may_start": may_start, "name": name if may_start else None, "has_seed": seed is not None}

    @app.post("/api/matches")
    async def start(asked: NewMatch, request: Request, language: Language = "en") -> dict[str, Any]:
        nonlocal seed
        if not has_key(request):
            raise Trouble(403, "needs_key")
        if asked.friends and asked.seed is not None:
            raise Trouble(422, "seed_with_friends")
        await compiled()
        setup = asked.model_dump()
        setup["rules"] = asdict(Rules.from_options(asked.rules))
        setup["seed"] = seed_or_secret(int(asked.seed) if asked.seed else None if asked.friends else seed)
        room = await lobby.start(**setup)
        if room.match.seed == seed:  # once only, or one visitor's match would show the cards of another's
            seed = None
        return await room.view(HOST, language)

    @app.get("/api/invitations/{link}")
    async def look_at_invitation(link: str) -> dict[str, Any]:
        room = await invited(link)
        await room.settled()
        return {"people": [room.match.names[seat] for seat in room.match.people], "empty": len(room.match.empty)}

    @app.post("/api/invitations/{link}")
    async def join(link: str, guest: Guest, language: Language = "en") -> dict[str, Any]:
        room = await invited(link)
        return await room.view(await room.join(guest.name), language)

    @app.get("/api/invitations/{link}/qr.svg")
    async def qr_code(link: str, request: Request) -> Response:
        await invited(link)
        picture = io.BytesIO()
        segno.make_qr(f"{request.base_url}#join={link}").save(picture, "svg", light="white", omitsize=True)
        return Response(picture.getvalue(), media_type=_TYPES[".svg"])

    @app.get("/api/matches/{link}")
    async def look(link: str, language: Language = "en") -> dict[str, Any]:
        room, seat = await seated(link)
        return await room.view(seat, language)

    @app.get("/api/matches/{link}/events")
    async def watch(link: str, language: Language = "en", pace: Pace = "normal") -> Response:
        room, seat = await seated(link)

        async def events() -> AsyncIterator[str]:
            async for view in room.watch(seat, language, pace):
                yield f"data: {json.dumps(view, separators=(',', ':'))}\n\n"

        return StreamingResponse(events(), media_type="text/event-stream", headers={"x-accel-buffering": "no"})

    @app.delete("/api/matches/{link}")
    async def leave(link: str) -> dict[str, Any]:
        try:
            room, seat = await seated(link)
        except Trouble:  # it has gone already
            return {}
        await room.leave(seat)
        return {}

    @app.post("/api/matches/{link}")
    async def do(link: str, command: Command, language: Language = "en") -> dict[str, Any]:
        room, seat = await seated(link)
        if command.do == "advance":
            await room.advance(seat, command.version)
        elif command.do == "give_to_bot":
            await room.give_to_bot(command.seat, seat)
        elif command.do == "come_back":
            await room.come_back(seat)
        else:
            values: dict[str, Any] = {"act": command.action, "talk": command.text, "share": command.counts}
            await room.do(Deed(seat, command.do, values.get(command.do)), command.version)
        return await room.view(seat, language)

    @app.get("/api/matches/{link}/hint")
    async def get_hint(link: str, language: Language = "en", version: int | None = None) -> dict[str, Any]:
        room, seat = await seated(link)
        await room.settled()
        version = room.version if version is None else version
        room.require(seat, version)
        history, scene = room.match.history_for_hint(seat), Scene.of_game(room.match.game, seat)
        values = await think(adviser, hint, history, adviser)
        await room.do(Deed(seat, "hint"), version)
        return hint_view(values, scene, room.match.names, language)

    @app.get("/api/matches/{link}/games/{number}")
    async def get_record(link: str, number: int) -> Response:
        room, _ = await seated(link)
        await _finished(room, number)
        if not room.may_save:
            raise Trouble(409, "tells_later_deals")
        saved_as = {"content-disposition": f'attachment; filename="chupate-game-{number}.json"'}
        return Response(room.match.record(number - 1), media_type="application/json", headers=saved_as)

    @app.get("/api/matches/{link}/games/{number}/review")
    async def get_review(link: str, number: int, language: Language = "en") -> dict[str, Any]:
        room, seat = await seated(link)
        game = await _finished(room, number)
        made = room.reviews.get((seat, number))
        if made is None or (made.done() and made.exception()):
            made = room.reviews[seat, number] = think(adviser, reviewed, game.seen_by(seat), adviser)
        return review_view(await asyncio.shield(made), room.match.names, language)  # another tab may wait for it too

    results = Results(folder)

    @app.get("/api/matches/{link}/results")
    async def get_results(link: str) -> dict[str, Any]:
        room, seat = await seated(link)
        return await results.totals(room.match.names[seat])

    @app.get("/api/matches/{link}/rating")
    async def get_rating(link: str) -> dict[str, Any]:
        room, seat = await seated(link)
        return await results.rating(room.match.names[seat])

    for suffix, kind in _TYPES.items():  # some Windows machines call .js plain text, which never runs
        mimetypes.add_type(kind, suffix)
    # Some installers link each file to a store of their own.
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True))
    return app


async def _finished(room: Room, number: int) -> Game:
    """A match's game by its number, from 1, if it is over."""
    await room.settled()
    if not 1 <= number <= len(room.match.games) or not room.match.games[number - 1].over:
        raise Trouble(409, "unfinished")
    return room.match.games[number - 1]


def _explain_errors(app: FastAPI) -> None:
    async def refuse(request: Request, error: Exception) -> JSONResponse:
        language = asked if (asked := request.query_params.get("language", "")) in LANGUAGES else "en"
        status, message = 422, str(error)
        if isinstance(error, Trouble):
            status, message = error.status, words(language)["troubles"][error.key]
        elif isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        elif isinstance(error, Refusal):
            message = sentence(error.line, language, NAMES)
        elif isinstance(error, RequestValidationError):
            first = error.errors()[0]
            message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        return JSONResponse({"error": printable(message)}, status)

    for kind in (Trouble, HTTPException, InputError, RequestValidationError):
        app.add_exception_handler(kind, refuse)
