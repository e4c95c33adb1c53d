"""What the commands share: reading flags, saving results, printing them, and explaining what went wrong."""

import csv
import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
import torch

from chupate.arena import evaluate
from chupate.envs import Game, InputError, Rules, load_record, save_record

EVAL = ["eval", "heuristic", "random", "--games", "20"]
TOURNAMENT = ["tournament", "heuristic", "random", "--games", "20", "--workers", "1"]
both_commands = pytest.mark.parametrize("command", [EVAL, TOURNAMENT], ids=lambda command: command[0])


def saved(command, folder="o"):
    return json.loads(Path(folder, "result.json" if command is EVAL else "tournament.json").read_text())


def bot(top="", each_move="pass"):
    Path("bot.py").write_text(f"{top}\ndef play(observation, mask):\n    {each_move}\n    return mask.argmax()\n")
    return "bot.py:play"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1e5", 100_000),
        ("100_000", 100_000),
        ("100k", 100_000),
        ("5M", 5_000_000),
        ("1,5M", 1_500_000),
        ("1.500e6", 1_500_000),
        ("1.000.000", 1_000_000),
        ("20 000", 20_000),
        ("20.0", 20),
        ("9223372036854775807", 2**63 - 1),
        ("9.007199254740993e15", 2**53 + 1),
    ],
)
def test_a_count_reads_the_same_in_a_flag_and_in_a_file(chupate, written, meant):
    from chupate.support.checks import count
    from chupate.support.files import read_toml

    assert json.loads(chupate(*EVAL, "--seed", written, "--json").out)["seed"] == meant
    bare = f"bare = {written}" if re.fullmatch(r"[\d_]+(\.\d+)?(e\d+)?", written) else ""
    Path("counts.toml").write_text(f"quoted = '{written}'\n{bare}")
    assert {count(name, value, 0, 2**63) for name, value in read_toml(Path("counts.toml")).items()} == {meant}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eval random random --games 20.000", "--games=20.000 is ambiguous: .* Write as in 20_000"),
        ("eval random random --max-steps=1,000", "--max-steps=1,000 is ambiguous"),
        ("eval random random --matches 5m", "--matches='5m' must be a whole number"),
        ("eval random random --games 1e999999999", "--games='1e999999999' must be a whole number"),
        ("tournament random random --games 1.500k", "--games=1.500k is ambiguous"),
        ("train --steps 1.000", "--steps=1.000 is ambiguous"),
        ("train --players 2 2.5", "--players='2.5'"),
        ("eval random random --records 1001 --out o", "--records=1001 must be"),
        ("tournament random random --workers 0", "workers=0 must be"),
    ],
)
def test_a_bad_count_is_refused_by_its_flags_name(refused, words, message):
    assert re.search(message, refused(*words.split()))


def test_a_files_count_is_not_guessed_at(refused):
    from chupate.support.files import read_toml

    Path("mine.toml").write_text("max_steps = 100.000")
    with pytest.raises(InputError, match=r"max_steps=100\.000 is ambiguous"):
        Rules(**read_toml(Path("mine.toml")))
    Path("mine.toml").write_text("seed = 1\nsteps = 100k\n")
    assert "'steps = 100k'. Put a count with a letter in quotes" in refused("train", "--config", "mine.toml")


def test_a_tilde_is_the_home_folder_in_flags_and_in_python(chupate, monkeypatch, tmp_path):
    from chupate.train import Settings

    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    chupate(*EVAL, "--out=~/o")
    assert saved(EVAL, "home/o")["games"] == 20
    save_record(Game(seed=7), "~/game.json")
    assert load_record("~/game.json").game.seed == load_record("home/game.json").game.seed == 7
    Path("home/mine.toml").write_text("seed = 7")
    assert Settings.from_toml("~/mine.toml").seed == 7
    assert not Path("~").exists()


@both_commands
def test_a_result_is_saved_though_its_reader_has_left(command):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-u", "-m", "chupate.cli", *command, "--out", "o"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (saved(command)["games"], "Traceback" in done.stderr) == (20, False)


@both_commands
def test_of_two_commands_with_one_out_the_second_is_refused(chupate, command):
    second = "from chupate.cli import main; import os, pathlib\nif not os.path.exists('status'):\n"
    second += f"    pathlib.Path('status').write_text(str(main({[*command, '--out', 'o']})))"
    first = chupate(command[0], bot(top=second), *command[2:], "--seed", 5, "--out", "o")
    assert (first.status, Path("status").read_text(), saved(command)["seed"]) == (0, "1", 5)
    assert "Another process is writing to o" in first.err
    assert not list(Path("o").glob(".*"))


def test_rate_cannot_take_the_folder_of_games_from_an_evaluation_in_progress(chupate):
    rate = ["rate", "random", "--games", "2", "--judge", "search-v1-1", "--out", "o"]
    second = f"from chupate.cli import main; import pathlib\npathlib.Path('status').write_text(str(main({rate})))"
    first = chupate("eval", bot(top=second), "random", "--games", 2, "--records", 2, "--out", "o")
    assert (first.status, Path("status").read_text()) == (0, "1")
    assert "Another process is writing to o" in first.err


def test_an_evaluation_without_records_may_share_a_folder_with_saved_games(chupate, refused):
    save_record(Game(seed=7), "o/games/0001.json")
    assert "games exists" in refused(*EVAL, "--records", 1, "--out", "o")
    assert chupate(*EVAL, "--out", "o").status == 0
    assert load_record("o/games/0001.json").game.seed == 7


@pytest.mark.parametrize(
    ("command", "name"),
    [(TOURNAMENT[:5], "tournament.csv"), (TOURNAMENT[:5], "tournament.png"), ([*EVAL, "--records", 3], "0002.json")],
)
def test_after_a_full_disk_the_same_command_saves_the_result(chupate, refused, monkeypatch, command, name):
    replace = os.replace

    def filling(new, old):
        if Path(old).name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(new, old)

    with monkeypatch.context() as full:
        full.setattr(os, "replace", filling)
        message = refused(*command, "--concurrency", 1, "--out", "o")
    assert f"{name}: No space left" in message
    assert chupate(*command, "--concurrency", 1, "--out", "o").status == 0
    assert "The same command carries on" in message and list(Path("o").rglob(name))


def test_a_full_disk_under_the_kept_answers_is_named(refused, monkeypatch):
    usual = Path.open

    def opening(path, mode="r", *more, **options):
        if mode == "ab":
            raise OSError(errno.ENOSPC, "No space left on device")
        return usual(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", opening)
    assert "games-0.log: No space left" in refused(*EVAL, "--out", "o")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has its own locks")
def test_on_a_disk_without_flock_a_lock_that_is_left_is_named(chupate, refused, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", no_flock)
    Path("o").mkdir()
    with filelock.SoftFileLock("o/.lock-result-held"):
        assert "delete o/.lock-result-held" in refused(*EVAL, "--out", "o")
    assert chupate(*EVAL, "--out", "o").status == 0


def held_for(monkeypatch, attempts):
    """As on Windows, while another program has the CSV open."""
    replace, refusals = os.replace, iter(range(attempts))

    def refusing(new, old):
        if str(old).endswith(".csv") and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(new, old)

    monkeypatch.setattr(os, "replace", refusing)


def test_a_file_that_is_held_for_a_moment_is_waited_for(chupate, monkeypatch):
    held_for(monkeypatch, 3)
    assert chupate(*EVAL, "--out", "o").status == 0
    assert "heuristic" in Path("o/result.csv").read_text()


@both_commands
def test_a_result_that_cannot_be_saved_is_still_printed(chupate, monkeypatch, command):
    held_for(monkeypatch, 1000)
    outcome = chupate(*command, "--out", "o", "--json")
    assert (outcome.status, json.loads(outcome.out)["games"]) == (1, 20)
    assert re.search(r"Cannot write o.\w+\.csv: .*another program", outcome.err)


@pytest.mark.skipif(sys.platform == "win32", reason="the bot calls the C library of Unix")
@both_commands
def test_nothing_that_a_bot_writes_reaches_the_json(python, command):
    noise = "os.write(1, b'raw'); ctypes.CDLL(None).puts(b'C'); print('plain', file=sys.__stdout__)"
    name = bot(
        f"import atexit, ctypes, os, sys\n{noise}\nos.system('echo child')\natexit.register(print, 'bye')", noise
    )
    assert json.loads(python("-m", "chupate.cli", command[0], name, *command[2:], "--json"))["games"] == 20


@both_commands
def test_a_bot_that_runs_out_of_memory_is_told_what_to_lower(refused, command):
    message = refused(command[0], bot(each_move="import numpy; numpy.empty(2**60, 'u1')"), *command[2:])
    assert re.search("too little memory.*fewer --threads or --workers", message)


def test_torch_running_out_of_memory_in_training_says_what_to_lower(refused, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "__call__", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    assert re.search("too little memory.*--batch-size", refused("train", "--steps", 100, "--tables", 8))


def test_the_cores_in_use_are_those_that_the_process_may_use(monkeypatch):
    from chupate.support.system import thread_count

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3}, raising=False)
    assert (thread_count(None), thread_count(100)) == (1, 100)


@both_commands
def test_cut_off_games_are_told_and_lower_the_even_share(chupate, command):
    result = evaluate("heuristic", "random", Rules(max_steps=10), 1000)
    text = chupate(*command, "--games", "1000", "--max-steps", 10, "--out", "o").out
    assert saved(command)["cut_off"] == result.cut_off > 800
    assert re.search(f"{result.cut_off} .*cut off", text)
    stated = re.search(r"an even share is ([\d.]+)%", text)[1]
    assert float(stated) == pytest.approx((1000 - result.cut_off) / 20, abs=0.06)
    assert "Par is" not in text


@both_commands
def test_two_agents_of_one_name_are_numbered(chupate, command):
    text = chupate(command[0], "random", *command[2:], "--out", "o").out
    rows = csv.DictReader(next(Path("o").glob("*.csv")).read_text().splitlines())
    assert {row["agent"] for row in rows} == set(re.findall(r"random \(\d\)", text)) == {"random (1)", "random (2)"}


def test_a_wide_report_keeps_every_figure_whole_at_80_columns(chupate, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    names = ["heuristic", "random", *(f"{'bot' * number}.py:play" for number in range(1, 9))]
    for name in names[2:]:
        Path(name.removesuffix(":play")).write_text("def play(observation, mask): return mask.argmax()")
    lines = chupate("tournament", *names, "--games", 10, "--workers", 1, "--out", "o").out.splitlines()
    report = saved(TOURNAMENT)
    order = sorted(range(10), key=lambda agent: -report["ratings"][agent])
    top = next(at for at, line in enumerate(lines) if line.startswith("Agent"))
    first_column = "".join(line[: lines[top].index("Elo")] for line in lines[top + 2 : lines.index("", top)])
    assert first_column.replace(" ", "") == "".join(f"{rank}.{names[one]}" for rank, one in enumerate(order, 1))
    for rank, one in enumerate(order, 1):
        row = " ".join(line for line in lines if line.startswith(f"{rank}. "))  # from each part of the table
        assert re.findall(r"([+-]\d+) \([+-]\d+ to [+-]\d+\)", row) == [f"{report['ratings'][one]:+.0f}"]
        rates = re.findall(r"\d+\.\d", row)
        assert rates == [f"{100 * report['win_rates'][one][other]:.1f}" for other in order if other != one]
    table = chupate("eval", *names[:7], "--games", 70).out
    assert len(re.findall(r"\d% \([\d.]+% to [\d.]+%\)", table)) == 7 * 8
    assert max(map(len, lines + table.splitlines())) <= 80


@pytest.mark.parametrize("format", ["latex", "markdown"])
def test_a_document_is_utf_8_whatever_the_systems_code_page(chupate, monkeypatch, format):
    with Path("table").open("w", encoding="cp1252") as file, monkeypatch.context() as windows:
        windows.setattr(sys, "stdout", file)
        chupate(*EVAL, "--speech", "--format", format)
    assert "¡Última!".encode() in Path("table").read_bytes()
