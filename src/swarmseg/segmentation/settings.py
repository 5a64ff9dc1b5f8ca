"""Everything that a user may ask of a segmentation, checked before any pixel is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from swarmseg.cluster.fit import MAX_CLUSTERS, Strategy
from swarmseg.cluster.mixture.objective import COVARIANCE_TYPES
from swarmseg.cluster.objective import FuzzyObjective, Objective
from swarmseg.cluster.validity import INDICES
from swarmseg.core.errors import UsageError, check_choice, check_integer, check_number
from swarmseg.core.sample_values import SAMPLE_PIXELS
from swarmseg.features.base import Fitter, Transform
from swarmseg.features.impulses import ImpulseRemoval
from swarmseg.features.names import feature_fits, feature_names
from swarmseg.features.registry import COLORSPACES, TRANSFORMS
from swarmseg.features.shading import Shading
from swarmseg.segmentation.filters.base import LabelFilter
from swarmseg.segmentation.filters.smoothing import Smoothing
from swarmseg.segmentation.filters.specks import SpeckRemoval
from swarmseg.segmentation.legend import Legend, Merge, Names, parse_merge
from swarmseg.segmentation.methods import METHODS, Method

MAX_AUTO_CLASSES = 64
_HURRIED_VALUES, _HURRIED_PER_CLASS = 1 << 19, 256  # as many as a hurried search would look at
ON_ANY_VALUES = ("native", "log", "unit", "whiten", "pca", "texture")


@dataclass(frozen=True)
class Settings:
    n_classes: int | Literal["auto"] = "auto"
    method: str = "auto"
    strategy: Strategy = field(default_factory=Strategy)
    seed: int = 0
    m: float | None = None
    colorspace: str = "native"
    standardize: bool = False
    max_classes: int = 10
    index: str | None = None
    bandwidth: float | None = None
    smooth: bool = False
    bias_field: bool = False
    min_size: int = 0
    features: Any = "auto"  # as given; once checked, a tuple of names, empty for "auto"
    covariance_type: str | None = None
    match: bool = True
    nodata: Any = "auto"
    merge: Merge | None = None
    names: Names | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """From the arguments of `segment`, by name."""

        def given(kind: Any) -> dict[str, Any]:
            return {each.name: options[each.name] for each in fields(kind) if each.name in options}

        return cls(**given(cls), strategy=Strategy(**given(Strategy)))

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "method": check_choice("method", self.method, METHODS),
            "colorspace": check_choice("colorspace", self.colorspace, COLORSPACES),
            "seed": check_integer("seed", self.seed, 0),
            "max_classes": check_integer("max_classes", self.max_classes, 1, MAX_AUTO_CLASSES),
            "m": None if self.m is None else FuzzyObjective(self.m).m,
            "min_size": check_integer("min_size", self.min_size, 0),
        }
        if self.merge is not None:
            checked["merge"] = parse_merge(self.merge)
        if not isinstance(self.features, tuple) or self.features:
            checked["features"] = feature_names(self.features)
        if checked["method"] == "auto" and self.m is not None:
            checked["method"] = "fcm"
        if self.covariance_type is not None:
            name = "covariance_type"
            checked[name] = check_choice(name, self.covariance_type, COVARIANCE_TYPES)
        for name in ("smooth", "bias_field", "match"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise UsageError(f"{name} must be True or False; got {value!r}")
        if self.n_classes != "auto":
            name = 'the number of classes, unless "auto",'
            checked["n_classes"] = check_integer(name, self.n_classes, 1, MAX_CLUSTERS)
        if self.index is not None:
            checked["index"] = check_choice("index", self.index, INDICES)
        if self.bandwidth is not None:
            checked["bandwidth"] = check_number("bandwidth", self.bandwidth, 0, above=True)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_combination()
        self._check_legend()

    @property
    def row(self) -> Method:
        return METHODS[self.method]

    @property
    def objective(self) -> Objective:
        return self.row.objective(self.m)

    @property
    def most_classes(self) -> int:
        most = self.max_classes if self.n_classes == "auto" else self.n_classes
        return max(most, min(2 * most, self.max_classes)) if self.row.splits else most

    def sample_pixels(self, channels: int) -> int:
        """The most pixels to fit to."""
        hurried = max(_HURRIED_VALUES // channels, _HURRIED_PER_CLASS * self.most_classes)
        return hurried if self.strategy.effort == "fast" else SAMPLE_PIXELS

    @property
    def needs_float64(self) -> bool:
        return self.objective.needs_float64

    @property
    def guarded(self) -> bool:
        """Whether the safeguards apply. They never do to one plain run, or a bare optimiser."""
        return self.row.guarded and self.strategy.refine and self.strategy.optimizer != "none"

    @property
    def corrections(self) -> list[Fitter]:
        """The transforms that are fitted to each image alone."""
        wanted: dict[type[Transform], bool] = {
            ImpulseRemoval: self.smooth,
            Shading: self.bias_field,
        }
        return [kind.fit for kind, chosen in wanted.items() if chosen]

    @property
    def chooses_features(self) -> bool:
        asked = self.features or self.standardize or self.colorspace != "native"
        return self.row.automatic and self.guarded and not asked

    @property
    def feature_fits(self) -> list[Fitter]:
        """What fits each transform that was asked for."""
        colour = [] if self.colorspace == "native" else [TRANSFORMS[self.colorspace].fit]
        return [*colour, *feature_fits(self.features)]

    @property
    def filters(self) -> tuple[LabelFilter, ...]:
        smoothing = (Smoothing(),) if self.smooth else ()
        specks = (SpeckRemoval(self.min_size),) if self.min_size > 1 else ()
        return (*smoothing, *self.row.filters, *specks)

    def _check_combination(self) -> None:
        if self.m is not None and not self.row.fuzzy:
            raise UsageError(f"m is for fuzzy methods, and {self.method} is not one")
        if self.bandwidth is not None and not self.row.takes_bandwidth:
            raise UsageError(f"bandwidth is for the meanshift method, not {self.method}")
        if self.covariance_type is not None and not self.row.gaussian:
            raise UsageError(f"covariance_type is for the gmm method, not {self.method}")
        if self.colorspace != "native" and not set(self.features) <= set(ON_ANY_VALUES):
            raise UsageError(f"after a colorspace, features may only be {', '.join(ON_ANY_VALUES)}")
        if self.index is not None and self.n_classes != "auto":
            raise UsageError("index chooses the number of classes, so leave that at auto")
        if self.row.one_channel and self.colorspace != "native":
            raise UsageError(f"{self.method} works on one channel, so it takes no colorspace")
        self.row.check(self.method, self.strategy)

    def _check_legend(self) -> None:
        """Where the count is known, a wrong merge or list of names need not wait for the fit."""
        if self.n_classes == "auto" or self.row.splits or self.merge is self.names is None:
            return
        legend = Legend.of(np.zeros((self.n_classes, 1)), np.ones(self.n_classes))
        legend = legend.merged(self.merge) if self.merge else legend
        if isinstance(self.names, str | Sequence):  # Numbers may be those of examples.
            legend.named(self.names)
