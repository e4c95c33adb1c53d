"""A person's match: its logic, its telling, and its terminal."""

import io
import json
import string
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from table import any_rules, card, cards, finished_game, play, random_game, seeds

from chupate.agents import load_agent
from chupate.envs import Game, Rules, load_record, save_record
from chupate.envs.rules import match_winners
from chupate.play.match.advice import review_game
from chupate.play.match.language import move_in_words, sentence, words
from chupate.play.match.match import Match
from chupate.play.match.seats import NAMES, ScriptedSpeech
from chupate.play.match.story import Line, Refusal, tell


def match_at(hands, top, speech=True, friends=(), **options):
    match = Match(Rules(len(hands), speech=speech), [load_agent("heuristic")], seed=0, friends=friends)
    for seat in friends:
        match.sit(NAMES[seat], seat)
    match.games[-1] = Game.position(hands, top, speech=speech, **options)
    match.lines.clear()
    return match


def told(match, seat=0):
    return " ".join(sentence(line, "en", NAMES, seat) for _, line in match.lines_for(seat))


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
    assert (len(match.game.hand(0)), match.score.half_glasses, match.waiting) == (4, [2, 0], "bot")


@pytest.mark.parametrize(
    ("text", "speech"), [("todos", True), ("dosis", True), ("ñdos", True), ("dós", True), ("2", True), ("dos", False)]
)
def test_other_talk_is_free(text, speech):
    match = match_at(["3o 4e", "1c"], "6o", speech)
    match.talk(text)
    assert (match.score.half_glasses, match.waiting, told(match)) == ([0, 0], "card", f"You: {text}")


@pytest.mark.parametrize("mark", ["\xad", "\u200b", "\u2060"])
def test_an_invisible_mark_does_not_part_a_word(mark):
    match = match_at(["3o 4e", "1c"], "6o")
    match.talk(f"to{mark}dos")
    assert (match.score.half_glasses, told(match)) == ([0, 0], "You: todos")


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
    assert not match.seats[0].ultima_ready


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
    assert (match.waiting, match.score.half_glasses, match.score.usual_share) == ("share", [0, 2, 1], [0, 3, 2])
    with pytest.raises(Refusal):
        match.share([0, 6, 0])
    match.share([0, 0, 5])
    match.next_game()
    assert (match.score.half_glasses, match.score.wins, match.game.mano) == ([0, 2, 6], [1, 0, 0], 1)


@pytest.mark.parametrize(("moves", "lapse"), [("2o", "saydos"), ("2o silent", "silent")])
def test_bots_lapse_now_and_then_and_more_as_they_drink(moves, lapse):
    game = play(Game.position(["2o 4e", "1c"], "6o", speech=True), moves)
    bots = (ScriptedSpeech(load_agent("heuristic"), 0, had) for had in (0, 40))
    sober, drunk = (np.mean([bot.act(game) == card(lapse) for _ in range(2000)]) for bot in bots)
    assert 0.03 < sober < 0.2 < drunk < 0.6


@given(any_rules(), seeds)
def test_the_telling_accounts_for_every_glass_and_card_and_keeps_drawn_cards_secret(rules, seed):
    before, drunk, held = None, [0] * rules.players, [rules.cards_dealt] * rules.players
    for game in random_game(rules, seed):
        for line in tell(before, game.history[-1], game) if before else []:
            assert sentence(line, "en", NAMES, 0) != sentence(line, "es", NAMES, 0)
            assert line.secret or set(line.cards) <= {before.top, game.top}
            if line.key.startswith(("takes_debt", "pays_for")):
                drunk[line.seat] += 2 * line.count if line.key.startswith("takes_debt") else 2
            counted = line.key in ("takes_debt", "pays_for_dos", "pays_for_silence", "gets_only")
            if counted or line.key.startswith("draws_"):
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
        "The stock runs out, so the discards are shuffled into a new one.",
        "You take the debt, and drink 4 glasses.",
        "You get: 3 de espadas, 1 de bastos, 3 de bastos.",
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
    assert match.seats[0].drawn == set(cards("1c 3c"))
    match.act(card("1c"))
    assert not match.seats[0].drawn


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
    assert adviser.action_values(match_at(["5o", "1c 3c", "1b", "4b"], "6o").history_for_hint()) == {card("5o"): 1.0}
    values = adviser.action_values(match_at(["1o 3o 4o 5o 12o 6c", "1c 3c"], "6o").history_for_hint())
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
        self.capsys, self.screen = capsys, ""

    def readline(self):
        new = self.capsys.readouterr().out
        self.screen += new
        if "Your turn" in new and "Your chance" not in self.screen:
            self.after_hint = new
            return "h\n"
        if "Your chance" in new:
            new = self.after_hint
        if "match is over" in new:
            return "save\n"
        marked = [line.split()[1].rstrip(".") for line in new.splitlines() if line.startswith(" > ")]
        return f"{marked[0]} u\n" if marked else "y\n" if "Point it out?" in new else "\n"


def test_a_whole_match_in_the_terminal(chupate, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", person := Person(capsys))
    outcome = chupate("play", "--players", 3, "--seed", 4, "--opponents", "heuristic", "--name", "Ana")
    assert (outcome.status, "Hasta luego" in outcome.out) == (0, True)
    assert "--seed 4 deals this match again" in person.screen
    assert "\x1b" not in person.screen
    assert "did not say “¡Última!”\n" not in person.screen
    games = [load_record(path).game for path in sorted(Path("runs/games").glob("*/*.json"))]
    assert [(game.mano, game.over) for game in games] == [(0, True), (1, True), (2, True)]
    kept = sorted(Path("data").glob("*.json"))
    assert [load_record(path).game.history for path in kept] == [game.history for game in games]
    assert load_record(kept[0]).names == ["Ana", "Toro (heuristic)", "Gato (heuristic)"]
    assert [chupate("replay", path).out.count("That move had a hint.") for path in kept] == [1, 0, 0]


def test_a_match_under_all_four_house_rules_in_the_terminal_replays(chupate, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", person := Person(capsys))
    rules = "--cards-dealt", 3, "--draw", "until", "--may-draw", "--no-stacking"
    assert chupate("play", "--players", 2, "--seed", 4, *rules).status == 0
    assert "Toro (ppo-house)" in person.screen and "match is over" in person.screen
    assert ["wins the game" in chupate("replay", path).out for path in Path("data").glob("*.json")] == [True] * 2


def test_glasses_that_were_never_shared_are_not_in_the_record():
    match = Match(Rules(deck=8), [load_agent("heuristic")], seed=0)
    match.games[0] = game = next(game for game in map(partial(finished_game, Rules()), range(9)) if game.winner == 0)
    match._share_pending = True
    Path("game.json").write_text(match.record(0), "utf-8")
    assert load_record("game.json").game.half_glasses == match.score.half_glasses != game.half_glasses


def test_whoever_takes_an_offered_seat_is_not_credited_with_its_earlier_games():
    match = Match(Rules(), [load_agent("heuristic")], name="Ana", friends=[1])
    match.sit("Luis", 1), match.offer(1), match.sit("Eva", 1)
    assert (json.loads(match.record(0))["names"], match.names) == (["Ana", "Luis"], ["Ana", "Eva"])
    with pytest.raises(Refusal):
        match.let_bot_play(False, 1)


def test_spanish_agrees_with_half_a_glass_and_has_no_english_person():
    game = Game.position(["1c 3c", "1o"], "6o", seat=1)
    lines = tell(game.copy(), play(game, "1o").history[-1], game)
    assert "se reparte medio vaso" in sentence(lines[-1], "es", NAMES)
    assert sentence(Line("sits", 0), "es", NAMES).startswith("Persona ")


def test_the_terminal_plays_on_when_it_cannot_keep_a_game(chupate, capsys, monkeypatch):
    Path("in-the-way").touch()
    monkeypatch.setattr("sys.stdin", person := Person(capsys))
    assert chupate("play", "--deck", 8, "--seed", 1, "--opponents", "random", "--data", "in-the-way").status == 0
    assert "Cannot write in-the-way" in person.screen
    assert "The match is over" in person.screen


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
    review = review_game(game.seen_by(0), load_agent("search-32"))
    assert [decision.action for decision in review.decisions] == [card("2o")]


def test_a_review_tells_of_a_slip_that_threw_a_sure_win_away():
    match = match_at(["5o", "1o"], "6o")
    match.talk("dos"), match.advance()
    (slip,) = review_game(match.game.seen_by(0), load_agent("search-32")).slips
    assert "when your chance of winning was 100%" in sentence(slip, "en", NAMES)


def test_a_review_says_whose_offence_was_let_pass():
    game = play(Game.position(["1c 5b", "2o 3o 4e"], "6o", speech=True, seat=1), "2o saydos silent")
    review = review_game(game.seen_by(0), load_agent("search-32"))
    (decision,), (scene,) = review.decisions, review.scenes.values()
    assert move_in_words(decision.action, scene, NAMES, "en") == "let Toro get away with “Dos”"
    assert move_in_words(card("callout"), scene, NAMES, "es") == "cantar el «dos» de Toro"


@pytest.mark.parametrize("spared", [True, False])
def test_a_replay_tells_of_the_winning_cards_glasses_only_if_they_were_drunk(chupate, spared):
    game = finished_game(Rules(), seed=0)
    if spared:
        game.share_glasses([0, 0])
    save_record(game, "game.json")
    story = chupate("replay", "game.json").out
    assert ("spares the table" in story, "winning card" in story) == (spared, not spared)


def test_a_second_draw_is_said_to_end_the_turn():
    assert "your turn ends" in telling(Game.position(["4e", "1c"], "6o", stock="1b 3b"), "draw")[0]


def test_whoever_presses_first_catches_a_forgotten_ultima_and_it_costs_one_penalty():
    match = match_at(["3o 4e", "1c", "1e", "1b"], "6o", friends=[1, 3])
    match.act(card("3o")), match.time_is_up()
    assert [match.waiting_for(seat) for seat in (0, 1, 3)] == ["others", "call_out", "call_out"]
    match.act(card("callout"), 3)
    with pytest.raises(Refusal):
        match.act(card("callout"), 1)
    assert (len(match.game.hand(0)), match.score.half_glasses) == (3, [2, 0, 0, 0])
    assert "Búho points it out" in told(match)


def test_an_offence_stays_open_until_everybody_has_let_it_pass_or_the_time_is_up():
    match = match_at(["3o 4e", "1c", "1e"], "6o", friends=[1, 2])
    match.act(card("3o")), match.time_is_up(), match.act(card("silent"), 1)
    assert match.asked == [2]
    match.time_is_up()
    assert (len(match.game.hand(0)), match.waiting_for(1)) == (1, "card")
    assert told(match).endswith("you get away with it.")


@pytest.mark.parametrize(("caught", "held"), [(True, 4), (False, 2)])
def test_among_friends_a_dos_in_the_talk_costs_only_if_one_points_it_out(caught, held):
    match = match_at(["3o 4e", "1c 3c", "1e", "1b"], "6o", friends=[1, 2])
    match.talk("tengo un dos", 1), match.talk("dos, dos", 1)
    assert (match.asked, sentence(match.prompt(2), "en", NAMES, 2)) == ([0, 2], "Toro said “Dos”. Point it out?")
    for seat, action in ((1, "callout"), (0, "3o")):
        with pytest.raises(Refusal):
            match.act(card(action), seat)
    match.act(card("callout"), 2) if caught else match.time_is_up()
    assert (len(match.game.hand(1)), match.waiting_for(0)) == (held, "card")


def test_a_slip_by_somebody_whose_silence_is_being_judged_is_a_position_of_its_own():
    match = match_at(["3o 4e", "1c"], "6o", friends=[1])
    match.act(card("3o")), match.time_is_up()
    judged = match.position
    match.talk("dos")
    assert match.position != judged  # so the clock starts again
    match.time_is_up()
    assert (match.position, match.asked) == (judged, [1])


def test_a_friend_who_wins_shares_the_glasses_and_the_next_game_waits_for_everybody():
    match = match_at(["1c 3c", "5o", "1b"], "6o", friends=[1], seat=1)
    match.act(card("5o"), 1)
    with pytest.raises(Refusal):
        match.share([0, 0, 5], 0)
    match.share([4, 0, 1], 1), match.next_game(1)
    assert (match.score.half_glasses, match.asked, len(match.games)) == ([6, 0, 2], [0], 1)
    match.next_game(0)
    assert len(match.games) == 2


def test_a_bot_finishes_what_an_absent_friend_was_asked():
    match = match_at(["1c 3c", "5o", "1b"], "6o", friends=[1], seat=1)
    match.act(card("5o"), 1), match.let_bot_play(True, 1)
    assert (match.score.half_glasses, match.waiting_for(0)) == ([4, 0, 4], "next_game")


def test_a_game_in_which_a_bot_stood_in_is_not_recorded_as_the_persons():
    match = Match(Rules(), [load_agent("heuristic")], seed=0, name="Ana", friends=[1])
    match.sit("Luis", 1), match.let_bot_play(True, 0), match.advance(), match.let_bot_play(False, 0)
    assert json.loads(match.record(0))["names"] == ["Ana (heuristic)", "Luis"]


def test_names_are_tidied_and_tell_the_seats_apart():
    match = Match(Rules(4), [load_agent("heuristic")], name=" Jose\u0301  Mari\u0301a\x1b", friends=[1, 2])
    for name in ("JOSÉ MARÍA", "", "\u200b", "x" * 21):
        with pytest.raises(Refusal):
            match.sit(name, 1)
    match.sit("Búho", 1)
    assert (match.names, match.empty) == (["José María", "Búho", "Gato", "Búho II"], [2])


@given(any_rules(), seeds)
@settings(max_examples=15)
def test_whatever_people_do_a_match_asks_somebody_and_a_refusal_changes_nothing(rules, seed):
    random, friends = np.random.default_rng(seed), list(range(1, rules.players, 2))
    match = Match(rules, [load_agent("random")], seed, friends=friends)
    for seat in friends:
        match.sit(NAMES[seat], seat)
    for _ in range(150):
        if match.waiting == "over":
            break
        if match.waiting == "bot":
            match.advance()
            continue
        assert match.asked
        seat = int(random.choice([*match.asked * 3, *friends]))
        actions = [*match.game.legal_actions() * 2, *cards("ultima silent callout")]
        command = random.choice([0] * 6 + [1, 2, 3, 4])
        before = match.position, match.line_count, match.asked
        try:
            [
                partial(match.act, int(random.choice(actions))),
                partial(match.talk, "dos"),
                partial(match.let_bot_play, seat > 0 and not match.seats[seat].bot),
                partial(match.share, match.score.usual_share),
                match.next_game,
            ][command](seat)
        except Refusal:
            assert (match.position, match.line_count, match.asked) == before
