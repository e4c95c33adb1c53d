"""The files that users bring: saved in every ordinary way, misspelt, oversized, or mangled at random."""

import json
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import STORED
from table import any_rules, finished_game, seeds
from training import relabelled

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
    readers = {SETTINGS: Settings.from_toml, SWEEP: lambda path: read_sweep(path)[1:], record_text(): read_record}
    for text, read in readers.items():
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
        ("format_version = 3", "newer format"),
        ("steps = " + "[" * 100_000, "not valid TOML"),
        ("#" * 5_000_000, "too large"),
        ("[[a.a]]\n" * 70_000, "200,000 dots and opening brackets"),
        ("a." * 2000 + "a = 1", "more than 15 dots"),
        ("[" + '\'a.\' . "\\"".' * 1000 + "a]", "more than 15 dots"),
        ("steps = {" + "a." * 2000 + "a = 1}", "more than 15 dots"),
        ("steps = 10.0000", "is ambiguous"),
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
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: text + " " * 5_000_000, "too large"),
        (lambda text: text.replace('"seed": 1', '"seed": 2'), "event 1: Action"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer format"),
    ],
)
def test_a_bad_record_says_what_is_wrong(refused, change, message):
    Path("game.json").write_text(change(record_text()), "utf-8")
    assert message in refused("replay", "game.json")


def test_an_empty_module_beside_a_bot_is_read_without_a_word(caplog):
    Path("empty.py").touch()
    Path("bot.py").write_text("import empty\n\ndef bot(observation, action_mask): ...\n")
    assert (load_agent("bot.py:bot").name, caplog.text) == ("bot.py:bot", "")


@pytest.mark.parametrize("slip", ["10,0000", "10.0000", "10,00", "1,5000k", "10,000,00"])
def test_a_count_with_a_misplaced_separator_is_refused(slip):
    with pytest.raises(InputError, match=r"steps=.* as in .*20_000"):
        Settings(steps=slip)


def test_counts_with_decimals_are_read():
    counts = {"100.0": 100, "1.50M": 1_500_000, "1,25M": 1_250_000, "1.2345M": 1_234_500, "1.0000e4": 10_000}
    assert {text: Settings(steps=text).steps for text in counts} == counts


@pytest.mark.parametrize(
    ("first_line", "encoding", "name"),
    [("# coding: cp1251", "cp1251", "Жук"), ("# coding: latin-1", "latin-1", "Ã±"), ("", "utf-8-sig", "Toño")],
)
def test_a_bots_files_are_decoded_as_python_decodes_them(first_line, encoding, name):
    Path("beside.py").write_text(f"{first_line}\nNAME = {name!r}\n", encoding, newline="\r\n")
    check = f"assert beside.NAME == {name!r} == {name!a}"
    Path("bot.py").write_text(f"{first_line}\nimport beside\n{check}\ndef bot(_, mask): ...\n", encoding)
    assert load_agent("bot.py:bot").name == "bot.py:bot"


def test_a_bot_that_python_cannot_decode_is_refused():
    Path("bot.py").write_text("NAME = 'Toño'\ndef bot(_, mask): ...\n", "cp1252")
    with pytest.raises(InputError, match=r"bot\.py.*utf-8"):
        load_agent("bot.py:bot")


def test_a_folder_that_cannot_be_written_is_explained_before_the_work(refused):
    Path("file").touch()
    assert "Cannot write file/out" in refused("eval", "random", "random", "--games", 10**9, "--out", "file/out")


def fuzz(files, use, examples=150):
    """Whatever a file holds, it is used or it raises InputError. Both must happen, or this proves nothing."""
    taken, refused = set(), set()

    @settings(max_examples=examples)
    @given(files)
    def attempt(content):
        Path("fuzz").write_bytes(content)
        try:
            use(Path("fuzz"))
            taken.add(content)
        except InputError as error:
            assert "fuzz" in str(error)
            refused.add(content)

    attempt()
    assert min(len(taken), len(refused)) >= 5


def toml_files(tables):
    return tables.map(lambda table: tomli_w.dumps(table).encode())


some_settings = st.dictionaries(st.sampled_from(list(vars(Settings()))), st.integers(2, 7) | values, max_size=2)


def test_fuzzed_settings():
    def use(path):
        read = Settings.from_toml(path)
        Path("again.toml").write_text(read.as_toml(), "utf-8")
        assert Settings.from_toml("again.toml") == read.changed({"out": None})

    fuzz(toml_files(some_settings), use)


def test_fuzzed_sweeps():
    def use(path):
        assert read_sweep(path).points

    keys = st.sampled_from(["seeds", "opponent", "games", "eval_seed", "settings", "grid", "format_version"])
    fuzz(toml_files(st.dictionaries(keys, st.integers(1, 50) | values | some_settings, max_size=2)), use)


def test_fuzzed_records():
    text = record_text()

    @st.composite
    def records(draw):
        record = json.loads(text)
        part = draw(st.sampled_from([record, record["rules"], record["events"], record["events"][3]]))
        place = draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))
        part[place] = draw(st.just(part[place]) | values | st.none())
        return json.dumps(record, indent=draw(st.integers(0, 8))).encode()

    def use(path):
        assert len(load_record(path).game.history) == len(json.loads(path.read_text())["events"])

    fuzz(records(), use)


def test_fuzzed_checkpoints():
    @st.composite
    def checkpoints(draw):
        key = draw(st.sampled_from(["format", "format_version", "architecture", "value_unit", "seed", None]))
        content = bytearray(relabelled(STORED / "run-v1", **{key or "seed": draw(values)}))
        if key is None:
            content[draw(st.integers(0, len(content) - 1))] = draw(st.integers(0, 255))
        return bytes(content)

    def use(path):
        seen = Game(seed=0).observe(0)
        assert seen["action_mask"][load_agent(path).act(*seen.values())]

    fuzz(checkpoints(), use)


@pytest.mark.parametrize(
    ("read", "sound"),
    [
        (Settings.from_toml, "run-v1/settings.toml"),
        (read_sweep, "sweep-v1.toml"),
        (load_record, "record-v1-two-players.json"),
        (load_agent, "run-v1/agent.safetensors"),
    ],
)
def test_fuzzed_bytes(read, sound):
    content = (STORED / sound).read_bytes()
    places = st.integers(0, len(content) - 1)
    spaces = st.integers(0, 20).map(lambda count: content + b" " * count) if read is not load_agent else st.nothing()
    mangled = st.builds(
        lambda at, noise: content[:at] + noise + content[at + len(noise) :], places, st.binary(max_size=9)
    )
    fuzz(st.binary(max_size=60) | mangled | spaces, read, 60)
