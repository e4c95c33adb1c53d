from pathlib import Path


def play(observation, action_mask):
    with Path("calls").open("a") as calls:
        calls.write("x")
    if Path("stop").exists() and Path("calls").stat().st_size > 60:
        raise KeyboardInterrupt
    return action_mask.argmax()


play.identity = "first card"
