"""PettingZoo's usual loop: the shipped agent plays every seat of one game."""

from chupate.agents import load_agent
from chupate.envs import env

table = env(players=3, render_mode="human")
agent = load_agent("ppo")

table.reset(seed=1)
for player in table.agent_iter():
    seen, reward, terminated, truncated, info = table.last()
    if terminated or truncated:
        print(f"{player} gets {reward:+.1f}")
        table.step(None)
    else:
        table.step(agent.act(seen["observation"], seen["action_mask"]))
