import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktexture import (
    DistributionFeatures,
    OGDFBank,
    make_texture_classifier,
    make_texture_regressor,
    make_texture_segmenter,
)
from sktexture.inspection import feature_importance


def make_smooth_noise(rng, side, sigma=1):
    values = gaussian_filter(rng.normal(size=(side, side)), sigma, mode="wrap")
    return 10 * values / values.std()


# Two classes, k = 0 and 1, that differ in one property.
TEXTURES = {
    "brightness": lambda rng, n, k: 100 + make_smooth_noise(rng, n) + 30 * k,
    "contrast": lambda rng, n, k: 100 + make_smooth_noise(rng, n) * (1 + 2 * k),
    "colour": lambda rng, n, k: rng.normal(
        100 + make_smooth_noise(rng, n)[..., None] + [20 * k, 0, -20 * k]
    ),
    "direction": lambda rng, n, k: 100 + make_smooth_noise(rng, n, np.roll([0.7, 2.5], k)),
    "finest": lambda rng, n, k: (
        100 + make_smooth_noise(rng, n) + 0.3 * k * make_smooth_noise(rng, n, 0)
    ),
}


def assert_dominant_kind(table, difference):
    assert np.nansum(table) == pytest.approx(1)
    if difference == "finest":
        assert table.sum().idxmax() == table.columns.min()
    else:
        # Relative contrast depends on both brightness and contrast, so it is excluded.
        kinds = table.sum(axis=1).drop("relative contrast", errors="ignore")
        assert kinds[difference] > 0.5 * kinds.sum()


@pytest.mark.parametrize("difference", TEXTURES)
def test_the_segmenter_relies_on_the_difference(rng, difference):
    image = np.hstack([TEXTURES[difference](rng, 96, k) for k in (0, 1)])
    truth = np.indices((96, 192))[1] // 96
    model = make_texture_segmenter().set_params(prior=None, max_samples=4000).fit([image], [truth])
    table = feature_importance(model, [image], [truth], n_samples=500)
    assert table.columns.tolist() == [0.5, 1, 2, 4, 8, 16]
    assert_dominant_kind(table, difference)


@pytest.mark.parametrize("difference", TEXTURES)
def test_the_classifier_relies_on_the_difference(rng, difference):
    images, labels = [TEXTURES[difference](rng, 64, k) for k in [0, 1] * 16], ["b", "a"] * 16
    model = make_texture_classifier().fit(images, labels)
    assert_dominant_kind(feature_importance(model, images, labels, n_samples=20), difference)


def test_linear_importance_is_weight_times_difference_of_class_means(rng):
    labels = np.arange(40) % 2
    images = [make_smooth_noise(rng, 32, 1 + k / 4) for k in labels]
    bank = OGDFBank(scales=(1, 2), n_orientations=2, filters="edge1")
    model = make_pipeline(
        bank, DistributionFeatures("rayleigh"), StandardScaler(), RidgeClassifier(99)
    )
    rows = model.set_output(transform="pandas").fit(images, labels)[:-1].transform(images)
    contributions = model[-1].coef_.ravel() * (rows[labels == 1].mean() - rows[labels == 0].mean())
    expected = [
        contributions.filter(like=f"scale{scale}").sum() / contributions.sum() for scale in (1, 2)
    ]
    table = feature_importance(model, images, labels, n_samples=5000)
    assert table.loc["edge1_log_scale"].tolist() == pytest.approx(expected, abs=0.02)
    with pytest.raises(ValueError, match="no better than chance"):
        feature_importance(model, images, 1 - labels)
    with pytest.raises(ValueError, match="the model's classes"):
        feature_importance(model, images, labels + 1)
    with pytest.raises(TypeError, match="ends in a classifier"):
        feature_importance(make_texture_regressor().fit(images[:4], labels[:4]), images, labels)
