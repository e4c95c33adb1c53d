"""The files that users bring: saved in every ordinary way, misspelt, oversized, or mangled at random."""

import contextlib
import json
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from table import any_rules, finished_game, seeds
from test_agents import relabelled

from chupate.agents import load_agent
from chupate.envs import Game, InputError, Rules, load_record, save_record
from chupate.train import Settings
from chupate.train.sweeps.file import read_sweep

SETTINGS = "# Configuración\nplayers = [2, 4]\nsteps = 1e6\nopponents = ['mis años\\run 1']\n"
SWEEP = "# Año uno\nseeds = [1, 2]\n\n[grid]\nopponents = [['año'], ['random']]\n"

scalars = st.booleans() | st.integers() | st.integers(0, 50) | st.floats() | st.text(max_size=8)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner))


def record_text():
    save_record(finished_game(Rules(speech=True), 1), "sample.json", ["Búho", "Toño"])
    return Path("sample.json").read_text("utf-8")


def read_record(path):
    game, names = load_record(path)
    return game.history, names


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    odd = Path("mis años", "a b.txt")
    odd.parent.mkdir()
    for text, read in ((SETTINGS, Settings.from_toml), (SWEEP, read_sweep), (record_text(), read_record)):
        Path("plain").write_text(text, "utf-8")
        odd.write_text(f"\n{text.rstrip()}  ", encoding, newline=newline)
        assert read(odd) == read(Path("plain"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("player = 3", "Did you mean 'players'"),
        ("steps = 'many'", "steps='many'"),
        ("players = 3\nplayers = 4", "not valid TOML"),
        ('init = "C:\\runs\\mine"', "single quotes"),
        ("\n", "is empty"),
        ("steps\xa0= 5", "non-breaking space"),
        ("format_version = 2", "newer format"),
        ("steps = " + "[" * 100_000, "nested too deeply"),
        ("#" * 5_000_000, "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_settings_name_the_file_and_the_cause(refused, text, message):
    Path("mine.toml").write_text(text, "utf-8")
    said = refused("train", "--config", "mine.toml")
    assert message in said
    assert "mine.toml" in said


@given(any_rules(), seeds)
def test_a_record_replays_exactly_with_slips_and_shares(rules, seed):
    game = Game(rules, seed, mano=1)
    game.penalise_slip(seed % rules.players)
    while not game.over:
        game.step(game.legal_actions()[seed % len(game.legal_actions())])
    if game.winner is not None:
        game.share_glasses([int(seat == (game.winner + 1) % rules.players) for seat in range(rules.players)])
    save_record(game, "game.json")
    again = load_record("game.json").game
    assert (again.history, again.half_glasses) == (game.history, game.half_glasses)
    assert (again.observe(0)["observation"] == game.observe(0)["observation"]).all()


def test_a_replay_from_one_seat_shows_no_other_hand_and_obeys_no_name(chupate):
    save_record(finished_game(Rules(), 1), "game.json", ["[red]{0}", "b\x1b[2J"])
    everything, one = chupate("replay", "game.json").out, chupate("replay", "game.json", "--seat", 0).out
    assert "b [2J [1] holds" in everything
    assert "[red]{0} [0] holds" in one
    assert "[1] holds" not in one
    assert "[1] gets" not in one


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-20], "not valid JSON"),
        (lambda text: "{}", "not a record"),
        (lambda text: "[" * 100_000, "nested too deeply"),
        (lambda text: text + " " * 5_000_000, "too large"),
        (lambda text: text.replace('"seed": 1', '"seed": 2'), "event 1: Action"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer format"),
    ],
)
def test_a_bad_record_says_what_is_wrong(refused, change, message):
    Path("game.json").write_text(change(record_text()), "utf-8")
    assert message in refused("replay", "game.json")


def test_a_folder_that_cannot_be_written_is_explained_before_the_work(refused):
    Path("file").touch()
    assert "Cannot write file/out" in refused("eval", "random", "random", "--games", 10**9, "--out", "file/out")


# Whatever a file holds, a reader either takes it or raises InputError.


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(list(vars(Settings()))), values, max_size=2))
def test_fuzzed_settings(fields):
    Path("fuzz.toml").write_text(tomli_w.dumps(fields), "utf-8")
    try:
        read = Settings.from_toml("fuzz.toml")
    except InputError as error:
        assert "fuzz.toml" in str(error)
    else:
        Path("fuzz.toml").write_text(read.as_toml(), "utf-8")
        assert Settings.from_toml("fuzz.toml") == read.changed({"out": None})


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.sampled_from(["seeds", "opponent", "games", "eval_seed", "settings", "grid", "format_version"]),
        values | st.dictionaries(st.sampled_from(list(vars(Settings()))), values, max_size=2),
        max_size=2,
    )
)
def test_fuzzed_sweeps(fields):
    Path("fuzz.toml").write_text(tomli_w.dumps(fields), "utf-8")
    with contextlib.suppress(InputError):
        assert read_sweep(Path("fuzz.toml")).points


@settings(max_examples=300)
@given(st.data(), values | st.none())
def test_fuzzed_records(data, value):
    record = json.loads(record_text())
    part = data.draw(st.sampled_from([record, record["rules"], record["events"], record["events"][3]]))
    part[data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))] = value
    Path("fuzz.json").write_text(json.dumps(record))
    with contextlib.suppress(InputError):
        assert len(load_record("fuzz.json").game.history) == len(record["events"])


@settings(max_examples=200)
@given(st.data(), st.sampled_from(["format", "format_version", "architecture", "value_unit", None]), values)
def test_fuzzed_checkpoints(short_run, data, key, value):
    content = bytearray(relabelled(short_run, **{key or "seed": value}))
    if key is None:
        content[data.draw(st.integers(0, 2000))] = data.draw(st.integers(0, 255))
    Path("fuzz.safetensors").write_bytes(content)
    with contextlib.suppress(InputError):
        seen = Game(seed=0).observe(0)
        assert seen["action_mask"][load_agent("fuzz.safetensors").act(*seen.values())]


@given(st.binary(max_size=60), st.sampled_from([Settings.from_toml, read_sweep, load_record, load_agent]))
def test_fuzzed_bytes(content, read):
    Path("fuzz").write_bytes(b"\x01" + content)
    with pytest.raises(InputError, match="fuzz"):
        read(Path("fuzz"))
