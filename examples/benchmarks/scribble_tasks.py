"""Segmentation from one small scribble for each class, inside the image itself.

Each task is a function of the data folder, as in tasks.py. Every pixel is scored.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from tasks import UNLABELED, Scene, album, read, standardise


def scribbled(image: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> Scene:
    """A scene trained on a stroke of 40 x 5 pixels somewhere well inside each class."""
    marks = np.full(truth.shape, UNLABELED)
    rows, columns = np.indices(truth.shape)
    for label in np.unique(truth):
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[1:-1, 1:-1]
        row, column = rng.choice(np.argwhere(depth > depth.max() / 2))
        offset = (columns - column + 1j * (rows - row)) * np.exp(1j * rng.uniform(0, np.pi))
        marks[(abs(offset.real) <= 20) & (abs(offset.imag) <= 2.5) & (depth > 3)] = label
    return Scene([image], [marks], image, truth)


def jittered_cells(side: int, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A label map of the Voronoi cells of a shaken lattice."""
    seeds = np.indices(shape).reshape(2, -1) + rng.uniform(0.1, 0.9, (2, shape[0] * shape[1]))
    seeds *= side / np.array(shape)[:, None]
    return ((np.indices((side, side))[..., None] - seeds[:, None, None]) ** 2).sum(0).argmin(-1)


def brodatz_scribbles(data: Path, side: int, shape: tuple[int, int]) -> Iterator[Scene]:
    """20 mosaics with a Brodatz page in each cell."""
    pages = album(data)
    for index in range(20):
        rng = np.random.default_rng(index)
        truth = jittered_cells(side, shape, rng)
        chosen = rng.choice(len(pages), truth.max() + 1, replace=False)
        mosaic = np.choose(truth, [standardise(pages[i][-side:, -side:]) for i in chosen])
        yield scribbled(mosaic, truth, rng)


def texmos(data: Path, number: int) -> Iterator[Scene]:
    """A USC-SIPI mosaic of eight textures with five sets of scribbles.

    Number 2 has squares down to 16 pixels, and number 3 has curved borders.
    """
    image, shades = (read(data / "sipi_texmos" / f"texmos{number}.{k}512.tiff") for k in "ps")
    truth = np.unique(shades, return_inverse=True)[1].reshape(shades.shape)
    for seed in range(5):
        yield scribbled(image, truth, np.random.default_rng(seed))


def defects(data: Path, kind: str) -> Iterator[Scene]:
    """A crack 12 pixels wide, or four spots 24 across, of one Brodatz page in another.

    Training is on a full map of another such image, made from other parts of the pages.
    """
    pages, (rows, columns) = album(data), np.indices((320, 320))
    for index in range(100):
        rng, pairs = np.random.default_rng(index), []
        chosen = rng.choice(len(pages), 2, replace=False)
        for part in (np.s_[:320, :320], np.s_[320:, 320:]):
            if kind == "crack":
                marked = abs(columns - 160 - 60 * np.sin(rows / 50 + rng.uniform(0, 6))) < 6
            else:
                centres = rng.uniform(20, 300, (4, 2))
                marked = np.any([np.hypot(rows - r, columns - c) < 12 for r, c in centres], axis=0)
            truth = marked.astype(int)
            pairs.append((np.choose(truth, [standardise(pages[i][part]) for i in chosen]), truth))
        yield Scene([pairs[0][0]], [pairs[0][1]], *pairs[1])


SCRIBBLES: dict[str, Callable[[Path], Iterator[Scene]]] = {
    "scribbles_2": partial(brodatz_scribbles, side=256, shape=(1, 2)),
    "scribbles_6": partial(brodatz_scribbles, side=320, shape=(2, 3)),
    "scribbles_16": partial(brodatz_scribbles, side=512, shape=(4, 4)),
    "texmos2": partial(texmos, number=2),
    "texmos3": partial(texmos, number=3),
    "cracks": partial(defects, kind="crack"),
    "spots": partial(defects, kind="spots"),
}
