"""The cellular network, slowly and obviously, and random cases to compare any fast one with it."""

import numpy as np
from scipy import ndimage

MODES = {"fixed": "constant", "zero-flux": "reflect", "periodic": "wrap"}


def reference_network(
    inputs, states, feedback, control, bias, border, border_value, step, max_steps, tolerance
):
    """Takes and returns what `swarmseg.edges.network.run_network` does."""

    def correlate(cells, weights):
        return ndimage.correlate(cells, weights[None], mode=MODES[border], cval=border_value)

    drive = correlate(inputs, control) + np.float32(bias)
    if not feedback.any():
        return drive, 1
    states = np.broadcast_to(np.float32(states), inputs.shape)
    for steps in range(max_steps):
        rate = correlate(np.clip(states, -1, 1), feedback) + drive - states
        after = np.where(np.abs(rate) > tolerance, states + np.float32(step) * rate, states)
        if np.array_equal(after, states):
            return states, steps
        states = after
    return states, max_steps


def random_case(seed):
    """Arguments for `run_network`: any shape, radius and border, for a few steps."""
    rng = np.random.default_rng(seed)
    shape = (
        rng.integers(1, 3),
        rng.choice([1, 2, 5, 17, 33, 70]),
        rng.choice([1, 2, 5, 33, 513, 600]),
    )

    def weights():
        sides = rng.choice([1, 3, 5, 7], 2)
        values = rng.normal(size=sides) * (rng.random(sides) < 0.7) / np.sqrt(sides.prod())
        return values.astype(np.float32)

    inputs, states = rng.uniform(-1, 1, (2, *shape)).astype(np.float32)
    return {
        "inputs": inputs,
        "states": states if seed % 2 else 0.25,
        "feedback": weights() * np.float32(seed % 5 > 0),
        "control": weights(),
        "bias": rng.normal(),
        "border": list(MODES)[seed % 3],
        "border_value": rng.uniform(-1, 1),
        "step": rng.choice([0.1, 0.5, 1.0]),
        "max_steps": int(rng.integers(1, 9)),
        "tolerance": 0.0,
    }
