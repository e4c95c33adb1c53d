"""Writing a history, in the form that notation.py reads."""

from collections.abc import Sequence
from itertools import groupby

from ..moves import Event
from ..render.words import counted, names_of
from ..rules import Rules, hand_size

_EFFECTS = {
    "wins": "{who} win{s}.",
    "owes": "{who} owe{s} {count} cards.",
    "takes_debt": "{who} take{s} the debt of {count}.",
    "gets": "{who} get{s} {cards}.",
    "no_card": "There is no card to draw.",
    "reshuffle": "The discards are shuffled into a new stock.",
    "goes_on": "{who} must go on.",
    "skipped": "{who} {be} skipped.",
    "reverses": "The direction turns round.",
    "misses_turn": "{who} lose{s} a turn.",
    "dos_penalty": "{who} pay{s} for saying Dos.",
    "ultima_penalty": "{who} pay{s} for not saying última.",
    "gets_away": "{who} get{s} away with it.",
    "cut_off": "The game is cut off.",
}
_MOVES = {
    "play": "{who} play{s} {name}.",
    "name_suit": "{who} name{s} {name}.",
    "draw": "{who} draw{s} {drawn}.",
    "slip": "{who} slip{s}.",
    "última": "{who} say{s} última.",
    "say dos": "{who} say{s} dos.",
    "silent": "{who} {be} silent.",
    "call out": "{who} call{s} out.",
}


def story(rules: Rules, me: int, events: Sequence[Event]) -> str:
    """A history in the form that `History.parse` reads: a line for each move, with what it led to as a comment."""
    start = next(place for place, event in enumerate(events) if event.kind == "start") + 1
    lines = _settings(rules, me, events[:start])
    moves: list[list[Event]] = []
    for event in events[start:]:
        if event.kind in ("speak", *_MOVES):
            moves.append([])
        if event.kind != "share":
            moves[-1].append(event)
    for move, *effects in moves:
        lines += _move(me, move, effects)
    if shares := [str(event.count) for event in events if event.kind == "share"]:
        lines.append(_sentence(me, moves[-1][0], "{who} share{s} {counts}.", counts=" ".join(shares)))
    return "\n".join(lines)


def _sentence(me: int, event: Event, form: str, **more: str) -> str:
    who, s, be = ("I", "", "am") if event.seat == me else (f"Seat {event.seat}", "s", "is")
    cards = counted(event.count, "card")
    return form.format(who=who, s=s, be=be, name=names_of([event.action]), count=event.count, cards=cards, **more)


def _settings(rules: Rules, me: int, opening: Sequence[Event]) -> list[str]:
    def of(kind: str) -> list[Event]:
        return [event for event in opening if event.kind == kind]

    unusual = {name: value for name, value in vars(rules).items() if value != getattr(Rules, name)}
    sizes = [sum(event.count for event in of("dealt") if event.seat == seat) for seat in range(rules.players)]
    settings = {
        "players": rules.players,
        **{name: "yes" if value is True else value or "no" for name, value in unusual.items()},
        "seat": str(me),
        "hand": names_of(event.action for event in of("dealt")),
        "hand_sizes": set(sizes) != {hand_size(rules)} and " ".join(map(str, sizes)),
        "set_aside": sum(event.count for event in of("set_aside")),
        "discards": names_of(event.action for event in of("discarded")),
        "top": names_of([opening[-1].action]),
        "suit": names_of(event.action for event in of("suit")),
        "direction": -len(of("reverses")),
        "debt": sum(event.count for event in of("owes")),
        "mano": str(opening[-1].seat),
    }
    return [f"{name}: {value}" for name, value in settings.items() if value]


def _move(me: int, move: Event, effects: Sequence[Event]) -> list[str]:
    draws, kinds = move.kind == "draw", {event.kind for event in effects}
    mine = names_of(event.action for event in effects if event.kind == "gets")
    count = sum(event.count for event in effects if event.kind == "gets" and event.seat == move.seat)
    fit = ""
    if count and "takes_debt" not in kinds and (count == 1 or kinds & {"fits", "no_card"}):
        fit = (" that " if count == 1 else ", the last ") + ("fits" if "fits" in kinds else "does not fit")
    form = _MOVES.get(move.kind) or _MOVES[names_of([move.action])]
    line = _sentence(me, move, form, drawn=mine or counted(count, "card") + fit)
    told = ("fits", "gets") if draws else ("fits",)
    untold = [event for event in effects if event.kind not in told and (event.kind, event.seat) != ("gets", me)]
    if comments := [comment for comment, _ in groupby(_sentence(me, event, _EFFECTS[event.kind]) for event in untold)]:
        line += f"  # {' '.join(comments)}"
    return [line, f"I get {mine}."] if mine and not draws else [line]
