"""Image segmentation with no training data, by swarm and evolutionary search."""

from importlib import import_module
from typing import Any

from swarmseg.version import __version__ as __version__

# Names load on first use: scikit-learn alone takes over a second to import.
_HOMES = {
    "FuzzyCMeans": "cluster.estimators",
    "Image": "image",
    "InputError": "errors",
    "KMeans": "cluster.estimators",
    "LocalPCA": "cluster.local_pca",
    "MeanShift": "cluster.mean_shift_estimator",
    "SwarmsegError": "errors",
    "UsageError": "errors",
    "design_template": "edges",
    "detect_edges": "edges",
    "find_regions": "regions",
    "fit_model": "segmentation",
    "group_images": "grouping",
    "load_model": "segmentation",
    "minimize": "optimize",
    "on_device": "device",
    "read_image": "io",
    "segment": "segmentation",
    "shortest_tour": "optimize",
}
_PACKAGES = ("edges", "grouping", "io", "metrics", "optimize", "regions", "segmentation")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"swarmseg.{name}")
    if name in _HOMES:
        return getattr(import_module(f"swarmseg.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'swarmseg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES, "__version__"]
