"""Games as data and as text."""

import json
import runpy
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pyarrow.parquet as parquet
import pytest
from gymnasium.utils.env_checker import check_env
from paths import EXAMPLES
from table import finished_game

from chupate.arena import dataset, evaluate
from chupate.envs import Game, History, InputError, Rules, action_name, prompt, rules_text, save_record

TEXT = "chupate/ChupateDosText-v0"


def written(*arguments, **keywords):
    count = dataset(*arguments, out="games.parquet", overwrite=True, **keywords)
    rows = pd.read_parquet("games.parquet")
    assert count == len(rows)
    return rows


def test_the_rows_are_the_evaluations_games():
    rules = Rules(3, draw="one")
    rows, result = written(["heuristic", "random"], rules, 3000, 5), evaluate("heuristic", "random", rules, 3000, 5)
    assert rows.agent.value_counts().to_dict() == {agent.name: agent.decisions for agent in result.standings}
    returns = rows[rows.agent == "heuristic"].groupby("game")["return"].first()
    assert 0 <= result.win_rate * 3000 - (returns == 1).sum() <= 3000 - len(returns) < 150
    assert set(rows["return"]) == {1, -0.5} and rows.game.is_monotonic_increasing
    about = json.loads(parquet.read_schema("games.parquet").metadata[b"chupate"])
    assert (about["seed"], about["agents"], Rules(**about["rules"][0])) == (5, ["heuristic", "random"], rules)


def test_records_give_the_rows_that_their_agents_did_and_each_follows_from_its_history(chupate):
    words = "heuristic", "random", "--games", 8, "--speech"
    chupate("eval", *words, "--records", 8, "--out", "played")
    for name, source in ("agents", words), ("records", ["played/games"]):
        assert chupate("dataset", *source, "--text", "--judge", "search-4", "--out", f"{name}.parquet").status == 0
    rows = pd.read_parquet("agents.parquet")
    pd.testing.assert_frame_equal(rows, pd.read_parquet("records.parquet"))
    for row in rows.itertuples():
        history = History.parse(row.history)
        assert (history.seat, prompt(history)) == (row.seat, row.prompt)
        assert (history.observe()["observation"] == row.observation).all()
        assert row.action_mask[row.action] and row.action_mask.sum() > 1
        assert (np.isnan(row.action_values) == ~row.action_mask).all()


def test_exchanging_hidden_cards_changes_no_prompt_and_no_value():
    def first_row(order):
        game = Game(order=order)
        while not game.over:
            game.step(game.legal_actions()[0])
        save_record(game, "records/game.json")
        return written("records", text=True, judge="search-8").iloc[0]

    order = [card for card in range(48) if card % 12 not in (7, 8)]
    order[2], order[10] = order[10], order[2]
    one, other = first_row(order), first_row([order[0], order[-1], *order[2:-1], order[1]])
    assert one.seat == 0 and one.prompt == other.prompt
    np.testing.assert_array_equal(one.action_values, other.action_values)


def test_one_agent_alone_plays_each_deal_once():
    first = written(["ppo"], games=40).groupby("game").first()
    assert len({observation.tobytes() for observation in first.observation}) == len(first) > 35


def test_a_failure_leaves_no_file_and_a_file_is_not_replaced(refused, monkeypatch):
    def progress(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dataset(["random"], games=5000, out="out/games.parquet", progress=progress)
    assert not list(Path("out").iterdir())
    Path("mine.parquet").write_text("mine")
    assert "exists" in refused("dataset", "random", "--out", "mine.parquet")
    assert "ends in .parquet" in refused("dataset", "random", "--out", "new.csv")
    assert "its agents made" in refused("dataset", "random", "--on-illegal", "random", "--out", "new.parquet")
    Path("mixed").mkdir()
    for draw in ("one", "two"):
        save_record(finished_game(Rules(draw=draw), 1), f"mixed/{draw}.json")
    assert "differ in house rules" in refused("dataset", "mixed", "--out", "new.parquet")
    assert "must be a search" in refused("dataset", "random", "--judge", "ppo", "--out", "new.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "chupate-dos[data]" in refused("dataset", "random", "--out", "new.parquet")


def test_a_prompt_has_the_rules_the_past_and_the_choices():
    history = History.parse("hand: 1c 3c 4e 5b 6b\ntop: 6o\nmano: 1\ndraw: one\n1: draws\nme: 6b\n1: 7b")
    text = prompt(history)
    assert text.startswith(rules_text(history.rules)) and "Seat 1 draws 1 card that does not fit." in text
    assert text.splitlines()[-2] == "Legal moves: 5 de bastos"


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("rules", [{}, {"players": 4, "speech": True, "may_draw": True}])
def test_the_text_environment_asks_only_real_choices(rules):
    table = gymnasium.make(TEXT, **rules)
    check_env(table.unwrapped, skip_render_check=True)
    for seed in range(3):
        (text, info), done = table.reset(seed=seed), False
        while not done:
            assert info["action_mask"].sum() > 1 and text == prompt(info["history"]) and text in table.observation_space
            text, reward, done, _, info = table.step(f"Hmm. Move: {action_name(info['action_mask'].argmax())}")
        assert (reward > 0, info["illegal_action"]) == (info["won"], False)
    table.reset()
    _, reward, done, _, info = table.step("I pass")
    assert (reward, done, info["illegal_action"]) == (-1, True, True)
    strict = gymnasium.make(TEXT, on_illegal="raise")
    strict.reset()
    with pytest.raises(InputError, match="'I pass'"):
        strict.step("I pass")


@pytest.mark.filterwarnings("ignore")
def test_the_grpo_example_trains_a_tiny_model(capsys, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(Path("cache").absolute()))
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator([prompt(Game(seed=0).seen_by(0))], min_frequency=1, special_tokens=["<end>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>", pad_token="<end>")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}<end>{% endfor %}"
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, **sizes))
    model.save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")

    example = runpy.run_path(EXAMPLES / "grpo.py")
    example["main"]("tiny", games=2, sft=2, grpo=1, rated=2, short=True)
    assert "After GRPO: " in capsys.readouterr().out
    assert not AutoModelForCausalLM.from_pretrained("grpo").lm_head.weight.equal(model.lm_head.weight)
    replies, values = [[{"content": text}] for text in ("Move: draw", "Move: oros")], [np.arange(57) / 100] * 2
    assert example["reward"](replies, [np.arange(57) == 52] * 2, values) == [0.52, 0]
    assert len((EXAMPLES / "grpo.py").read_text().splitlines()) < 60
