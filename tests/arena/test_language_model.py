"""The language-model example, against a small server of our own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from paths import EXAMPLES

from chupate.envs import Rules, rules_text

KEY = "a-key-that-must-not-be-saved"
EVAL = "eval", f"{EXAMPLES}/language_model.py:play", "random", "--games", 4, "--json"


def offered(request):
    """The moves in the position that was sent."""
    return request["messages"][0]["content"].rpartition("Legal moves: ")[2].splitlines()[0].split(", ")


@pytest.fixture
def model(monkeypatch):
    """Its `reply` gives a text or an HTTP status for each request. As real ones do, it obeys a limit and `stop`."""
    model = SimpleNamespace(requests=[], keys=set(), reply=lambda request: offered(request)[0])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            model.requests.append(request)
            model.keys.add(self.headers["Authorization"])
            reply = model.reply(request)
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            for stop in request.get("stop", []):
                reply = str(reply).partition(stop)[0]
            words, limit = str(reply).split(" "), request.get("max_completion_tokens", request.get("max_tokens", 1000))
            ending = "length" if len(words) > limit else "stop"
            choice = {"message": {"content": " ".join(words[:limit])}, "finish_reason": ending}
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_MODEL", "ours")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr("chupate.arena.runner.resuming._SAVE_EVERY", 0)
        yield model
        server.shutdown()


@pytest.fixture
def plays_the_first_move(chupate):
    """Whether a command's model had the figures of a bot that does."""
    Path("first.py").write_text("def play(_, mask): return mask.argmax()")
    expected = json.loads(chupate("eval", "first.py:play", *EVAL[2:], "--concurrency", 1).out)["agents"][0]
    nameless = {"name": None, "identity": None}
    return lambda outcome: not outcome.status and json.loads(outcome.out)["agents"][0] | nameless == expected | nameless


def test_it_is_told_the_game_and_asked_again_and_its_key_is_not_saved(chupate, model, plays_the_first_move):
    model.reply = lambda request: f"**{offered(request)[0]}**." if len(request["messages"]) > 1 else "I pass"
    outcome = chupate(*EVAL, "--concurrency", 2, "--out", "found", "--records", 4)
    assert plays_the_first_move(outcome)
    assert len(model.requests) == 2 * json.loads(outcome.out)["agents"][0]["decisions"]
    for first, *_ in (request["messages"] for request in model.requests):
        assert rules_text(Rules()) in first["content"] and "Your hand: " in first["content"]
    assert model.keys == {f"Bearer {KEY}"}
    assert not [path for path in Path("found").rglob("*.*") if KEY in path.read_text()]


def test_a_model_that_reasons_is_played_by_its_final_answer(chupate, model, plays_the_first_move):
    model.reply = lambda request: "{1}, or better, {0}.\nFinal answer: {0}".format(*offered(request))
    assert plays_the_first_move(chupate(*EVAL, "--concurrency", 2))


def test_a_few_429s_are_ridden_out(chupate, model, plays_the_first_move):
    model.reply = lambda request: 429 if len(model.requests) <= 6 else offered(request)[0]
    assert plays_the_first_move(chupate(*EVAL, "--concurrency", 1))


def test_a_cut_off_reply_stops_the_games_until_the_limit_is_raised(chupate, model, plays_the_first_move, monkeypatch):
    model.reply = lambda request: "Hmm. " * 50 * (len(model.requests) > 12) + f"Move: {offered(request)[0]}"
    words = *EVAL, "--concurrency", 1, "--on-illegal", "random", "--out", "found"
    monkeypatch.setenv("OPENAI_MAX_TOKENS", "20")
    stopped = chupate(*words)
    assert (stopped.status, "was cut off" in stopped.err, "carries on" in stopped.err) == (1, True, True)
    monkeypatch.setenv("OPENAI_MAX_TOKENS", "200")
    assert plays_the_first_move(chupate(*words))


@pytest.mark.parametrize(("variable", "value"), [("OPENAI_MODEL", "theirs"), ("OPENAI_OPTIONS", '{"temperature": 2}')])
def test_two_models_never_merge_into_one_result(chupate, refused, model, monkeypatch, variable, value):
    model.reply = lambda request: 400 if len(model.requests) == 13 else offered(request)[0]
    words = *EVAL, "--concurrency", 1, "--out", "found"
    assert "carries on" in refused(*words)
    with monkeypatch.context() as changed:
        changed.setenv(variable, value)
        assert """was '{"model": "ours"}', not""" in refused(*words)
    assert json.loads(chupate(*words).out)["agents"][0]["identity"] == '{"model": "ours"}'
