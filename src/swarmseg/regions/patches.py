"""One tile's share of the work: its pieces, their graph, and what shows at its faces."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.regions.colour_space import compress_outliers
from swarmseg.regions.cues import Cues
from swarmseg.regions.graph import Graph
from swarmseg.regions.pieces import colour_sums, find_pieces, link, renumbered, touching
from swarmseg.regions.plan import RegionPlan
from swarmseg.regions.shift import shift_pixels
from swarmseg.regions.tiles import packed


@dataclass(frozen=True)
class Face:
    """The layer of a tile's pixels that touches the next tile, flattened."""

    nodes: np.ndarray  # each pixel's node, or -1
    continues: np.ndarray  # whether, seen from this tile, its piece goes on across the seam
    solid: np.ndarray  # whether it and the pixel opposite are both solid
    specks: np.ndarray  # whether its node is made only of specks
    # Only on a far face: empty nodes that stand for pieces beyond it, and a pixel facing each.
    ghosts: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    anchors: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))

    def links(self, after: "Face") -> np.ndarray:
        """The pairs of nodes that are one, given the near face of the next tile."""
        # Two tiles may give one speck to different pieces, and it must not bridge them.
        safe = (self.solid & after.solid) | self.specks | after.specks
        same = self.continues & after.continues & safe
        mine = np.concatenate([self.nodes[same], self.ghosts])
        return np.column_stack([mine, np.append(after.nodes[same], after.nodes[self.anchors])])

    def renumbered(self, owner: np.ndarray) -> "Face":
        return replace(self, nodes=renumbered(self.nodes, owner), ghosts=owner[self.ghosts])


@dataclass(frozen=True)
class Patch:
    labels: bytes  # the tile's int32 nodes, compressed
    graph: Graph
    near: dict[int, Face]  # by axis, towards the tile before
    far: dict[int, Face]


def pinned(count: int, faces: list[Face]) -> np.ndarray:
    """Which of `count` nodes are incomplete, because they lie on a seam that is not yet sewn."""
    on_seam = np.zeros(count + 1, bool)
    for face in faces:
        on_seam[face.nodes] = on_seam[face.ghosts] = True
    return on_seam[:-1]


def make_patch(block: Block, plan: RegionPlan) -> Patch:
    """Pieces are found with the halo in view, so that both sides of a seam see the same ones."""
    labels, graph, near, far = describe(block, plan)
    owner = plan.merge_early(graph, pinned(len(graph), [*near.values(), *far.values()]))
    if owner is not None:
        labels, graph = renumbered(labels, owner), graph.contracted(owner)
        near, far = ({axis: f.renumbered(owner) for axis, f in s.items()} for s in (near, far))
    return Patch(packed(labels), graph, near, far)


def describe(
    block: Block, plan: RegionPlan
) -> tuple[np.ndarray, Graph, dict[int, Face], dict[int, Face]]:
    """The core's pieces, their graph, and the near and far faces."""
    planes = plan.space.planes(block)
    if plan.summary:
        compress_outliers(planes)
    modes = shift_pixels(planes, plan.radii, plan.color_radius, plan.max_iter)
    # Climbs in the halo's outer half may have met its edge, and one false link joins two regions.
    for axis, (side, depth) in enumerate(zip(block.core, plan.tiling.halo, strict=True)):
        layers = np.moveaxis(modes, axis + 1, 0)
        layers[: max(0, side.start - depth // 2)] = layers[side.stop + depth // 2 :] = np.nan
    pieces, solid = find_pieces(modes, plan.link_distance, plan.piece_size)
    core = pieces[block.core]
    if core.size < pieces.size:  # A piece may hold together only through the halo.
        core = link(np.where(core < 0, np.nan, core)[None], 0)
    labels = np.full(pieces.shape, -1, np.int32)
    labels[block.core] = core
    count = int(core.max()) + 1

    rows = []  # flat position, axis, node, the next pixel's node
    for axis in range(3):
        first, stride = touching(labels, axis)
        rows.append(
            (first, np.full_like(first, axis), labels.take(first), labels.take(first + stride))
        )
    near, far = {}, {}
    has_solid = np.zeros(count + 1, bool)
    has_solid[core[solid[block.core]]] = True

    def face(at: np.ndarray, across: int) -> Face:
        nodes = labels.take(at)
        continues = (pieces.take(at) == pieces.take(at + across)) & (nodes >= 0)
        return Face(nodes, continues, solid.take(at) & solid.take(at + across), ~has_solid[nodes])

    for axis, side in enumerate(block.core):
        stride = math.prod(labels.shape[axis + 1 :])
        if side.start > 0:
            near[axis] = face(_layer(block, axis, side.start), -stride)
        if side.stop < labels.shape[axis]:
            at = _layer(block, axis, side.stop - 1)
            nodes, beyond = labels.take(at), pieces.take(at + stride)
            facing = np.flatnonzero((nodes >= 0) & (beyond >= 0))
            keys = nodes[facing].astype(np.int64) * pieces.size + beyond[facing]
            _, anchors, ghost = np.unique(keys, return_index=True, return_inverse=True)
            ghosts = count + np.arange(len(anchors))
            far[axis] = replace(face(at, stride), ghosts=ghosts, anchors=facing[anchors])
            rows.append((at[facing], np.full_like(facing, axis), nodes[facing], count + ghost))
            count += len(anchors)

    pixel, direction, one, other = np.concatenate(rows, axis=1)
    keys = np.minimum(one, other) * count + np.maximum(one, other)
    keys, border = np.unique(keys, return_inverse=True)
    ends = np.stack(np.divmod(keys, max(1, count)), axis=1).astype(np.int32)
    if plan.summary is None:
        bare = [np.empty((length, 0), np.float32) for length in (count, len(ends), len(ends))]
        return core, Graph(colour_sums(labels, modes, count), bare[0], ends, *bare[1:]), near, far
    cues = Cues(planes, plan.space.zoom, plan.plane_axes)
    pairs = np.stack([pixel, direction, border, np.sign(other - one)], axis=1)
    graph = Graph(*cues.inside(labels, count), ends, *cues.across(pairs, len(ends), plan.reaches))
    return core, graph, near, far


def _layer(block: Block, axis: int, place: int) -> np.ndarray:
    """The flat positions of the core's pixels at `place` along `axis`."""
    sides = [np.arange(side.start, side.stop) for side in block.core]
    sides[axis] = np.array([place])
    return np.ravel_multi_index(np.ix_(*sides), block.pixels.shape[:3]).ravel()
