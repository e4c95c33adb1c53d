"""The language-model example, against a small server of our own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from paths import EXAMPLES

from chupate.envs import Rules, rules_text

KEY = "a-key-that-must-not-be-saved"


@pytest.fixture
def requests(monkeypatch):
    """The model's first answer is always illegal, and its second is the first move that it is offered."""
    received = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            received.append((self.headers["Authorization"], messages))
            offered = messages[-1]["content"].partition("exactly one of: ")[2].split(", ")[0]
            body = json.dumps({"choices": [{"message": {"content": f"**{offered}**." if offered else "I pass"}}]})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_MODEL", "ours")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield received
        server.shutdown()


def test_it_is_told_the_game_and_asked_again_and_its_key_is_not_saved(chupate, requests):
    Path("first.py").write_text("def play(_, mask): return mask.argmax()")
    words = "random", "--games", 6, "--concurrency", 3, "--json"
    report = json.loads(
        chupate("eval", f"{EXAMPLES}/language_model.py:play", *words, "--out", "found", "--records", 6).out
    )
    expected = json.loads(chupate("eval", "first.py:play", *words).out)
    assert report["agents"][0] | {"name": "first.py:play"} == expected["agents"][0]
    assert len(requests) == 2 * report["agents"][0]["decisions"]
    for authorization, (system, _, _, position, *_) in requests:
        assert authorization == f"Bearer {KEY}"
        assert rules_text(Rules()) in system["content"] and "Your hand: " in position["content"]
    assert not [path for path in Path("found").rglob("*.*") if KEY in path.read_text()]
