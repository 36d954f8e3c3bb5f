"""
Group images, and measure them
==============================

:func:`~sktexture.make_texture_descriptor` places similar textures together without any labels.
:func:`~sktexture.make_texture_regressor` predicts a number, here how much a photograph was enlarged.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

from sktexture import make_texture_descriptor, make_texture_regressor
from sktexture.datasets import load_sample_textures

tiles, names = load_sample_textures(tile_size=64)
rows = make_texture_descriptor().fit_transform(tiles)

zooms = np.random.default_rng(0).uniform(1, 2, len(tiles))
enlarged = [ndimage.zoom(tile, zoom)[:64, :64] for tile, zoom in zip(tiles, zooms, strict=True)]
predicted = make_texture_regressor().fit(enlarged[::2], zooms[::2]).predict(enlarged[1::2])

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
for name in np.unique(names):
    left.scatter(*rows[names == name, :2].T, label=name)
    is_shown = names[1::2] == name
    right.scatter(zooms[1::2][is_shown], predicted[is_shown])
left.set(xlabel="First coordinate", ylabel="Second coordinate")
left.legend()
right.axline((1, 1), slope=1, color="grey")
right.set(xlabel="True enlargement", ylabel="Predicted")
plt.show()
