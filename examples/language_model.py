"""A language model as an agent, behind any OpenAI-compatible address. It needs `pip install openai`.

export OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=... OPENAI_MODEL=...
export OPENAI_OPTIONS='{"temperature": 0}' OPENAI_MAX_TOKENS=8000  # both are optional
chupate rate examples/language_model.py:play --concurrency 16 --on-illegal random --out results
"""

import json
import os

from openai import AsyncOpenAI

from chupate.envs import action_name, prompt, read_move

OPTIONS = {"model": os.environ["OPENAI_MODEL"]} | json.loads(os.environ.get("OPENAI_OPTIONS", "{}"))
LIMIT = {"max_completion_tokens": int(tokens)} if (tokens := os.environ.get("OPENAI_MAX_TOKENS")) else {}
TRIES = 3
# It reads the address and the key from the environment. After a 429 it waits, longer each time, and asks again.
client = AsyncOpenAI(timeout=600, max_retries=10)


async def play(observation, action_mask, history):
    messages = [{"role": "user", "content": prompt(history)}]
    legal = ", ".join(map(action_name, action_mask.nonzero()[0]))
    for _ in range(TRIES):
        reply = (await client.chat.completions.create(messages=messages, **OPTIONS, **LIMIT)).choices[0]
        if reply.finish_reason == "length":  # our error, which must not count as the model's illegal answer
            raise RuntimeError("The reply was cut off. Raise OPENAI_MAX_TOKENS, or the server's context length")
        text = reply.message.content or ""
        if (action := read_move(text, action_mask)) is not None:
            return action
        messages += [
            {"role": "assistant", "content": text},
            {"role": "user", "content": f'I read no legal move. End with "Move: " and exactly one of: {legal}'},
        ]
    return f"no move in: {text[-60:]}"  # --on-illegal decides


# Saved with the result, and checked on a resume. The token limit is left out, since it changes no finished reply.
play.identity = json.dumps(OPTIONS, sort_keys=True)
