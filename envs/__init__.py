"""The game: one table, thousands of tables, and their PettingZoo and Gymnasium faces."""

import gymnasium
import pettingzoo

from ..support.checks import InputError
from .adapters.aec import env
from .core.cards import action_name, action_number, rank_of, suit_of
from .game import Game
from .history import History, prompt
from .observations import decode
from .records import load_record, save_record
from .render.words import read_move, rules_text
from .rules import Rules
from .tables import Tables

__all__ = [
    "Game",
    "History",
    "InputError",
    "Rules",
    "Tables",
    "action_name",
    "action_number",
    "decode",
    "env",
    "load_record",
    "prompt",
    "rank_of",
    "read_move",
    "rules_text",
    "save_record",
    "suit_of",
]

pettingzoo.register("aec", "chupate/ChupateDos-v0", entry_point="chupate.envs.adapters.aec:env")
gymnasium.register(
    "chupate/ChupateDos-v0",
    entry_point="chupate.envs.adapters.single_seat:SingleSeatEnv",
    vector_entry_point="chupate.envs.adapters.vector:SingleSeatVectorEnv",
)
gymnasium.register("chupate/ChupateDosText-v0", entry_point="chupate.envs.adapters.single_seat:TextEnv")
