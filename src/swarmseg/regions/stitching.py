"""Sews tiles' graphs into one as they arrive, so that only the open seams are held in detail."""

from collections.abc import Iterable

import numpy as np

from swarmseg.regions.graph import Graph, side_by_side
from swarmseg.regions.patches import Face, Patch, pinned
from swarmseg.regions.pieces import joined
from swarmseg.regions.plan import Plan

_SMALLEST_BATCH = 1 << 23  # bytes of graph


def stitch(patches: Iterable[Patch], plan: Plan) -> tuple[Graph, list[bytes], list[np.ndarray]]:
    """The whole image's graph; and for each tile, its packed labels and their nodes in it."""
    seams = _Seams(plan)
    packed = []
    for index, patch in zip(np.ndindex(plan.tiling.shape), patches, strict=True):
        packed.append(patch.labels)
        seams.add(index, patch)
    seams.sew()
    return seams.graphs[0], packed, seams.nodes


class _Seams:
    def __init__(self, plan: Plan) -> None:
        self.graphs: list[Graph] = []
        self.nodes: list[np.ndarray] = []
        self._plan = plan
        self._count = self._unsewn_bytes = 0
        self._links = [np.empty((0, 2), np.int32)]
        self._open: dict[tuple[tuple[int, ...], int], Face] = {}  # by the awaited tile, and axis

    def add(self, index: tuple[int, ...], patch: Patch) -> None:
        nodes = np.arange(self._count, self._count + len(patch.graph), dtype=np.int32)
        self._count += len(nodes)
        self._unsewn_bytes += patch.graph.nbytes
        self.graphs.append(patch.graph)
        self.nodes.append(nodes)
        for axis, face in patch.near.items():
            before, after = self._open.pop((index, axis)), face.renumbered(nodes)
            same = before.continues & after.continues & (after.nodes >= 0)
            self._links.append(np.stack([before.nodes[same], after.nodes[same]], axis=1))
            self._links.append(np.stack([before.ghosts, after.nodes[before.anchors]], axis=1))
        for axis, face in patch.far.items():
            awaited = tuple(place + (at == axis + 1) for at, place in enumerate(index))
            self._open[awaited, axis] = face.renumbered(nodes)
        # Sewing costs as much as the graph is large, so it waits for a fair share of new nodes.
        if self._unsewn_bytes > max(_SMALLEST_BATCH, self.graphs[0].nbytes // 4):
            self.sew()

    def sew(self) -> None:
        self.graphs = [side_by_side(self.graphs)]
        self._contract(joined(self._count, np.concatenate(self._links)))
        del self._links[1:]
        self._unsewn_bytes = 0
        frozen = pinned(self._count, list(self._open.values()))
        share = len(self.nodes) / self._plan.tiling.count
        if (owner := self._plan.merge_early(self.graphs[0], frozen, share)) is not None:
            self._contract(owner)

    def _contract(self, owner: np.ndarray) -> None:
        self.graphs = [self.graphs[0].contracted(owner)]
        self._count = len(self.graphs[0])
        for tile, nodes in enumerate(self.nodes):
            self.nodes[tile] = owner[nodes]
        self._open = {key: face.renumbered(owner) for key, face in self._open.items()}
