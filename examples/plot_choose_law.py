"""
Choose a distribution
=====================

Which distribution describes the bands of your images? A lower Kolmogorov-Smirnov distance is a
better fit.
"""

import matplotlib.pyplot as plt

from sktexture import ContourletBank
from sktexture.datasets import load_sample_textures
from sktexture.plot import plot_distances, plot_fit
from sktexture.stats import compare_distributions

tiles, _ = load_sample_textures(tile_size=256)
bank = ContourletBank(levels=(2, 3))
table = compare_distributions(tiles, bank, laws=["gaussian", "weibull", "swdm", "stable"])

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
name, band = list(bank.fit_transform(tiles)[0].items())[-1]
plot_fit(band, ax=left).set_title(f"Brick, {name}")
plot_distances(table, ax=right).set_title("All tiles")
plt.show()
