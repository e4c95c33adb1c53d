"""A load test of `chupate play --web`, on loopback: how long a move takes to reach the others' screens.

python benchmarks/tables.py [SECONDS]

Fifty tables of four people play at once, each making a move about once a second. At the first table, one more screen
stops reading for 25 seconds. The clients share one process beside the server's, so their own delays are in the
figures. Before that, it compares an answer on a kept connection with one on a new connection.
"""

import asyncio
import contextlib
import http.client
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

TABLES, PEOPLE, MOST_SECONDS = 50, 4, 120
FLOOD = 2000  # visits to the first table, each of which sends every screen a view or two
STALL_SECONDS = 25  # after 30, the server would close the connection
SPEECH = {"suit": 48, "ultima": 53, "call_out": 56}

View = dict[str, Any]


class Table:
    """Four screens, and the delays with which they have heard of each other's moves."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.views: dict[int, View] = {}
        self.delays: list[float] = []
        self.views_read = 0  # by seat 0
        self._heard: list[asyncio.Queue[tuple[float, View]]] = []
        self._screens: list[asyncio.Task[None]] = []

    async def send(self, method: str, route: str, body: Any = None, **options: Any) -> Any:
        reader, writer = await asyncio.open_connection(**options or {"host": "127.0.0.1", "port": self.port})
        content = b"" if body is None else json.dumps(body).encode()
        head = f"{method} /api/{route} HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        writer.write(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
        answer = await reader.readuntil(b"\r\n\r\n")
        assert b" 200 " in answer, answer + await reader.read()
        return reader, writer

    async def ask(self, method: str, route: str, body: Any = None) -> View:
        reader, writer = await self.send(method, route, body)
        answer = json.loads(await reader.read())
        writer.close()
        return answer

    async def sit_down(self) -> None:
        setup = {"rules": {"players": PEOPLE, "speech": True}, "opponents": ["heuristic"]}
        seats = [await self.ask("POST", "matches", setup | {"friends": list(range(1, PEOPLE))})]
        for seat in range(1, PEOPLE):
            seats.append(await self.ask("POST", f"invitations/{seats[0]['invitation']}", {"name": f"Friend {seat}"}))
        self._heard = [asyncio.Queue() for _ in seats]
        self._screens = [asyncio.create_task(self._watch(view)) for view in seats]
        await self._all_hear(seats[-1]["version"])

    async def play(self, until: float, pauses: random.Random) -> None:
        while time.perf_counter() < until and self.views[0]["waiting"] != "over":
            await asyncio.sleep(pauses.uniform(0.5, 1.5))
            await self.move()

    async def move(self) -> None:
        view = self.views[self.views[0]["asked"][0]]
        playable = [held["card"] for held in view["hand"] if not held["why_not"]]
        command = {"do": "act", "action": SPEECH.get(view["waiting"], (playable or [52])[0])}
        if view["waiting"] in ("share", "next_game"):
            command = {"do": view["waiting"], "counts": view["usual_share"]}
        sent = time.perf_counter()
        answer = await self.ask("POST", f"matches/{view['id']}", command | {"version": view["version"]})
        times = await self._all_hear(answer["version"])
        self.delays += [heard - sent for seat, heard in enumerate(times) if seat != view["seat"]]

    async def stall_a_screen(self) -> None:
        """It reads nothing, and is sent more than the system's buffers hold."""
        unread = socket.socket()
        unread.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        unread.connect(("127.0.0.1", self.port))
        self.stalled = await self.send("GET", f"matches/{self.views[0]['id']}/events", sock=unread, limit=1024)
        for _ in range(FLOOD):
            reader, writer = await self.send("GET", f"matches/{self.views[1]['id']}/events")
            await reader.readline()
            writer.close()

    async def views_sent_to_the_stalled_screen(self) -> int:
        """Up to the one of the present position."""
        content, last = b"", f'"version":{self.views[0]["version"]},'.encode()
        while last not in content[-20_000:]:
            content += await self.stalled[0].read(10_000)
        return content.count(b'"version":')

    async def _watch(self, view: View) -> None:
        reader, writer = await self.send("GET", f"matches/{view['id']}/events")
        while line := await reader.readline():
            if line.startswith(b"data: {"):
                self.views_read += view["seat"] == 0
                self._heard[view["seat"]].put_nowait((time.perf_counter(), json.loads(line[6:])))
        writer.close()

    async def _all_hear(self, version: int) -> list[float]:
        times = []
        for seat, heard in enumerate(self._heard):
            while True:
                at, self.views[seat] = await heard.get()
                if self.views[seat]["version"] >= version:
                    break
            times.append(at)
        return times


def memory(process: int) -> str:
    status = Path(f"/proc/{process}/status")
    size = re.search(r"VmRSS:\s*(\d+)", status.read_text()) if status.exists() else None
    return f"{int(size[1]) / 1000:,.0f} MB" if size else "unknown"


def summary(delays: list[float]) -> str:
    median, high, most = 1000 * np.percentile(delays, [50, 99, 100])
    return f"median {median:.0f} ms, 99th percentile {high:.0f} ms, longest {most:.0f} ms, of {len(delays):,}"


def answer_ms(port: int, route: str, kept: bool) -> float:
    """The median time of a request, on one connection or on a new one each time."""
    times = []
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for _ in range(100):
            start = time.perf_counter()
            connection.request("GET", route)
            connection.getresponse().read()
            times.append(time.perf_counter() - start)
            if not kept:
                connection.close()
    return 1000 * float(np.median(times))


async def measure(port: int, process: int, seconds: float) -> None:
    tables = [Table(port) for _ in range(TABLES)]
    first = tables[0]
    alone = await first.ask("POST", "matches", {"rules": {}, "opponents": ["heuristic"], "seed": "1"})
    await first.ask("GET", f"matches/{alone['id']}/hint")  # which waits until the server has compiled everything
    kept, new = (answer_ms(port, f"/api/matches/{alone['id']}", kept) for kept in (True, False))
    print(f"An answer on a kept connection: {kept:.1f} ms, or {kept / new:.2f} times that on a new one.")
    empty = memory(process)
    for table in tables:
        await table.sit_down()
    stalled_until = time.perf_counter() + STALL_SECONDS
    await first.stall_a_screen()
    until = time.perf_counter() + seconds
    others = asyncio.gather(*(table.play(until, random.Random(seed)) for seed, table in enumerate(tables[1:], 1)))
    await first.play(min(until, stalled_until), pauses := random.Random(0))
    while_stalled, read = summary(first.delays), first.views_read
    sent = await first.views_sent_to_the_stalled_screen()
    await asyncio.gather(others, first.play(until, pauses))
    print(f"From a move to another person's screen, at {TABLES} tables of {PEOPLE}, for {seconds:g} s:")
    print(f"  all tables: {summary([delay for table in tables for delay in table.delays])}")
    print(f"  the first table, while a screen was stalled: {while_stalled}")
    print(f"The server's memory: {empty} before, and {memory(process)} with the tables.")
    print(f"The stalled screen was sent {sent:,} views, where one that kept up had {read:,}.")


def main(seconds: float = 60) -> None:
    no_desktop = {name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "BROWSER"}
    with tempfile.TemporaryDirectory(dir=".") as data:  # on the checkout's disk, since /tmp may be memory
        command = [sys.executable, "-m", "chupate.cli", "play", "--web", "--port", "0", "--opponents", "heuristic"]
        with subprocess.Popen([*command, "--data", f"{data}/games"], stdout=subprocess.PIPE, env=no_desktop) as server:
            try:
                port = int(re.findall(rb":(\d+)/", server.stdout.readline())[0])
                asyncio.run(asyncio.wait_for(measure(port, server.pid, min(seconds, MOST_SECONDS)), 600))
            finally:
                server.kill()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]))
