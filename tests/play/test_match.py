"""A person's match: its logic, its telling, and its terminal."""

import io
import string
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from table import any_rules, card, cards, play, random_game, seeds

from chupate.agents import load_agent
from chupate.envs import Game, Rules, load_record
from chupate.envs.match import match_winners
from chupate.play.advice import reviewed
from chupate.play.language import sentence, words
from chupate.play.match import NAMES, Match, Refusal
from chupate.play.story import Line, tell
from chupate.play.tipsy import Tipsy


def match_at(hands, top, speech=True, **options):
    match = Match(Rules(len(hands), speech=speech), [load_agent("heuristic")], seed=0)
    match.games[-1] = Game.position(hands, top, speech=speech, **options)
    match.lines.clear()
    return match


def told(match):
    return " ".join(sentence(line, "en", NAMES, 0) for line in match.lines)


def test_most_wins_takes_a_match_then_fewest_glasses_and_else_it_is_shared():
    assert match_winners([2, 1, 0], [9, 0, 0]).tolist() == [True, False, False]
    assert match_winners([1, 1, 1], [9, 4, 5]).tolist() == [False, True, False]
    assert match_winners([1, 1, 0], [4, 4, 0]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    "text", ["dos", "DOS", "¡Chúpate dos!", "uno,Dos.", "_dos_", "(dos)", "\uff44\uff4f\uff53", "d\xados"]
)
def test_the_word_dos_is_a_slip(text):
    match = match_at(["3o 4e", "1c"], "6o")
    match.talk(text)
    assert (len(match.game.hand(0)), match.half_glasses, match.waiting) == (4, [2, 0], "bot")


@pytest.mark.parametrize(
    ("text", "speech"), [("todos", True), ("dosis", True), ("ñdos", True), ("dós", True), ("2", True), ("dos", False)]
)
def test_other_talk_is_free(text, speech):
    match = match_at(["3o 4e", "1c"], "6o", speech)
    match.talk(text)
    assert (match.half_glasses, match.waiting, told(match)) == ([0, 0], "card", f"You: {text}")


@pytest.mark.parametrize("mark", ["\xad", "\u200b", "\u2060"])
def test_an_invisible_mark_does_not_part_a_word(mark):
    match = match_at(["3o 4e", "1c"], "6o")
    match.talk(f"to{mark}dos")
    assert (match.half_glasses, told(match)) == ([0, 0], "You: todos")


@pytest.mark.parametrize("moves", ["ultima 10o copas", "10o ultima copas", "10o copas ultima"])
def test_ultima_may_come_before_or_just_after_its_card(moves):
    match = match_at(["10o 4e", "1c"], "6o")
    for action in cards(moves):
        match.act(action)
    assert "You say “¡Última!”" in told(match)


def test_a_slip_in_place_of_ultima_still_tells_the_cards_effect():
    match = match_at(["11o 4e", "1c", "1b"], "6o")
    match.act(card("11o")), match.talk("dos")
    assert "The Caballo skips Toro." in told(match)


def test_ultima_said_early_does_not_keep_for_a_later_turn():
    match = match_at(["4b 4e", "1o 3o 5c"], "6o", stock="3c 5e")
    match.act(card("ultima")), match.act(card("draw"))
    assert not match.ultima_ready


@pytest.mark.parametrize(
    ("first", "action", "reason"),
    [
        ("", "4e", "is not of oros"),
        ("", "2c", "A Dos must be of the active suit, oros"),
        ("", "draw", "may not draw"),
        ("", "1c", "do not hold"),
        ("", "ultima", "leaves you with one"),
        ("", "callout", "nothing to point out"),
        ("10b", "3o", "Name a suit"),
        ("3o", "4e", "not your turn"),
        ("3o 2o silent", "10b", "Only a Dos answers a debt"),
    ],
)
def test_a_move_that_cannot_be_made_says_why(first, action, reason):
    match = match_at(["3o 4e 2c 10b", "1c 2o 5b"], "6o")
    play(match.game, first)
    with pytest.raises(Refusal) as refusal:
        match.act(card(action))
    assert reason in sentence(refusal.value.line, "en", NAMES, 0)


def test_a_winning_person_shares_the_glasses_before_they_count():
    match = match_at(["5o", "1c 3c", "1b"], "6o")
    match.act(card("5o"))
    assert (match.waiting, match.half_glasses, match.usual_share) == ("share", [0, 2, 1], [0, 3, 2])
    with pytest.raises(Refusal):
        match.share([0, 6, 0])
    match.share([0, 0, 5])
    match.next_game()
    assert (match.half_glasses, match.wins, match.game.mano) == ([0, 2, 6], [1, 0, 0], 1)


@pytest.mark.parametrize(("moves", "lapse"), [("2o", "saydos"), ("2o silent", "silent")])
def test_bots_lapse_now_and_then_and_more_as_they_drink(moves, lapse):
    game = play(Game.position(["2o 4e", "1c"], "6o", speech=True), moves)
    bots = (Tipsy(load_agent("heuristic"), 0, had) for had in (0, 40))
    sober, drunk = (np.mean([bot.act(game) == card(lapse) for _ in range(2000)]) for bot in bots)
    assert 0.03 < sober < 0.2 < drunk < 0.6


@given(any_rules(), seeds)
def test_the_telling_accounts_for_every_glass_and_card_and_keeps_drawn_cards_secret(rules, seed):
    before, drunk, held = None, [0] * rules.players, [5] * rules.players
    for game in random_game(rules, seed):
        for line in tell(before, game.history[-1], game) if before else []:
            assert sentence(line, "en", NAMES, 0) != sentence(line, "es", NAMES, 0)
            assert line.secret or set(line.cards) <= {before.top, game.top}
            if line.key.startswith(("takes_debt", "pays_for")):
                drunk[line.seat] += 2 * line.count if line.key.startswith("takes_debt") else 2
            if line.key in ("draws_one", "draws_two", "takes_debt", "pays_for_dos", "pays_for_silence", "gets_only"):
                held[line.seat] += line.count
            elif line.key in ("plays", "plays_drawn", "stacks"):
                held[line.seat] -= 1
        assert held == [len(game.hand(seat)) for seat in range(rules.players)]
        assert game.winner is not None or drunk == game.half_glasses
        before = game.copy()


def telling(game, action):
    before = game.copy()
    return [sentence(line, "en", NAMES, 0) for line in tell(before, play(game, action).history[-1], game)]


def test_a_missed_turn_is_told_after_the_debt_that_came_before_it():
    game = play(Game.position(["2o 4e", "1c 3c"], "6o", stock="1e 3e 1b 3b", speech=True), "2o saydos callout")
    assert telling(game, "draw") == [
        "Toro takes the debt: 2 cards and 2 glasses.",
        "Toro gets: 1 de bastos, 3 de bastos.",
        "You miss a turn, for saying “Dos”.",
    ]


def test_a_debt_that_the_cards_cannot_meet_is_told_as_it_went():
    game = Game.position(["4e", "1c"], "2o", stock="3e", discards="1b 3b", debt=4, set_aside=True)
    assert telling(game, "draw") == [
        "You take the debt, and drink 4 glasses.",
        "You get: 3 de espadas.",
        "The stock is empty, so the discards are shuffled into a new one.",
        "You get: 1 de bastos, 3 de bastos.",
        "The cards run out, so you get only 3.",
    ]


def test_a_penalty_with_no_card_left_claims_none():
    match = match_at(["3o 4e", "1c"], "6o", set_aside=True)
    match.talk("dos")
    assert "you must draw, drink a glass and owe a turn. There are no more cards to draw." in told(match)


def test_spanish_names_cards_and_glasses_as_a_speaker_would():
    lines = [Line("plays", 1, (card("1c"),)), Line("gets", 0, tuple(cards("2o 10e 12b")))]
    assert [
        sentence(line, "es", NAMES, 0) for line in [*lines, *(Line("is_given", 1, count=n) for n in (1, 2, 5))]
    ] == [
        "Toro echa el as de copas.",
        "Te llevas el dos de oros, la sota de espadas y el rey de bastos.",
        "Toro bebe medio vaso más.",
        "Toro bebe un vaso más.",
        "Toro bebe 2 vasos y medio más.",
    ]


def test_a_replay_gives_the_cause_of_a_slip_and_the_persons_name_in_spanish(chupate):
    match = Match(Rules(speech=True), [load_agent("heuristic")], seed=0)
    match.talk("dos")
    Path("game.json").write_text(match.record(0), "utf-8")
    assert "¡A Persona [0] se le escapa «dos»" in chupate("replay", "game.json", "--language", "es").out


def test_drawn_cards_are_marked_until_the_persons_next_move():
    match = match_at(["4e 5e", "1o 3e 7b"], "6o", speech=False, stock="1c 3c")
    match.act(card("draw")), match.advance()
    assert match.drawn == set(cards("1c 3c"))
    match.act(card("1c"))
    assert not match.drawn


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        (["1o", "3c"], ["1o", "3c"], "You take the match! You won the most games."),
        (
            ["3c", "1o"],
            ["1o", "3c 4c"],
            "You take the match! The wins are level, so the fewest glasses decide: you drank one glass.",
        ),
        (["3c", "1o"], ["1o", "3c"], "Toro shares first place in the match. Both the wins and the glasses are level."),
    ],
)
def test_the_matchs_result_is_explained(first, second, result):
    match = match_at(second, "6o")
    match.games.insert(0, play(Game.position(first, "6o", seat=first.index("1o")), "1o"))
    match.act(card("1o")), match.share([0, 1])
    assert told(match).endswith(result)


def test_a_hint_values_every_move_and_a_winning_one_is_certain():
    adviser = load_agent("search-32", seed=0)
    assert match_at(["5o", "1c 3c", "1b", "4b"], "6o").hint(adviser) == {card("5o"): 1.0}
    values = match_at(["1o 3o 4o 5o 12o 6c", "1c 3c"], "6o").hint(adviser)
    assert sorted(values) == cards("1o 3o 4o 5o 12o 6c")
    assert next(iter(values.values())) == max(values.values()) < 1


def test_both_languages_say_the_same_things():
    def shape(entry):
        if isinstance(entry, dict):
            return {key: shape(value) for key, value in entry.items()}
        if isinstance(entry, list):
            return [shape(form) for form in entry]
        if isinstance(entry, bool):
            return entry
        return {field for _, field, _, _ in string.Formatter().parse(entry) if field}

    assert shape(words("en")) == shape(words("es"))


class Person(io.TextIOBase):
    """Reads the terminal, and types the first playable card's number."""

    def __init__(self, capsys):
        self.capsys, self.screen, self.saved = capsys, "", False

    def readline(self):
        new = self.capsys.readouterr().out
        self.screen += new
        if "match is over" in new:
            return "save\n"
        marked = [line.split()[1].rstrip(".") for line in new.splitlines() if line.startswith(" > ")]
        return f"{marked[0]} u\n" if marked else "y\n" if "Point it out?" in new else "\n"


def test_a_whole_match_in_the_terminal(chupate, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", person := Person(capsys))
    outcome = chupate("play", "--players", 3, "--seed", 4, "--opponents", "heuristic")
    assert (outcome.status, "Hasta luego" in outcome.out) == (0, True)
    assert "--seed 4 deals this match again" in person.screen
    assert "\x1b" not in person.screen
    assert "did not say “¡Última!”\n" not in person.screen
    games = [load_record(path).game for path in sorted(Path("runs/games").glob("*/*.json"))]
    assert [(game.mano, game.over) for game in games] == [(0, True), (1, True), (2, True)]


def test_the_terminal_takes_names_and_forgives_typos_until_the_input_ends(chupate, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.StringIO("99\nxyz\n1e\npista\ndi to\xaddos\ndi [bold]hola\x1b[2J\n5 de OROS\r\n")
    )
    outcome = chupate("play", "--players", 3, "--seed", 3, "--language", "es")
    assert outcome.status == 0
    assert outcome.out.count("Eso no es una opción") == 2
    for text in (
        "Esa carta no es de oros",
        "de ganar esta ronda",
        "Tú: todos",
        "Tú: [bold]hola [2J",
        "Echas el cinco de oros",
    ):
        assert text in outcome.out


def test_a_persons_review_leaves_out_the_silence_that_was_chosen_for_them():
    game = play(Game.position(["2o 3o 4e", "1c 5b"], "6o", speech=True), "2o silent")
    assert [each.action for each in reviewed(game.seen_by(0), load_agent("search-32")).decisions] == [card("2o")]
