"""Every interval and rating that we print."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

Interval = tuple[float, float]

ELO = 400 / math.log(10)  # rating points for one unit of log-odds
_PRIOR_SAMPLES = 50  # tunes a confidence sequence: it is nearest to a fixed interval at eight times as many
_GAIN_SPREAD = 0.1  # about how far one game's gain lies from the mean
_GAIN_SKEW, _FEW_GAMES = 1.4, 10  # chosen by resampling rated games, as in benchmarks/rating.py


@dataclass(frozen=True)
class Moments:
    """The count, sum and sum of squares of independent samples: enough for their mean and its interval."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    sequential: bool = False
    """Whether the samples may have stopped because of what they showed. Each interval is then a confidence sequence."""

    @classmethod
    def of(cls, values: np.ndarray | list[float], sequential: bool = False) -> "Moments":
        sample = np.asarray(values, float)
        return cls(len(sample), float(sample.sum()), float((sample * sample).sum()), sequential)

    def __add__(self, other: "Moments") -> "Moments":
        sums = self.count + other.count, self.total + other.total, self.squares + other.squares
        return Moments(*sums, self.sequential or other.sequential)

    @property
    def mean(self) -> float:
        return self.total / self.count

    def interval(self) -> Interval | None:
        """Student's 95% interval for the mean. One sample gives none."""
        if self.count < 2:
            return None
        variance = max(self.squares - self.total * self.mean, 0) / (self.count - 1)
        margin = float(special.stdtrit(self.count - 1, 0.975)) * math.sqrt(variance / self.count)
        if self.sequential:  # the asymptotic confidence sequence of Waudby-Smith and others (2021), in place of 1.96
            mixed = self.count + _PRIOR_SAMPLES
            margin *= math.sqrt(mixed / self.count * math.log(mixed / _PRIOR_SAMPLES / 0.05**2)) / 1.959964
        return self.mean - margin, self.mean + margin

    def rate_interval(self, least: float = 0.0) -> Interval:
        """The 95% interval for a mean of values between `least` and 1.

        A pseudo-observation of each extreme is added, so that a sample with no spread still gets some width.
        """
        low, high = self._interval_with(least, 1.0)
        return max(low, least), min(high, 1.0)

    def difference_interval(self, step: float) -> Interval:
        """The 95% interval for a mean of paired differences, each of which one game moves by about `step`.

        A pseudo-observation in favour of each side is added, as in `rate_interval`.
        """
        return self._interval_with(-step, step)

    def gain_interval(self, games: int) -> Interval:
        """The 95% interval for the mean gain of so many games, as judged from their moves.

        Rare blunders make up much of a loss, and rare finds much of a gain. A sample that misses them looks both nearer
        to 0 and surer than it is. So the margin away from 0 is longer, by a share that fades as the skew of a mean
        does, and more in a few games. Two pseudo-observations are added, as in `rate_interval`.
        """
        low, high = self._interval_with(self.mean - _GAIN_SPREAD, self.mean + _GAIN_SPREAD)
        longer = _GAIN_SKEW / math.sqrt(games) + _FEW_GAMES / games
        if self.mean > 0:
            return low, high + (high - self.mean) * longer
        return low - (self.mean - low) * longer, high

    def _interval_with(self, *pseudo_observations: float) -> Interval:
        low, high = (self + Moments.of(list(pseudo_observations))).interval() or pseudo_observations
        return min(low, self.mean), max(high, self.mean)


def by_cluster(values: Sequence[float], clusters: Sequence[Hashable]) -> np.ndarray:
    """One sample for each cluster of values, of any size. They have the values' mean, and its cluster-robust error."""
    indices: dict[Hashable, int] = {}
    members = [indices.setdefault(cluster, len(indices)) for cluster in clusters]
    mean = np.mean(values)
    return mean + np.bincount(members, np.subtract(values, mean)) * len(indices) / len(values)


def best_weight(precise: np.ndarray, noisy: np.ndarray) -> float:
    """For two paired samples of one mean: the weight of the second in the mix that varies least."""
    gaps = noisy - precise
    return float(np.clip(-np.cov(precise, gaps, bias=True)[0, 1] / max(gaps.var(), 1e-12), 0, 1))


def bradley_terry(wins: np.ndarray, prior: float | np.ndarray = 0.5) -> np.ndarray:
    """Ratings on the Elo scale, with mean zero, from `wins[..., i, j]`: how often i beat j.

    Each pair gets a prior of half a win each way, so that an agent that never wins has a finite rating.
    """
    agents = wins.shape[-1]
    wins = wins + prior * (1 - np.eye(agents))
    games, strengths = wins + wins.swapaxes(-1, -2), np.zeros(wins.shape[:-1])
    for _ in range(200):  # Newton's method, damped far from the optimum
        chances = special.expit(strengths[..., :, None] - strengths[..., None, :])
        weights = games * chances * (1 - chances)
        curvature = np.eye(agents) * weights.sum(-1, keepdims=True) - weights + 1
        change = np.linalg.solve(curvature, (wins - games * chances).sum(-1)[..., None])[..., 0]
        largest = np.abs(change).max(-1, keepdims=True)
        strengths += change / np.maximum(largest, 1)
        if largest.max() < 1e-9:
            break
    return ELO * (strengths - strengths.mean(-1, keepdims=True))


def bootstrap_ratings(blocks: np.ndarray, seed: int, resamples: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """Ratings and their 95% bootstrap intervals, from one table of wins for each independent block of deals."""
    count, random = len(blocks), np.random.default_rng(seed)
    wins = np.tensordot(random.multinomial(count, np.full(count, 1 / count), resamples), blocks, 1)
    # The prior varies too, or an agent that never wins would get an interval with no width.
    resampled = bradley_terry(wins, random.gamma(0.5, size=wins.shape) + 1e-4)
    return bradley_terry(blocks.sum(0)), np.percentile(resampled, [2.5, 97.5], axis=0).T
