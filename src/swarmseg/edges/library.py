"""The classic templates, by name."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from swarmseg.edges.template import Template


def ring(centre: float, around: float) -> np.ndarray:
    """3x3 weights: a centre and its eight neighbours."""
    return np.array([[around] * 3, [around, centre, around], [around] * 3], float)


def cross(centre: float, around: float) -> np.ndarray:
    """3x3 weights: a centre and its four neighbours."""
    return np.array([[0, around, 0], [around, centre, around], [0, around, 0]], float)


WHITE_BORDER: dict[str, Any] = {"border": "fixed", "border_value": -1}
_ROW = np.array([[0, 0, 0], [1, 2, 1], [0, 0, 0]])
_SHIFT = np.array([[0, 0, 0], [1, 2, -1], [0, 0, 0]])

LIBRARY: Mapping[str, Template] = MappingProxyType(
    {
        template.name: template
        for template in (
            Template(1, ring(8, -1), -1, name="binary-edges", **WHITE_BORDER),
            Template(2, ring(8, -1), -0.5, name="grey-edges"),
            Template(cross(3, 1), 4, -1, initial=1, name="hole-filling", **WHITE_BORDER),
            Template(cross(2, 1), initial="input", border="fixed", name="noise-removal"),
            Template(_ROW, _ROW, -1, initial="input", name="horizontal-lines", **WHITE_BORDER),
            Template(_ROW.T, _ROW.T, -1, initial="input", name="vertical-lines", **WHITE_BORDER),
            Template(_SHIFT, initial="input", step=0.25, name="run-counting", **WHITE_BORDER),
            Template(1, ring(4, -1), -5, border="fixed", name="corners"),
        )
    }
)
