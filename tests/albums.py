"""Small folders of generated pictures whose groups are known."""

import numpy as np
import PIL.Image

SIZES = ((96, 144), (120, 90), (64, 64), (200, 300))


def scene(kind, rng, shape=SIZES[0]):
    """Kind 0 is red, and 1 and 2 are the same blue, striped down and across."""
    down, across = np.mgrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
    wave = np.sin(rng.uniform(55, 65) * (0 * down, across, down)[kind] + rng.uniform(0, 6) * kind)
    colour = np.array((190, 60, 50) if kind == 0 else (70, 100, 180)) + rng.normal(0, 5, 3)
    pixels = colour + 40 * wave[..., None] + rng.normal(0, 2, (*shape, 3))
    return pixels.clip(0, 255).astype(np.uint8)


def write_album(folder, each=8):
    """Mixed sizes and formats: the paths in sorted order, and each one's kind."""
    rng = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    kinds = rng.permutation(np.arange(3 * each) % 3)
    suffixes = ("png", "jpg", "tif", "bmp", "webp")
    paths = [folder / f"{at:02}.{suffixes[at % 5]}" for at in range(len(kinds))]
    for at, (path, kind) in enumerate(zip(paths, kinds, strict=True)):
        PIL.Image.fromarray(scene(kind, rng, SIZES[at % 4])).save(path)
    return paths, kinds
