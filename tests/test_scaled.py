"""Observations from 0 to 1, and the agents and models that read them."""

import numpy as np

from chupate.envs import Rules, Tables, env


def test_scaled_tables_show_each_number_over_its_bound():
    plain, scaled = (Tables(Rules(players=3), 8, seed=0, scaled=flag) for flag in (False, True))
    high, batch, twin = env().state_space.high.astype(np.float32), plain.reset(), scaled.reset()
    size = batch.observations.shape[1]
    for _ in range(40):
        batch, twin = (tables.step(batch.action_masks.argmax(1)) for tables in (plain, scaled))
        np.testing.assert_array_equal(twin.observations, batch.observations / high[:size], strict=True)
    np.testing.assert_array_equal(scaled.state(), plain.state() / high, strict=True)
    np.testing.assert_array_equal(scaled.final_observations([0] * 8), plain.final_observations([0] * 8) / high[:size])
