"""A language model as an agent, behind any OpenAI-compatible address. It needs `pip install openai`.

export OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=... OPENAI_MODEL=...
chupate rate examples/language_model.py:play --concurrency 16 --on-illegal random --out results
"""

import contextlib
import os

from openai import AsyncOpenAI

from chupate.envs import InputError, action_name, action_number, rules_text

OPTIONS = {"model": os.environ["OPENAI_MODEL"], "temperature": 0, "max_tokens": 10, "stop": [",", "\n"]}
TRIES = 3
client = AsyncOpenAI(timeout=120)  # it reads the address and the key from the environment


async def play(observation, action_mask, history):
    task = "You are playing this card game. Reply with one legal move, and nothing else."
    messages = [
        {"role": "system", "content": f"{task}\n\n{rules_text(history.rules)}"},
        {"role": "user", "content": "Legal moves: 3 de copas, Rey de oros"},  # a small model needs to see the form
        {"role": "assistant", "content": "Rey de oros"},
        {"role": "user", "content": history.describe()},
    ]
    legal = ", ".join(map(action_name, action_mask.nonzero()[0]))
    for _ in range(TRIES):
        reply = await client.chat.completions.create(messages=messages, **OPTIONS)
        text = reply.choices[0].message.content or ""
        answer = text.strip(" \n.*\"'`")
        with contextlib.suppress(InputError):  # it is no action's name
            if action_mask[action_number(answer)]:
                break
        messages += [
            {"role": "assistant", "content": text},
            {"role": "user", "content": f"That is not a legal move. Reply with exactly one of: {legal}"},
        ]
    return answer  # if it is still illegal, --on-illegal decides
