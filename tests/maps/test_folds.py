import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from sktexture import DistributionFeatures, SlidingWindowFeatures, SpatialBlockKFold, labeled_pixels


def test_training_pixels_are_exactly_those_beyond_the_gap(rng):
    X, y = labeled_pixels(
        np.zeros((2, 90, 120)), rng.integers(0, 2, (2, 90, 120)), max_samples=1500
    )
    positions = X.coordinates * [1000, 1, 1]
    folds = list(SpatialBlockKFold(3, block_size=30, gap=7).split(X, y))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    for train, test in folds:
        distance = cdist(positions, positions[test], "chebyshev").min(axis=1)
        assert train.tolist() == np.flatnonzero(distance > 7).tolist()


def test_noise_scores_chance_where_a_shuffled_split_leaks(rng):
    labels = rng.integers(0, 2, (16, 16)).repeat(16, 0).repeat(16, 1)
    X, y = labeled_pixels([rng.normal(size=(256, 256))], [labels], max_samples=20_000)
    local = SlidingWindowFeatures(DistributionFeatures(), window=(19, 22, 25))
    pipeline = make_pipeline(local, KNeighborsClassifier(1))
    assert cross_val_score(pipeline, X, y, cv=KFold(2, shuffle=True, random_state=0)).mean() > 0.65
    assert (
        cross_val_score(pipeline, X, y, cv=SpatialBlockKFold(4, block_size=64, gap=30)).mean()
        < 0.56
    )


def test_impossible_folds_are_explained(mosaic):
    X, y = labeled_pixels([mosaic[0]], [mosaic[1]], max_samples=2000)
    with pytest.raises(ValueError, match="smaller gap"):
        list(SpatialBlockKFold(2, block_size=16, gap=100).split(X, y))
    with pytest.raises(ValueError, match="1 block"):
        list(SpatialBlockKFold(2, block_size=500, gap=0).split(X, y))
    with pytest.raises(TypeError, match="labeled_pixels"):
        list(SpatialBlockKFold(gap=0).split([mosaic[0]]))
    y[X.coordinates[:, 1:].max(axis=1) < 30] = 7
    with pytest.warns(UserWarning, match="no training pixel of class"):
        list(SpatialBlockKFold(2, block_size=40, gap=0).split(X, y))
