"""The routes behind the page. Handlers are coroutines that never wait, so requests cannot interleave."""

import secrets
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from ..agents.base import Agent
from ..agents.foreign import AgentError
from ..agents.network import NetworkAgent
from ..envs.rules import MAX_PLAYERS, Rules
from ..support.checks import InputError, one_of, printable
from .guard import Guard
from .language import LANGUAGES, Language, sentence, words
from .match import MAX_TALK, NAMES, PERSON, Match, Refusal
from .view import view

MAX_MATCHES = 100
IDLE_SECONDS = 3600


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewMatch(Body):
    rules: dict[str, int | bool]
    opponents: Annotated[list[str], Field(max_length=MAX_PLAYERS)]
    seed: Annotated[str, Field(pattern=r"^[0-9]{1,19}$")] | None = (
        None  # as text, since JavaScript rounds large numbers
    )


class Deed(Body):
    version: int
    """Of the position that the person saw. It makes a stale or doubled request harmless."""
    do: Literal["act", "advance", "talk", "share", "next_game"]
    action: int = -1
    text: str = ""
    counts: list[int] = []


@dataclass
class Seating:
    match: Match
    version: int = 0
    touched: float = field(default_factory=time.monotonic)


class Lobby:
    """The open matches, under names that cannot be guessed."""

    def __init__(self) -> None:
        self._seatings: dict[str, Seating] = {}

    def add(self, match: Match) -> str:
        if len(self._seatings) >= MAX_MATCHES:
            idle = time.monotonic() - IDLE_SECONDS
            done = [name for name, its in self._seatings.items() if its.match.waiting == "over" or its.touched < idle]
            if not done:
                raise HTTPException(429, f"{MAX_MATCHES} matches are open, which is the limit. Finish one first.")
            self.remove(done[0])
        name = secrets.token_urlsafe(16)
        self._seatings[name] = Seating(match)
        return name

    def find(self, name: str) -> Seating:
        if name not in self._seatings:
            raise HTTPException(404, "There is no such match. Start a new one.")
        self._seatings[name].touched = time.monotonic()
        return self._seatings[name]

    def remove(self, name: str) -> None:
        self._seatings.pop(name, None)


def make_app(
    agents: Mapping[str, Agent],
    adviser: NetworkAgent,
    rules: Rules,
    lineup: Sequence[str],
    language: str | None = None,
    seed: int | None = None,
    host: str = "127.0.0.1",
) -> FastAPI:
    """A request chooses among `agents` alone. The rules, line-up, language and seed are what the page offers first."""
    app, lobby = FastAPI(openapi_url=None), Lobby()  # without the schema there are no docs, which load from elsewhere
    app.add_middleware(Guard, host=host)
    _explain_errors(app)
    offer = {
        "agents": list(agents),
        "rules": asdict(rules),
        "opponents": list(lineup),
        "language": language,
        "seed": None if seed is None else str(seed),
        "names": NAMES,
        "max_talk": MAX_TALK,
        "words": {each: words(each) for each in LANGUAGES},
    }

    def shown(name: str, language: str) -> dict[str, Any]:
        seating = lobby.find(name)
        return {"id": name, "version": seating.version, **view(seating.match, language)}

    @app.get("/api/offer")
    async def get_offer() -> dict[str, Any]:
        return offer

    @app.post("/api/matches")
    async def start(asked: NewMatch, language: Language = "en") -> dict[str, Any]:
        opponents = [agents[one_of("opponent", name, agents)] for name in asked.opponents]
        match = Match(Rules.from_options(asked.rules), opponents, None if asked.seed is None else int(asked.seed))
        return shown(lobby.add(match), language)

    @app.get("/api/matches/{name}")
    async def look(name: str, language: Language = "en") -> dict[str, Any]:
        return shown(name, language)

    @app.delete("/api/matches/{name}")
    async def leave(name: str) -> dict[str, Any]:
        lobby.remove(name)
        return {}

    @app.post("/api/matches/{name}")
    async def do(name: str, deed: Deed, language: Language = "en") -> dict[str, Any]:
        seating = lobby.find(name)
        if deed.version != seating.version:
            raise HTTPException(409, "The table has moved on since that was sent, so nothing was done.")
        arguments = {"act": [deed.action], "talk": [deed.text], "share": [deed.counts]}.get(deed.do, [])
        getattr(seating.match, deed.do)(*arguments)  # type: ignore[misc]
        seating.version += 1
        return shown(name, language)

    @app.get("/api/matches/{name}/hint")
    async def hint(name: str, language: Language = "en") -> dict[str, Any]:
        return lobby.find(name).match.hint(adviser)._asdict()

    @app.get("/api/matches/{name}/games/{number}")
    async def record(name: str, number: int) -> Response:
        match = lobby.find(name).match
        if not 1 <= number <= len(match.games) or not match.games[number - 1].over:
            raise HTTPException(409, "A game can be saved once it is over: its record shows every hand.")
        saved_as = {"content-disposition": f'attachment; filename="chupate-game-{number}.json"'}
        return Response(match.record(number - 1), media_type="application/json", headers=saved_as)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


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
