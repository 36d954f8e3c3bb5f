"""
See which scales and angles tell two classes apart
==================================================

Every feature has a name, so any tool that ranks features can say where two textures differ.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_selection import f_classif
from sklearn.pipeline import make_pipeline

from sktexture import OGDFBank, SlidingWindowFeatures, SWDMFeatures
from sktexture.datasets import load_sample_textures, make_mosaic
from sktexture.plot import plot_feature_maps

tiles, labels = load_sample_textures(tile_size=64)
pair = labels != "gravel"
scales = (1, 2, 4, 8)
bank = OGDFBank(scales=scales, filters="ridge2")
pipeline = make_pipeline(bank, SWDMFeatures())
separation, _ = f_classif(pipeline.fit_transform(tiles[pair]), labels[pair])
names = pipeline.get_feature_names_out()

figure, axes = plt.subplot_mosaic("ab;cc", figsize=(9, 6.5), layout="constrained")
for ax, parameter in ((axes["a"], "shape"), (axes["b"], "log_scale")):
    is_selected = [name.endswith(parameter) for name in names]
    artist = ax.imshow(separation[is_selected].reshape(len(scales), -1), vmin=0)
    ax.set_xticks(range(8), [f"{band.angle:g}" for band in bank.bands_[:8]], size=8)
    ax.set_yticks(range(len(scales)), scales)
    ax.set(title=f"Brick against grass: {parameter}", xlabel="angle", ylabel="scale")
    figure.colorbar(artist, label="F statistic", shrink=0.6)

scene, _ = make_mosaic(load_sample_textures(tile_size=None)[0][:2], size=320, random_state=0)
local = SlidingWindowFeatures(SWDMFeatures()).fit(bank.transform([scene]))
best = [f"{name}_*" for name in names[np.argsort(-separation)[:3]]]
plot_feature_maps(local, scene, best, ax=axes["c"]).set_title("The best three, on a mosaic")
plt.show()
