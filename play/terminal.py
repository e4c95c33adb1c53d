"""A match in a terminal. Colour adds nothing that the words do not say, and input may be piped."""

import contextlib
import re
import sys
import time
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..arena.reviewing import COSTLIEST
from ..envs.core.cards import CALL_OUT, CARDS, DRAW, SILENT, SUITS, ULTIMA, action_name, action_number, rank_of, suit_of
from ..envs.render.scene import Scene, glasses
from ..support.checks import InputError, printable
from ..support.files import unused_folder, write_file
from .match.advice import Adviser, review_game
from .match.language import LANGUAGES, cards_in_words, move_in_words, percent, sentence, words
from .match.match import Match
from .match.seats import HOST, clean_text
from .match.storage import DataFolder, new_match_id
from .match.story import Line, Refusal

PAUSE = 0.6  # seconds before a bot's move, so that a person can follow it
MAX_INPUT = 1000
_COLOURS = ("yellow", "red", "cyan", "green")
_WITH_ULTIMA = re.compile(r"(?<!\w)¡?(u|[uú]ltima)(?!\w)!?")
# Every language's commands work in any other.
_COMMANDS = {
    word: command
    for language in LANGUAGES
    for command, spellings in words(language)["commands"].items()
    for word in spellings.split()
}


class Terminal:
    """Plays one person's `match` in a `language`, with hints by an `adviser`, and keeps finished games in `folder`."""

    def __init__(self, match: Match, adviser: Adviser, language: str, folder: DataFolder) -> None:
        self._adviser = adviser
        self._language = language
        self._folder = folder
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._print = self._console.print
        self._texts = words(language)["terminal"]
        self._labels = words(language)["labels"]
        self._on_exit = contextlib.ExitStack()
        self._begin(match)

    def play(self) -> None:
        """Play until the person has had enough, presses Ctrl-C, or the input ends."""
        self._print("Chúpate Dos", style="bold")
        self._print(self._labels["points"])
        self._print(self._texts["kept"].format(folder=self._folder.path))
        self._help()
        with self._on_exit, contextlib.suppress(EOFError, KeyboardInterrupt):
            while True:
                self._print_new_lines()
                if self._match.game.over:
                    self._keep()
                if self._match.waiting == "bot":
                    time.sleep(PAUSE * (self._console.is_terminal and sys.stdin.isatty()))
                    self._match.advance()
                elif self._match.waiting == "ultima":
                    self._match.act(SILENT)  # in a terminal it must be typed together with the card
                else:
                    self._show()
                    self._ask()
        self._print(f"\n{self._texts['bye']}")

    def _begin(self, match: Match) -> None:
        self._match = match
        self._id = new_match_id()
        self._lines_printed = 0

    def _keep(self) -> None:
        try:
            self._folder.save_game(self._id, self._match)
        except OSError as error:  # the match goes on
            self._print(f"{error.strerror} {self._texts['not_kept']}")

    def _say(self, line: Line, style: str | None = None) -> None:
        self._print(sentence(line, self._language, self._match.names, HOST), style=style)

    def _print_new_lines(self) -> None:
        for _, line in self._match.lines_for(HOST, since=self._lines_printed):
            if line.key == "new_game":
                self._print("")
            self._say(line, "bold" if line.key in ("new_game", "wins", "takes_match", "shares_match") else None)
        self._lines_printed = self._match.line_count

    @property
    def _scene(self) -> Scene:
        return Scene.of_game(self._match.game, HOST)

    def _choices(self) -> list[int]:
        """What the numbers in the list stand for."""
        return self._scene.legal_actions if self._match.waiting == "suit" else self._scene.hands[HOST]

    def _show(self) -> None:
        match, waiting = self._match, self._match.waiting
        if waiting in ("next_game", "over"):
            self._review()
        if waiting in ("card", "next_game", "over"):
            self._show_table()
        if waiting in ("card", "suit"):
            self._show_choices()
        self._say(match.prompt(), "bold")
        if waiting == "share":
            usual = " ".join(map(str, match.score.usual_share[1:]))
            self._print(self._texts["share"].format(names=", ".join(match.names[1:]), usual=usual))
        elif waiting == "over":
            self._print(f"{self._texts['seed'].format(seed=match.seed)}\n{self._texts['again']}")
        elif waiting in ("call_out", "next_game"):
            self._print(self._texts[waiting])

    def _show_table(self) -> None:
        match, scene, labels = self._match, self._scene, self._labels
        columns: dict[str, Sequence[int | str]] = {
            "seat": [labels["you"], *(f"{seat.name} ({printable(seat.agent.name)})" for seat in match.seats[1:])],
            "cards": scene.hand_sizes,
            "wins": match.score.wins,
            "glasses": list(map(glasses, match.score.half_glasses)),
        } | ({"missed": scene.missed_turns} if any(scene.missed_turns) else {})
        table = Table(*(labels[column] for column in columns), box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for places in range(match.rules.players):  # in the order of play
            table.add_row(*(Text(str(cells[places * scene.direction])) for cells in columns.values()))
        self._print(f"\n{labels['game'].format(number=len(match.games), games=match.rules.players)}", style="dim")
        self._print(table, soft_wrap=False)
        if scene.to_act is not None:
            top = action_name(scene.top), f"bold {_COLOURS[suit_of(scene.top)]}"
            suit = SUITS[scene.suit], f"bold {_COLOURS[scene.suit]}"
            way = labels["right" if scene.direction > 0 else "left"]
            facts = {"debt": scene.debt, "stock": scene.stock_size, "direction": way}
            rest = "   ".join(f"{labels[name]}: {value}" for name, value in facts.items())
            self._print(Text.assemble(f"\n{labels['top']}: ", top, f"   {labels['suit']}: ", suit, f"   {rest}"))

    def _show_choices(self) -> None:
        legal, effects = self._scene.legal_actions, words(self._language)["effects"]
        for number, action in enumerate(self._choices(), 1):
            effect = effects.get(str(rank_of(action)), "") if action < CARDS else ""
            colour = _COLOURS[suit_of(action) if action < CARDS else action % 4]
            name = action_name(action).ljust(20 if effect else 0), colour
            self._print(Text.assemble(f" {'>' if action in legal else ' '} {number:2}. ", name, (effect, "dim")))

    def _help(self) -> None:
        self._print(self._texts["help"])
        if self._match.rules.speech:
            self._print(self._texts["help_speech"])

    def _ask(self) -> None:
        """Read lines until one changes the game."""
        match, position = self._match, self._match.position
        while match is self._match and match.position == position:
            typed = clean_text(input("> ")[:MAX_INPUT])
            if not sys.stdin.isatty():
                self._print(typed)
            try:
                self._run_command(typed)
            except Refusal as refusal:
                self._say(refusal.line)
            except InputError:
                self._print(self._texts["unknown"])
            self._print_new_lines()

    def _run_command(self, typed: str) -> None:
        match, waiting = self._match, self._match.waiting
        first, _, rest = typed.partition(" ")
        command = _COMMANDS.get(typed.lower(), "") if typed else "enter"
        if _COMMANDS.get(first.lower()) == "say":
            match.talk(rest)
        elif command == "quit":
            raise EOFError
        elif command in ("help", "rules", "hint", "save"):
            getattr(self, f"_{command}")()
        elif waiting in ("card", "suit"):
            self._move(typed.lower())
        elif waiting == "share":
            counts = [int(word) if word.isdecimal() else -1 for word in typed.replace(",", " ").split()]
            match.share([0, *counts] if counts else match.score.usual_share)
        elif command not in ("yes", "no", "enter"):
            self._print(self._texts["again" if waiting == "over" else waiting])
        elif waiting == "call_out":
            match.act(CALL_OUT if command == "yes" else SILENT)
        elif command == "no" or (waiting == "over" and command == "enter"):
            raise EOFError
        elif waiting == "next_game":
            match.next_game()
        else:
            self._begin(Match(match.rules, [seat.agent for seat in match.seats[1:]], name=match.names[HOST]))

    def _move(self, typed: str) -> None:
        match, choices, legal = self._match, self._choices(), self._scene.legal_actions
        rest, says_ultima = _WITH_ULTIMA.subn("", typed)
        rest = rest.strip(" ,")
        if says_ultima and not rest:
            return match.act(ULTIMA)
        if rest.isdecimal() and 1 <= int(rest) <= len(choices):
            action = choices[int(rest) - 1]
        elif not rest and len(legal) == 1:
            action = legal[0]
        else:
            action = DRAW if _COMMANDS.get(rest) == "draw" else action_number(rest)
        if says_ultima and match.may_say_ultima_early() and action in legal:
            match.act(ULTIMA)
        match.act(action)

    def _rules(self) -> None:
        for rule in words(self._language)["rules"]:
            if all(getattr(self._match.rules, option) == on for option, on in rule.get("when", {}).items()):
                self._print(f"- {rule['text']}")
        for rank, effect in words(self._language)["effects"].items():
            self._print(f"  {action_name(int(rank) - 1).partition(' ')[0]}: {effect}")

    def _hint(self) -> None:
        values = self._adviser.action_values(self._match.history_for_hint())
        self._match.note_hint()
        self._print(self._texts["chances"])
        for action, chance in values.items():
            move = move_in_words(action, self._scene, self._match.names, self._language)
            self._print(f"  {percent(chance):>4}  {move}")

    def _review(self) -> None:
        review = review_game(self._match.game.seen_by(HOST), self._adviser)
        self._print("")
        for slip in review.slips:
            self._say(slip)
        if not review.mistakes:
            return self._print(self._texts["review_otherwise_clean" if review.slips else "review_clean"])
        counts = {"mistakes": len(review.mistakes), "choices": len(review.decisions)}
        self._print(self._texts["review_total"].format(points=round(100 * review.total), **counts))
        for mistake in review.mistakes[:COSTLIEST]:
            scene = review.scenes[mistake.number]
            text = self._texts["review_move"].format(
                top=cards_in_words([scene.top], self._language),
                hand=cards_in_words(scene.hands[HOST], self._language),
                action=move_in_words(mistake.action, scene, self._match.names, self._language),
                chance=percent(mistake.chance),
                best=move_in_words(mistake.best, scene, self._match.names, self._language),
                best_chance=percent(mistake.values[mistake.best]),
            )
            self._print(f"  {text}")

    def _save(self) -> None:
        try:
            folder = unused_folder("runs/games")
            for index, game in enumerate(self._match.games):
                file, record = folder / f"game-{index + 1}.json", self._match.record(index)
                if game.over:
                    write_file(file, record)
                else:  # not yet, since the record shows every hand
                    self._on_exit.callback(write_file, file, record)
        except OSError as error:  # the match goes on
            self._print(str(error))
        else:
            self._print(self._texts["saved"].format(folder=folder))
