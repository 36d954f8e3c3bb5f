"""
Haralick, LBP and Gabor features
================================

The same stages describe each window of a mosaic, and each of its superpixels.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.segmentation import slic
from sklearn.pipeline import make_pipeline

from sktexture import (
    CooccurrenceFeatures,
    DistributionFeatures,
    GaborBank,
    LBPFeatures,
    SlidingWindowFeatures,
    region_features,
)
from sktexture.datasets import load_sample_textures, make_mosaic

scene, _ = make_mosaic(load_sample_textures(tile_size=None)[0], size=384, random_state=0)
superpixels = slic(
    scene, n_segments=200, compactness=0.15, sigma=2, channel_axis=None, start_label=1
)
descriptors = {
    "ch0_pixels_distance1_mean_entropy": ("passthrough", CooccurrenceFeatures(pooling="mean")),
    "ch0_pixels_radius1_pattern4": ("passthrough", LBPFeatures()),
    "ch0_gabor_scale5_90deg_mean": (GaborBank(frequencies=(0.2,)), DistributionFeatures()),
}

figure, axes = plt.subplots(2, 4, figsize=(12, 6.2), layout="constrained")
axes[0, 0].imshow(scene, cmap="gray")
axes[1, 0].imshow(superpixels % 20, cmap="tab20", interpolation="nearest")
axes[0, 0].set(title="Mosaic", ylabel="Windows of 21")
axes[1, 0].set(ylabel="Superpixels")
for (name, (bank, features)), (top, bottom) in zip(descriptors.items(), axes.T[1:], strict=True):
    local = make_pipeline(bank, SlidingWindowFeatures(features, window=21)).fit([scene])[-1]
    column = list(local.get_feature_names_out()).index(f"{name}_window21")
    artist = top.imshow(local.feature_maps([scene])[0][..., column])
    top.set_title(name, size="medium")

    table = region_features(make_pipeline(bank, features), scene, superpixels)
    region_values = np.reshape(table[name].loc[superpixels.ravel()].to_numpy(), scene.shape)
    bottom.imshow(region_values, norm=artist.norm)
plt.setp(axes, xticks=[], yticks=[])
plt.show()
