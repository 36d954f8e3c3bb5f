"""
Cross-validate one scene without leakage
========================================

The image is pure noise and the labels have nothing to do with it, so the true accuracy is 50%. A
shuffled split scores far more, because test pixels share their windows with training pixels.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sktexture import (
    DistributionFeatures,
    OGDFBank,
    SlidingWindowFeatures,
    SpatialBlockKFold,
    labeled_pixels,
)

rng = np.random.default_rng(0)
noise = rng.normal(size=(512, 512))
labels = rng.integers(0, 2, (16, 16)).repeat(32, axis=0).repeat(32, axis=1)
X, y = labeled_pixels([noise], [labels], max_samples=20_000)

local = SlidingWindowFeatures(DistributionFeatures("rayleigh"))
pipeline = make_pipeline(OGDFBank(scales=(1,)), local, KNeighborsClassifier(1)).fit(X, y)
splitters = {
    "Shuffled pixels": KFold(4, shuffle=True, random_state=0),
    "Blocks with a gap": SpatialBlockKFold(4, block_size=128, gap=2 * local.radius_),
}

figure, axes = plt.subplots(1, 2, figsize=(9, 4.7), layout="constrained")
for ax, (name, splitter) in zip(axes, splitters.items(), strict=True):
    accuracy = cross_val_score(pipeline, X, y, cv=splitter).mean()
    for split, indices in zip(("train", "test"), next(splitter.split(X, y)), strict=True):
        _, rows, columns = X.coordinates[indices].T
        ax.plot(columns, rows, ".", markersize=2, label=split)
    ax.set(title=f"{name}: accuracy {accuracy:.0%}", aspect=1, xlim=(0, 512), ylim=(512, 0))
axes[0].legend(markerscale=6, loc="upper right")
plt.show()
