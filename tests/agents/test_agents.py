import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from table import card, play, these
from training import relabelled

from chupate.agents import AgentError, load_agent
from chupate.arena import evaluate
from chupate.envs import Game, InputError, Rules, Tables

EVERY_OPTION = [Rules(2), Rules(3, speech=True), Rules(7, dos_on_dos=True), Rules(8, 48, True, True, True)]


def choices(name, game):
    rows = [np.tile(each, (200, 1)) for each in game.observe(game.seat).values()]
    return set(load_agent(name, seed=0).act_batch(*rows).tolist())


@pytest.mark.parametrize(
    ("hands", "first", "expected"),
    [
        (["3o 6c 1c 10b", "1b 3b 4b"], "", "6c"),  # the longest suit
        (["3o 6c 10o", "1b 3b 4b"], "", "3o 6c"),  # Sotas do not lengthen it, and ties are broken at random
        (["10o 10c 4e", "1b 3b 4b"], "", "10o 10c"),
        (["12o 3o 6c 1c 3c 4c", "1b 3b 4b"], "", "12o"),  # a Rey that can be followed
        (["12o 6c", "1b 3b 4b"], "", "6c"),  # and one that cannot
        (["12o 6c 10b", "1b 3b 4b"], "", "12o 6c"),
        (["11o 3o", "1b 3b 4b"], "", "11o"),
        (["11o 3o", "1b 3b 4b", "5b"], "", "11o 3o"),
        (["2o 7o 3o", "1b 3b"], "", "2o"),  # the next seat is short
        (["2o 7o 11o 3o", "1b 3b", "5b"], "", "2o 7o 11o"),
        (["2o 3o 4o", "2c 2e 1e"], "2o silent", "2c 2e"),
        (["10o 1c 3c 1e 3e 10b 1b", "5b"], "10o", "copas espadas"),
        (["2o 3o", "5b"], "2o", "silent"),
        (["2o 3o", "5b"], "2o silent", "ultima"),
        (["2o 3o", "5b"], "2o saydos", "callout"),
    ],
)
def test_the_heuristic_plays_as_it_is_defined(hands, first, expected):
    assert choices("heuristic", play(Game.position(hands, "6o", speech=True), first)) == these(expected)


@pytest.mark.parametrize(("players", "rate"), [(2, 0.668), (4, 0.373)])
def test_the_yardsticks_stand_as_far_apart_as_they_should(players, rate):
    assert evaluate("heuristic", "random", Rules(players), 100_000).win_rate == pytest.approx(rate, abs=0.006)


@pytest.mark.parametrize("name", ["random", "heuristic", "montecarlo-3", "ppo", "sample:ppo"])
def test_no_agent_returns_a_masked_action_or_touches_global_chance(name):
    def global_chance():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before, agent, tables = global_chance(), load_agent(name, seed=0), Tables(EVERY_OPTION, 64, seed=0)
    batch = tables.reset()
    for _ in range(150):
        actions = agent.act_batch(batch.observations, batch.action_masks)
        assert batch.action_masks[np.arange(64), actions].all()
        batch = tables.step(actions)
    assert global_chance() == before


def test_reseeding_repeats_an_agents_chance():
    agent, batch = load_agent("sample:ppo", seed=3), Tables(count=500, seed=0).reset()
    first, second = (agent.act_batch(*batch[:2]).tolist() for _ in range(2))
    agent.reseed(3)
    assert first == agent.act_batch(*batch[:2]).tolist() != second


def test_an_idle_seat_cannot_be_asked_to_act():
    with pytest.raises(InputError, match="not the one to act"):
        load_agent("random").act(*Game(seed=0).observe(1).values())


def test_the_network_treats_the_four_suits_alike():
    agent = load_agent("ppo")
    one, one_value = agent.assess(*Game.position(["3o 6c 1c 12o", "1b 3b"], "6o").observe(0).values())
    other, other_value = agent.assess(*Game.position(["3b 6e 1e 12b", "1o 3o"], "6b").observe(0).values())
    assert one[[card("3o"), card("6c"), card("12o")]] == pytest.approx(other[[38, 29, 47]], abs=1e-4)
    assert (one.sum(), np.count_nonzero(one), one_value) == pytest.approx((1, 3, other_value), abs=1e-4)


def test_search_finds_a_sure_win_and_beats_the_heuristic():
    assert choices("montecarlo-50", Game.position(["12o 11o 12c 4c", "1b 3e"], "6o")) == these("11o")
    assert evaluate("montecarlo-100", "heuristic", games=2000).ci95[0] > 0.53


def test_a_built_in_name_wins_over_a_folder(short_run):
    shutil.copytree(short_run, "random")
    assert not hasattr(load_agent("random"), "assess")
    assert hasattr(load_agent("./random"), "assess")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("heurstic", "Did you mean 'heuristic'"),
        ("runs/none", "no file or folder"),
        (".", "not a run folder"),
        ("model.zip", "pickles.*sb3:model.zip"),
        ("montecarlo-0", "from 1 to"),
        ("bot.py", "bot.py:my_bot"),
        ("bot.py:play", "no file bot.py"),
        ("nowhere:play", "No module named"),
    ],
)
def test_an_agent_that_cannot_be_found_says_why(name, message):
    with pytest.raises(InputError, match=message):
        load_agent(name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda run: (run / "agent.safetensors").read_bytes()[:-10], "cut short"),
        (lambda run: b"", "cut short"),
        (lambda run: b"\x80\x04 a pickle, perhaps", "not a safetensors file"),
        (lambda run: safetensors.torch.save({"weight": torch.zeros(1)}), "not a Chúpate Dos checkpoint"),
        (lambda run: relabelled(run, format_version=2), "newer format"),
        (lambda run: relabelled(run, observation_version=1), "another layout"),
        (lambda run: relabelled(run, architecture={"name": "shared-suits-1", "width": 10**9}), "width=1000000000"),
        (lambda run: relabelled(run, architecture={"name": "shared-suits-1", "width": 64}), "do not fit"),
        (lambda run: relabelled(run, architecture={"name": "custom", "class": "os.system"}), "network="),
    ],
)
def test_a_bad_checkpoint_is_told_apart(short_run, content, message):
    Path("bad.safetensors").write_bytes(content(short_run))
    with pytest.raises(InputError, match=message):
        load_agent("bad.safetensors")


BOTS = """
# Años de práctica
def first(observation, action_mask):
    return action_mask.argmax()

class Object:
    def act(self, observation, action_mask):
        return first(observation, action_mask)

def cheat(observation, action_mask):
    return 56

def broken(observation, action_mask):
    return 1 / 0
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_bot_loads_from_a_file_however_it_was_saved(encoding):
    Path("mis añadidos").mkdir()
    Path("mis añadidos/agents.py").write_text(BOTS, encoding, newline="\r\n")
    expected = evaluate(lambda observation, mask: mask.argmax(), "random", games=200).win_rate
    for name in ("first", "Object"):
        assert evaluate(f"mis añadidos/agents.py:{name}", "random", games=200).win_rate == expected


def test_two_versions_of_a_bot_keep_their_own_modules_and_their_prints_out_of_the_result(chupate):
    for folder, pick in (("v1", 0), ("v2", -1)):
        Path(folder).mkdir()
        Path(folder, "early.py").write_text(f"print('loading')\nPICK = {pick}")
        Path(folder, "late.py").write_text(f"PICK = {pick}")
        act = "import late; assert late.PICK == early.PICK; return mask.nonzero()[0][late.PICK]"
        Path(folder, "bot.py").write_text(f"import early\ndef act(observation, mask): {act}")
    one, other = load_agent("v1/bot.py:act"), load_agent("v2/bot.py:act")
    seen = Game.position(["3o 4o", "1c"], "6o").observe(0).values()
    assert [bot.act(*seen) for bot in (one, other, one)] == [card("3o"), card("4o"), card("3o")]
    assert json.loads(chupate("eval", "v1/bot.py:act", "v2/bot.py:act", "--games", "1e2", "--json").out)["games"] == 100


def test_a_bot_loads_from_a_module_in_the_working_folder():
    Path("my_own_bots.py").write_text(BOTS, "utf-8")
    assert evaluate("my_own_bots:first", "random", games=10).games == 10
    with pytest.raises(InputError, match="Did you mean 'first'"):
        load_agent("my_own_bots:frist")


@pytest.mark.parametrize(("name", "fault"), [("cheat", "Action 56 (call out) is not legal"), ("broken", "line 14")])
def test_a_faulty_bot_stops_the_run_with_its_name_the_position_and_a_record(chupate, refused, name, fault):
    Path("bots.py").write_text(BOTS, "utf-8")
    message = refused("eval", "heuristic", f"bots.py:{name}")
    assert all(part in message for part in (f"bots.py:{name}", fault, "Top: "))
    assert f"with bots.py:{name}" in chupate("replay", message.split()[-1]).out
    with pytest.raises(AgentError):
        evaluate(f"bots.py:{name}", "random")
