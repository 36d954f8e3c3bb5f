"""
Search scales, windows and models in parallel
=============================================

:func:`~sktexture.labeled_pixels` makes pixels the samples, so an ordinary search tunes every step.
With ``memory``, each setting's features are computed once for all folds, models and workers.
"""

import tempfile

import matplotlib.pyplot as plt
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sktexture import (
    OGDFBank,
    SlidingWindowFeatures,
    SpatialBlockKFold,
    SWDMFeatures,
    labeled_pixels,
)
from sktexture.datasets import load_sample_textures, make_mosaic

photographs, _ = load_sample_textures(tile_size=None)
scene, truth = make_mosaic(photographs, layout="patchwork", random_state=0)
X, y = labeled_pixels([scene], [truth], max_samples=6000)

windows = [13, 19, 25, 37]
grid = {
    "bank__scales": [(1,), (1, 2, 4)],
    "clf": [LinearDiscriminantAnalysis(), KNeighborsClassifier(15)],
    "local__window": windows,
}
with tempfile.TemporaryDirectory() as cache:
    pipeline = Pipeline(
        [
            ("bank", OGDFBank(filters="steerable", n_orientations=4)),
            ("local", SlidingWindowFeatures(SWDMFeatures(), memory=cache)),
            ("scale", StandardScaler()),
            ("clf", LinearDiscriminantAnalysis()),
        ]
    )
    folds = SpatialBlockKFold(4, block_size=256, gap=78)
    search = GridSearchCV(pipeline, grid, cv=folds, n_jobs=2, error_score="raise").fit(X, y)
print(search.best_params_)

figure, ax = plt.subplots(layout="constrained")
scores = search.cv_results_["mean_test_score"].reshape(-1, len(windows))
for setting, row in zip(search.cv_results_["params"][:: len(windows)], scores, strict=True):
    ax.plot(
        windows,
        row,
        "o-",
        label=f"{type(setting['clf']).__name__}, scales {setting['bank__scales']}",
    )
ax.set(xlabel="window, pixels", ylabel="accuracy on held-out blocks")
ax.legend()
plt.show()
