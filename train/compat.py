"""What earlier releases named or stored differently."""

from ..support.moved import moved_modules

moved_modules("chupate.train", base="sb3.base", batches="rollouts.batches", policy="sb3.policy", vec_env="sb3.vec_env")
