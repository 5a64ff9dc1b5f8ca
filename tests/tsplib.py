"""TSPLIB's Euclidean instances."""

import json

import numpy as np


def instances(data):
    """The name, distance matrix and optimal length of each instance in the public data."""
    for name, optimum in json.loads((data / "tsp" / "optima.json").read_bytes()).items():
        text = (data / "tsp" / f"{name}.tsp").read_text()
        numbers = text.split("NODE_COORD_SECTION")[1].replace("EOF", "").split()
        cities = np.array(numbers, dtype=float).reshape(-1, 3)[:, 1:]
        yield name, np.floor(np.linalg.norm(cities[:, None] - cities, axis=-1) + 0.5), optimum
