"""The routes behind the page. A seat's `link` is its secret, and all that a request may do follows from it."""

import asyncio
import io
import json
import mimetypes
import secrets
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import segno
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from ...envs.game import Game
from ...envs.render.scene import DECK, Scene
from ...support.checks import InputError, printable
from ...support.seeds import seed_or_secret
from ..match.advice import Adviser, rating, review_game, totals
from ..match.language import LANGUAGES, Json, Language, sentence, words
from ..match.seats import HOST, NAMES, clean_name
from ..match.storage import MatchSetup, new_secret
from ..match.story import Refusal
from .lobby import Lobby
from .room import AGENT_THREADS, Command, Pace, Room
from .serving import Guard, is_loopback
from .view import chances_view, review_view

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Results have their own threads, so that no bot and no save waits behind them.
_READING_THREAD, _RATING_THREAD = ThreadPoolExecutor(1), ThreadPoolExecutor(1)


class NewMatch(MatchSetup, strict=True):
    seed: str | None = Field(None, pattern=r"^[0-9]{1,39}$")  # as text, since JavaScript rounds large numbers


class Guest(BaseModel, extra="forbid", strict=True):
    name: str
    secret: str = Field(default_factory=new_secret, pattern=r"^[A-Za-z0-9_-]{22,40}$")


def make_app(
    lobby: Lobby,
    adviser: Adviser,
    config: dict[str, Json],
    seed: int | None = None,
    host: str = "127.0.0.1",
    key: str | None = None,
    ready: Future[None] | None = None,
) -> FastAPI:
    """The page and its routes, for the matches of a `lobby`, with hints and reviews by an `adviser`.

    Args:
        config: From `page_config`.
        seed: For the first match that has neither friends nor a seed of its own. The page is not told it.
        host: The address that the server listens on.
        key: If there is one, a request needs it to start a match.
        ready: No match starts or goes on before this is done, so that the form can be read while the game compiles.
    """
    app = FastAPI(openapi_url=None)  # which also turns off the docs pages, whose scripts come from other sites
    app.add_middleware(Guard, host=host)
    app.state.lobby = lobby
    starting = asyncio.Lock()
    for kind in (HTTPException, InputError, RequestValidationError):
        app.add_exception_handler(kind, _explain_error)

    def has_key(request: Request) -> bool:
        return key is None or secrets.compare_digest(request.query_params.get("key", "").encode(), key.encode())

    async def compiled() -> None:
        if ready and not ready.done():
            await asyncio.shield(asyncio.wrap_future(ready))

    async def find(link: str, invitation: bool = False) -> tuple[Room, int]:
        await compiled()
        return lobby.find(link, invitation)

    @app.get("/deck.svg")
    async def get_deck() -> Response:
        return FileResponse(DECK)

    @app.get("/api/config")
    async def get_config(request: Request) -> Response:
        server = {"local": is_loopback(host), "has_seed": seed is not None, "may_start": has_key(request)}
        return JSONResponse(config | server | {"name": config["name"] if has_key(request) else None})

    @app.post("/api/matches")
    async def start(new: NewMatch, request: Request, language: Language = "en") -> Response:
        nonlocal seed
        if not has_key(request):
            raise HTTPException(403, "needs_key")
        if new.friends and new.seed is not None:
            raise HTTPException(422, "seed_with_friends")
        await compiled()
        async with starting:  # the seed is used once only, or one visitor's match would show the cards of another's
            typed = int(new.seed) if new.seed else None if new.friends else seed
            room = await lobby.start(new, seed_or_secret(typed))
            if room.match.seed == seed:
                seed = None
        return JSONResponse(await room.view(HOST, language))

    @app.get("/api/invitations/{link}")
    async def get_invitation(link: str) -> Response:
        room, _ = await find(link, invitation=True)
        await room.wait_until_saved()
        people = [room.match.names[seat] for seat in room.match.people]
        return JSONResponse({"people": people, "empty": len(room.match.open)})

    @app.post("/api/invitations/{link}")
    async def join(link: str, guest: Guest, language: Language = "en") -> Response:
        room, _ = await find(link, invitation=True)
        return JSONResponse(await room.view(await room.join(guest.name, guest.secret), language))

    @app.get("/api/invitations/{link}/qr.svg")
    async def get_qr_code(link: str, request: Request) -> Response:
        await find(link, invitation=True)
        picture = io.BytesIO()
        segno.make_qr(f"{request.base_url}#join={link}").save(picture, "svg", light="white", omitsize=True)
        return Response(picture.getvalue(), media_type=_TYPES[".svg"])

    @app.get("/api/matches/{link}")
    async def get_view(link: str, language: Language = "en") -> Response:
        room, seat = await find(link)
        return JSONResponse(await room.view(seat, language))

    @app.get("/api/matches/{link}/events")
    async def watch(link: str, language: Language = "en", pace: Pace = "normal") -> Response:
        room, seat = await find(link)
        views = room.watch(seat, language, pace)
        events = (f"data: {json.dumps(view, separators=(',', ':'))}\n\n" async for view in views)
        return StreamingResponse(events, media_type="text/event-stream", headers={"x-accel-buffering": "no"})

    @app.delete("/api/matches/{link}")
    async def leave(link: str, sequel: str = "") -> Response:
        if sequel:
            await find(sequel, invitation=True)
        try:
            room, seat = await find(link)
        except HTTPException:  # the match has gone already
            return JSONResponse({})
        await room.leave(seat, sequel)
        return JSONResponse({})

    @app.post("/api/matches/{link}")
    async def post_command(link: str, command: Command, language: Language = "en") -> Response:
        room, seat = await find(link)
        await room.handle(seat, command)
        return JSONResponse(await room.view(seat, language))

    @app.get("/api/matches/{link}/hint")
    async def get_hint(link: str, language: Language = "en", version: int | None = None) -> Response:
        room, seat = await find(link)
        await room.wait_until_saved()
        version = room.version if version is None else version
        room.check_version(version)
        history, scene = room.match.history_for_hint(seat), Scene.of_game(room.match.game, seat)
        values = await asyncio.wrap_future(AGENT_THREADS.submit(adviser.action_values, history))
        await room.note_hint(seat, version)
        return JSONResponse(chances_view(values, scene, room.match.names, language))

    @app.get("/api/matches/{link}/games/{number}")
    async def get_record(link: str, number: int) -> Response:
        room, _ = await find(link)
        await _finished_game(room, number)
        if not room.may_save:
            raise HTTPException(409, "tells_later_deals")
        download = {"content-disposition": f'attachment; filename="chupate-game-{number}.json"'}
        return Response(room.match.record(number - 1), media_type="application/json", headers=download)

    @app.get("/api/matches/{link}/games/{number}/review")
    async def get_review(link: str, number: int, language: Language = "en") -> Response:
        room, seat = await find(link)
        history = (await _finished_game(room, number)).seen_by(seat)
        review = await asyncio.wrap_future(AGENT_THREADS.submit(review_game, history, adviser))
        return JSONResponse(review_view(review, room.match.names, language))

    @app.get("/api/results/{part}")
    async def results(part: Literal["totals", "rating"], request: Request, name: str = "", seat: str = "") -> Response:
        """Those of a seat's person, or for whoever has the key, of any name."""
        if seat:
            room, number = await find(seat)
            name = room.match.names[number]
        elif not has_key(request):
            raise HTTPException(403, "needs_key")
        work, thread = (totals, _READING_THREAD) if part == "totals" else (rating, _RATING_THREAD)
        answer = thread.submit(work, lobby.folder.path, clean_name(name) or NAMES[HOST])
        return JSONResponse(await asyncio.wrap_future(answer))

    for suffix, media_type in _TYPES.items():  # some Windows machines call .js plain text, which browsers do not run
        mimetypes.add_type(media_type, suffix)
    # Some installers put each file in place as a symbolic link.
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True, follow_symlink=True))
    return app


async def _finished_game(room: Room, number: int) -> Game:
    await room.wait_until_saved()
    if not 1 <= number <= len(room.match.games) or not room.match.games[number - 1].over:
        raise HTTPException(409, "unfinished")
    return room.match.games[number - 1]


async def _explain_error(request: Request, error: Exception) -> Response:
    language = asked if (asked := request.query_params.get("language", "")) in LANGUAGES else "en"
    status, message = 422, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, words(language)["errors"].get(error.detail, error.detail)
    elif isinstance(error, Refusal):
        message = sentence(error.line, language, NAMES)
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
    return JSONResponse({"error": printable(message)}, status)
