"""K-means and fuzzy c-means for scikit-learn, on the search that `segment` uses."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.metrics import euclidean_distances
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from swarmseg.cluster.estimator_input import (
    checked_weights,
    generator,
    sorted_classes,
    weighted_points,
)
from swarmseg.cluster.fit import MAX_CLUSTERS, Fit, Levels, Strategy, fit_centers
from swarmseg.cluster.frame import Frame, value_bounds
from swarmseg.cluster.fuzzifier import fit_with_distinct_centers
from swarmseg.cluster.objective import FuzzyObjective, HardObjective, Objective, nearest
from swarmseg.cluster.samples import Samples
from swarmseg.core.errors import InputError, check_integer
from swarmseg.optimize.driver import Optimizer

_FLOATS = [np.float64, np.float32]
_PRECISE_VALUES = 1 << 16  # So few cost nothing to keep in float64.


class _CenterEstimator(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    def __init__(
        self,
        n_clusters: int = 8,
        *,
        optimizer: str | Optimizer = "auto",
        refine: bool = True,
        max_evals: int | None = None,
        effort: str = "normal",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.optimizer = optimizer
        self.refine = refine
        self.max_evals = max_evals
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres of the rows of `X`. A weight acts as repeats."""
        k = check_integer("n_clusters", self.n_clusters, 1, MAX_CLUSTERS)
        strategy = Strategy(self.optimizer, self.refine, self.max_evals, self.effort)
        data = validate_data(self, X, dtype=_FLOATS, ensure_all_finite=False)
        if not np.isfinite(bounds := value_bounds(data)).all():  # One pass serves both checks.
            assert_all_finite(data, estimator_name=type(self).__name__, input_name="X")
        if len(data) < k:
            raise InputError(f"n_samples={len(data)} should be >= n_clusters={k}")
        points, weights = weighted_points(data, sample_weight)
        m = getattr(self, "m", None)
        precise = points.size <= _PRECISE_VALUES or bool(m and FuzzyObjective(m).needs_float64)
        self._frame = Frame.fit(points, precise=precise, bounds=bounds if points is data else None)
        samples = Samples.of(self._frame.rows(points), weights)
        found, self._objective = self._search(Levels(samples), k, strategy)
        self._centers = found.centers[sorted_classes(found.centers, k, "n_clusters")]
        self._n_features_out = k
        self.cluster_centers_ = self._frame.values(self._centers).astype(data.dtype)
        rows = samples.rows if points is data else self._frame.rows(data)
        self.labels_, least = nearest(rows, self._centers)
        if self._objective.fuzzy or sample_weight is not None:
            cost = self._objective.cost(samples, self._centers)
        else:
            cost = float(least.sum(dtype=np.float64))
        self.objective_ = self._frame.cost(cost)
        self.n_iter_ = found.steps
        return self

    def _search(self, levels: Levels, k: int, strategy: Strategy) -> tuple[Fit, Objective]:
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The nearest centre of each sample, from 0."""
        return nearest(self._rows(X), self._centers)[0]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The distance from each sample to each centre."""
        rows = self._rows(X)
        distances = (
            euclidean_distances(rows.T.astype(np.float64), self._centers) / self._frame.scale
        )
        return distances.astype(self.cluster_centers_.dtype)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the objective on `X`."""
        rows = self._rows(X)
        samples = Samples.of(rows, checked_weights(sample_weight, rows.shape[1]))
        return -self._frame.cost(self._objective.cost(samples, self._centers))

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        data = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self._frame.rows(data)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class KMeans(_CenterEstimator):
    """K-means by global search.

    Parameters
    ----------
    n_clusters : int
        From 1 to 1,024.
    optimizer : str or optimiser
        "auto", "none" for one local run from a k-means++ start, or any that `minimize` takes.
    refine : bool
        False runs the bare optimiser, with no local steps and no polish.
    max_evals : int or None
        The search's budget in passes over a summary, in place of the one that `effort` sets.
    effort : {"fast", "normal", "thorough"}
        How long to search.
    random_state : int, Generator, RandomState or None

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Sorted by the sum of their coordinates.
    labels_ : ndarray of shape (n_samples,)
        Each sample's nearest centre, from 0.
    inertia_, objective_ : float
        The weighted sum of squared distances to those centres.
    n_iter_ : int
        The local steps after the search.

    Examples
    --------
    >>> import swarmseg as ss
    >>> from sklearn.datasets import load_iris
    >>> round(ss.KMeans(3).fit(load_iris().data).inertia_, 2)
    78.85
    """

    def _search(self, levels: Levels, k: int, strategy: Strategy) -> tuple[Fit, Objective]:
        objective = HardObjective()
        return fit_centers(levels, k, objective, strategy, generator(self.random_state)), objective

    @property
    def inertia_(self) -> float:
        return self.objective_


class FuzzyCMeans(_CenterEstimator):
    """Fuzzy c-means by global search.

    Parameters
    ----------
    n_clusters : int
        From 1 to 1,024.
    m : float or None
        The fuzzifier, above 1. None is 2, or lower if the centres would collapse together.
    optimizer : str or optimiser
        "auto", "none" for one local run from a k-means++ start, or any that `minimize` takes.
    refine : bool
        False runs the bare optimiser, with no local steps and no polish.
    max_evals : int or None
        The search's budget in passes over a summary, in place of the one that `effort` sets.
    effort : {"fast", "normal", "thorough"}
        How long to search.
    random_state : int, Generator, RandomState or None

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Sorted by the sum of their coordinates.
    labels_ : ndarray of shape (n_samples,)
        Each sample's nearest centre, from 0.
    objective_ : float
        J, the sum of squared distances, each weighted by its membership to the power m.
    m_ : float
        The fuzzifier that was used.
    n_iter_ : int
        The local steps after the search.

    Examples
    --------
    >>> import swarmseg as ss
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris().data
    >>> ss.FuzzyCMeans(3).fit(flowers).predict_proba(flowers[50:51]).round(2).tolist()
    [[0.04, 0.45, 0.5]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | None = None,
        optimizer: str | Optimizer = "auto",
        refine: bool = True,
        max_evals: int | None = None,
        effort: str = "normal",
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            n_clusters,
            optimizer=optimizer,
            refine=refine,
            max_evals=max_evals,
            effort=effort,
            random_state=random_state,
        )
        self.m = m

    def _search(self, levels: Levels, k: int, strategy: Strategy) -> tuple[Fit, Objective]:
        rng = generator(self.random_state)
        return fit_with_distinct_centers(
            levels, k, self.m, lambda objective: fit_centers(levels, k, objective, strategy, rng)
        )

    @property
    def m_(self) -> float | None:
        return self._objective.m

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n_samples, n_clusters) memberships, each row summing to 1."""
        rows = self._rows(X)
        return self._objective.memberships(rows, self._centers).T
