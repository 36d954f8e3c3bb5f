"""
Write your own bank and statistic
=================================

Two small subclasses. They work with every other bank and statistic, on whole images and in windows,
with masks, tiles and the cache.
"""

import matplotlib.pyplot as plt
from scipy import ndimage
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sktexture import (
    Band,
    BandFeatures,
    BaseBank,
    SlidingWindowFeatures,
    SplineRegressionClassifier,
)
from sktexture.datasets import load_sample_textures, make_mosaic
from sktexture.plot import plot_feature_maps


class BlobBank(BaseBank):
    """Laplacians of a Gaussian."""

    def __init__(self, *, scales=(1, 2, 4)):
        self.scales = scales

    def describe_bands(self):
        return [Band("blob", scale) for scale in self.scales]

    def support_radius(self):
        return round(4 * max(self.scales))

    def filter(self, image):
        for scale in self.scales:
            yield scale**2 * ndimage.gaussian_laplace(image, scale)


class Activity(BandFeatures):
    """The mean magnitude of a band, and how one-sided it is."""

    def parameter_names(self, band):
        return "magnitude", "asymmetry"

    def measure(self, values, windows, band):
        magnitude = windows.mean(abs(values))
        power = windows.mean(values**2) + windows.resolution**2
        return magnitude, windows.mean(values * abs(values)) / power


classifier = make_pipeline(BlobBank(), Activity(), SplineRegressionClassifier())
print("Accuracy on tiles:", cross_val_score(classifier, *load_sample_textures()).mean())

scene, _ = make_mosaic(load_sample_textures(tile_size=None)[0], random_state=0)
pipeline = make_pipeline(BlobBank(), SlidingWindowFeatures(Activity(), window=41)).fit([scene])
plot_feature_maps(pipeline[-1], scene)
plt.show()
