"""Standard test functions on (..., dimensions) points. Each is 0 at the origin, its minimum."""

import numpy as np


def sphere(x):
    return (x**2).sum(-1)


def griewank(x):
    waves = np.cos(x / np.sqrt(np.arange(1, x.shape[-1] + 1))).prod(-1)
    return sphere(x) / 4000 - waves + 1


def schaffer(x):
    """Schaffer's F6, on the distance from the minimum."""
    squared = sphere(x)
    return 0.5 + (np.sin(np.sqrt(squared)) ** 2 - 0.5) / (1 + 0.001 * squared) ** 2


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(-1)


def rosenbrock(x):
    x = x + 1
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def ackley(x):
    funnel = 20 * (1 - np.exp(-0.2 * np.sqrt((x**2).mean(-1))))
    return funnel + np.e - np.exp(np.cos(2 * np.pi * x).mean(-1))


HALF_WIDTHS = {
    sphere: 100,
    griewank: 600,
    schaffer: 100,
    rastrigin: 5.12,
    rosenbrock: 30,
    ackley: 32.768,
}


def shifted(function, dimensions, seed):
    """`function` with its minimum moved up to 80% of the way to a wall, and its bounds."""
    half = HALF_WIDTHS[function]
    shift = np.random.default_rng([seed, 1]).uniform(-0.8, 0.8, dimensions) * half
    return (lambda x: function(x - shift)), [(-half, half)] * dimensions
