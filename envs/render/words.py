"""The game as text, for a language model or a newcomer: the rules and a position in prose, and the move in a reply."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import fields

import numpy as np

from ...support.checks import InputError, brief
from ..core.cards import SUITS, action_name, action_number
from ..moves import Move
from ..observations import as_masks
from ..rules import SMALL_DECKS, Rules, checked_rules, hand_size, house_rules
from .scene import Game, Scene

_FEW_STEPS = 100  # a cut-off that is further away is not worth a line
_RANKS = {
    8: "2, 7, Sota and Rey",
    10: "2, 7, Sota, Caballo and Rey",
    40: "1 to 7, Sota, Caballo and Rey",
    48: "1 to 9, Sota, Caballo and Rey",
}
_TOLD = {"cards_dealt", "draw", "may_draw", "stacking"}  # the house rules that `rules_text` has words for
_TURNS = {
    False: "On your turn you must play a playable card if you hold one. It becomes the top card, and its suit is the "
    "suit to follow. If you hold none, you draw a card. If that is playable you must play it. If not, ",
    True: "On your turn you play a playable card, which becomes the top card and sets the suit to follow. Or you draw "
    "a card, even if you could play, as long as there is one to draw. If that is playable you must play it. If not, ",
}
_DRAWS = {
    "two": "you draw a second, which you may not play now, and the turn passes.",
    "one": "the turn passes.",
    "until": "you go on drawing until one is playable, and play that. If the cards run out first, the turn passes.",
}
_DEBTS = {
    True: "They may play any 2, which adds 2 to the debt (up to 8) and passes it on. Otherwise they draw the whole "
    "debt, and the turn passes. No other card may be played on a debt.",
    False: "They must draw them, and the turn passes. No card may be played on a debt.",
}
_SPEECH = (
    'After playing a 2 you choose "say dos" or "silent", and saying it is an offence. After a play that leaves you one '
    'card you choose "última" or "silent", and silence is an offence. Each other player may then "call out" the '
    'offence, or be "silent". An offender who is called out draws 2 cards and drinks a glass, and for saying "Dos" '
    "also misses their next turn, in which they must draw any debt that reaches them."
)
_QUESTIONS = {
    "turn": "It is your turn.",
    "after_rey": "You played a Rey, so you must go on.",
    "drawn_card": "The card that you drew is playable, so you must play it.",
    "suit": "You played a Sota, so you name the suit to follow.",
    "dos": 'You played a 2. You may say "Dos", or be silent.',
    "ultima": 'You have one card left. You may say "última", or be silent.',
    "call_out_dos": 'Seat {turn} said "Dos". You may call that out, or be silent.',
    "call_out_ultima": 'Seat {turn} has one card left and did not say "última". You may call that out, or be silent.',
}
ASKED = {
    "turn": "is to play",
    "after_rey": "must go on after its Rey",
    "drawn_card": "must play the card that it drew",
    "suit": "must name a suit",
    "dos": 'may say "Dos", or be silent',
    "ultima": 'has one card left, and may say "última" or be silent',
    "call_out_dos": 'may call out that seat {turn} said "Dos", or be silent',
    "call_out_ultima": 'may call out that seat {turn} did not say "última", or be silent',
}
"""The same questions as an onlooker tells them, after the name of the seat to act."""
_MARKUP = r"""[\s*_`"'\u201c\u201d#$()\[\]{}¡!.]{0,40}"""
# A plain "Move:" must start a sentence or be a JSON key, since "Worst move:" and "Their move:" give no answer.
_LABEL = re.compile(
    rf"""(?:^|[.!?\n]|,\s?"){_MARKUP}(?:my\ |the\ )?(?:move|answer){_MARKUP}(?::|\bis\b:?)
    | \bfinal[\ _](?:move|answer){_MARKUP}(?::|\bis\b:?) | <answer> | \\boxed\{{(?:\\text\{{)?""",
    re.IGNORECASE | re.VERBOSE,
)
_ANSWER = re.compile(
    rf"{_MARKUP}(?:(?:I |I will |I'll )?play {_MARKUP})?([a-zú0-9 ]{{1,30}}){_MARKUP}(?:</answer>)?", re.IGNORECASE
)


def rules_text(rules: Rules | None = None) -> str:
    """A short and complete statement of the `rules` in force, which are `Rules()` by default.

    It names cards and moves as `History.describe` does.
    """
    rules = Rules() if rules is None else checked_rules(rules)
    small = rules.deck in SMALL_DECKS
    suits = "oros and copas" if small else "oros, copas, espadas and bastos"
    unless = ", unless the stock is empty" * small
    lines = [
        f"Chúpate Dos is a Spanish card game, here for {rules.players} players. The first to empty their hand wins.",
        f"The deck has {rules.deck} cards: {_RANKS[rules.deck]}, in {suits}. Each player is dealt {hand_size(rules)} "
        "and sees only their own. One more is turned up as the top card, with no effect, and its suit is the suit to "
        "follow. The rest is the stock.",
        "A card is playable if it is of the suit to follow, or of the top card's rank. A Sota is always playable."
        + ("" if rules.dos_on_dos else " A 2 is playable only if it is of the suit to follow."),
        _TURNS[rules.may_draw] + _DRAWS[rules.draw],
        "These cards have an effect:",
        "- Sota: you name the suit to follow.",
        *["- Caballo: the next player is skipped." + " So you play again." * (rules.players == 2)] * (rules.deck != 8),
        "- Rey: you must go on, as in a new turn.",
        "- 7: the direction of play reverses." + " With two players that changes nothing." * (rules.players == 2),
        "- 2: the next player faces a debt of 2 cards. " + _DEBTS[rules.stacking],
        "Your last card wins at once, with no effect."
        + ("" if rules.rey_can_finish else f" But a Rey does not{unless}: you must go on, and so you draw."),
        "An empty stock stays empty. If both players in a row can neither play nor draw, nobody wins."
        if small
        else "When the stock runs out, the discards are shuffled into a new one. If there are none, nothing is drawn.",
        *[_SPEECH] * rules.speech,
        "Players drink a glass for each card of a debt that they draw. At the end each loser drinks half a glass for "
        "each card left, and the losers share half a glass for each point of the winning card's rank (Sota 10, "
        "Caballo 11, Rey 12). Glasses do not decide who wins.",
        f"If nobody has won after {rules.max_steps:,} moves in all, the game ends with no winner.",
    ]
    added = [rule.metadata["help"] for rule in fields(rules) if rule.name in house_rules(rules).keys() - _TOLD]
    return "\n".join([*lines, *(f"A house rule overrides the above: {help}" for help in added)])


def describe(game: Game, seat: int) -> str:
    scene = Scene.of_game(game, seat)
    players = len(scene.hand_sizes)
    others = [(seat + place * scene.direction) % players for place in range(1, players)]
    lines = [
        f"You are seat {seat}. The order of play is now: you, {', '.join(f'seat {other}' for other in others)}.",
        f"Your hand: {names_of(scene.hands[seat]) or 'none'}",
        *(f"Seat {other} holds {counted(scene.hand_sizes[other], 'card')}." for other in others),
        f"Top card: {action_name(scene.top)}",
        f"Suit to follow: {SUITS[scene.suit]}",
        f"Discards, oldest first: {names_of(game.discards) or 'none'}",
        f"The stock has {counted(scene.stock_size, 'card')}.",
        *(f"Seat {who} must miss {counted(owed, 'turn')}." for who, owed in enumerate(scene.missed_turns) if owed),
    ]
    if any(scene.half_glasses):
        drunk = (f"seat {who}: {halves / 2:g}" for who, halves in enumerate(scene.half_glasses))
        lines.append(f"Glasses drunk by {', '.join(drunk)}")
    if scene.to_act is None:
        ending = {None: "Nobody has won.", seat: "You have won."}.get(scene.winner, f"Seat {scene.winner} has won.")
        return "\n".join([*lines, f"The game is over. {ending}"])
    if scene.debt:
        lines.append(f"A debt of {scene.debt} cards is pending.")
    steps_left = game.rules.max_steps - sum(isinstance(entry, Move) for entry in game.history)
    if steps_left < _FEW_STEPS:
        lines.append(f"The game is cut off after {counted(steps_left, 'more move')}.")
    if scene.to_act != seat:
        return "\n".join([*lines, f"Seat {scene.to_act} is to act."])
    question = _QUESTIONS[scene.question or ""].format(turn=scene.turn)
    return "\n".join([*lines, question, f"Legal moves: {names_of(scene.legal_actions)}"])


def names_of(actions: Iterable[int | None]) -> str:
    """Hidden cards, which are None, are left out."""
    return ", ".join(action_name(action) for action in actions if action is not None)


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def read_move(reply: str | None, action_mask: np.ndarray) -> int | None:
    """The legal action that is a reply's final answer, or None. A move that it only mentions is never returned.

    The answer is one action's name that ends the reply. It stands alone, or follows a label such as "Move:",
    "Final answer:" or `<answer>`. Markdown and quotes around it are ignored, and so is a `<think>` block.

    Args:
        reply: The model's text. None, which an API gives for an empty reply, is no move.
        action_mask: (57,): true or 1 for each legal action.
    """
    if not isinstance(reply, str | None):
        raise InputError(f"read_move takes the text of a reply, not {brief(reply)}.")
    (legal,) = as_masks(np.asarray(action_mask)[None], 1)
    text = unicodedata.normalize("NFKC", reply or "").rpartition("</think>")[2].strip()
    answer = _ANSWER.fullmatch(_LABEL.split(text)[-1])
    if answer is None or "<think>" in text:
        return None
    try:
        action = action_number(answer[1])
    except InputError:
        return None
    return action if legal[action] else None
