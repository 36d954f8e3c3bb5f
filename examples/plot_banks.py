"""
Look inside a bank
==================

A bank's kernels, the frequencies that they pass, and their responses to an image.
"""

import matplotlib.pyplot as plt

from sktexture import ContourletBank, OGDFBank, WaveletBank
from sktexture.datasets import load_sample_textures
from sktexture.plot import plot_frequency_coverage, plot_kernels, plot_subbands

plot_kernels(
    OGDFBank(
        scales=(2,), n_orientations=3, filters=("edge1", "ridge2", "edge5", "ridge4", "anisotropic")
    )
)

figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
banks = OGDFBank(filters="long_ridge"), ContourletBank(levels=(2, 3, 4)), WaveletBank()
for ax, bank in zip(axes, banks, strict=True):
    plot_frequency_coverage(bank, ax=ax).set_title(repr(bank))

brick = load_sample_textures(tile_size=256)[0][0]
plot_subbands(WaveletBank(n_levels=2), brick)
plt.show()
