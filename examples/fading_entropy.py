"""PPO whose entropy bonus falls geometrically, from the setting `entropy` to `final`.

A large bonus makes self-play converge, to a policy that is too random. Lowering it slowly leads that policy to an
equilibrium. benchmarks/small_decks.toml has settings for the small decks.

chupate train --algorithm examples/fading_entropy.py:FadingEntropy --entropy 0.3 --deck 8 --no-greedy
"""

from chupate.train import SelfPlayPPO


class FadingEntropy(SelfPlayPPO):
    def __init__(self, settings, network, final=0.03):
        super().__init__(settings, network)
        self.final = final

    def train(self):
        self.ent_coef = self.settings.entropy ** (1 - self.progress) * self.final**self.progress
        self.log("entropy_bonus", self.ent_coef)
        super().train()
