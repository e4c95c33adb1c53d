"""An old tip says that players should gang up on the leader. Do two partners gain, against two copies of ppo?

Both pairs start from ppo and sit opposite each other. One pair shares its reward, and in the other each seat plays for
itself, which shows how much comes from further training alone.
"""

from chupate.arena import evaluate
from chupate.envs import Rules
from chupate.train import SelfPlayPPO, Settings, train

STEPS, GAMES = 3_000_000, 200_000
LINEUP = ["learner", "ppo", "learner", "ppo"]


class Partners(SelfPlayPPO):
    def rewards(self, rollout):
        rewards = super().rewards(rollout)
        rewards[..., [0, 2]] = rewards[..., [0, 2]].mean(-1, keepdim=True)
        return rewards


settings = Settings(players=4, lineup=LINEUP, init="ppo", optimizer="soap", learning_rate=0.002, steps=STEPS)
for name, algorithm in {"Partners": Partners, "Each for itself": SelfPlayPPO}.items():
    agent = train(settings, algorithm=algorithm)
    result = evaluate(agent, ["ppo", agent, "ppo"], Rules(players=4), GAMES, seed=2026, fixed_order=True, per_deal=True)
    pair = result.per_deal.wins[:, [0, 2]].sum(1)  # the share of each deal's games that either of the two won
    margin = 1.96 * pair.std(ddof=1) / len(pair) ** 0.5
    print(f"{name}: the pair wins {pair.mean():.1%} ± {margin:.1%} of {result.games:,} games. Par is 50%.")
