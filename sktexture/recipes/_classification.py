"""Preconfigured pipelines with one output for each image."""

from functools import partial

from sklearn.pipeline import Pipeline

from ..banks import InvariantBank, OGDFBank
from ..features import JointFeatures, SWDMFeatures
from ..models import (
    ColumnSelector,
    ScaleEmbedding,
    ScaleVotingClassifier,
    SplineRegressionClassifier,
    SplineRegressor,
    Voter,
)

_EXTREMES = ColumnSelector(categories=("extremes",))
_NOT_EXTREMES = ColumnSelector(categories=("extremes",), invert=True)
_DIRECTIONS = ColumnSelector(statistics=("component",))
_TONE_STATISTICS = ("mean", "log_deviation", "log_rms", "ratio")
_TONES = ColumnSelector(_TONE_STATISTICS, ("brightness", "colour", "contrast", "relative contrast"))
_LEVEL_STATISTICS = (*_TONE_STATISTICS, "deviation_ratio", "anisotropy")
_LEVELS = ColumnSelector(_LEVEL_STATISTICS)
_LEVELS_AND_VARIANCES = ColumnSelector((*_LEVEL_STATISTICS, "log_variance", "component"))
# Beyond this many samples the fit time is linear. More landmarks gain slightly on large sets.
_MAIN_LANDMARKS, _VOTER_LANDMARKS = 2000, 1000

_make_spline = partial(
    SplineRegressionClassifier,
    kernel="linear",
    smoothing=0.3,
    emphasis=3,
    n_landmarks=_VOTER_LANDMARKS,
    compact=True,
)


def make_swdm_classifier(*, class_weight: dict | str | None = None) -> Pipeline:
    """Create the classifier of Liu et al.: Gaussian derivatives, Weibull models and a spline.

    The paper's scales, angles and templates are not known to us; these are our choices.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        As in `SplineRegressionClassifier`.

    Returns
    -------
    sklearn.pipeline.Pipeline
        With steps ``bank``, ``features`` and ``clf``.
    """
    spline = SplineRegressionClassifier(class_weight=class_weight)
    return Pipeline([("bank", OGDFBank()), ("features", SWDMFeatures()), ("clf", spline)])


def make_texture_classifier(*, class_weight: dict | str | None = "balanced") -> Pipeline:
    """Create the default image classifier, which is the most accurate in this library.

    It fits a multivariate normal distribution to rotation-invariant maps at each of four scales, and
    pools spline classifiers over the scales. It uses colour, brightness and contrast, and orientation
    only if the labels require it. Images may differ in size, and fitting is deterministic. Pass
    ``clf__sample_weight`` to `fit` to weight images, and use `score_samples` to reject outliers.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default="balanced"
        "balanced" gives all classes the same total weight. None uses the training class frequencies
        as the prior, which minimizes the error rate if new images have the same frequencies.

    Returns
    -------
    Pipeline
        With steps "bank", "features" and "clf". The main splines' parameters are those of
        ``clf__estimator``.

    Examples
    --------
    >>> from sktexture.datasets import make_textures
    >>> images, labels = make_textures(random_state=0)
    >>> model = make_texture_classifier().fit(images[::2], labels[::2])
    >>> model.score(images[1::2], labels[1::2]) > 0.95
    True
    """
    voters = (
        Voter(
            _make_spline(whitening=0.12),
            _LEVELS_AND_VARIANCES,
            weight=0.4,
            same_scale=True,
            judges=True,
        ),
        Voter(_make_spline(kernel="manhattan", emphasis=2), _LEVELS, weight=0.12),
        Voter(_make_spline(kernel="manhattan", emphasis=1), _TONES, weight=0.22),
        Voter(_make_spline(), _EXTREMES, weight=0.7, same_scale=True),
        # On small sets the main spline cannot isolate these few columns. Omitted if they are absent.
        Voter(_make_spline(), _DIRECTIONS, weight=0.7),
    )
    vote = ScaleVotingClassifier(
        _make_spline(emphasis=2.5, whitening=0.7, n_landmarks=_MAIN_LANDMARKS),
        same_scale=0.8,
        columns=_NOT_EXTREMES,
        voters=voters,
        normalize=True,
        class_weight=class_weight,
    )
    features = JointFeatures(orientation="auto", extras=True)
    return Pipeline([("bank", InvariantBank()), ("features", features), ("clf", vote)])


def make_texture_descriptor() -> Pipeline:
    """Create an unsupervised image embedding for clustering, retrieval, plots or another model.

    The embedding depends on the training collection, so fit it on the images to be compared, or on a
    sample of them.

    Returns
    -------
    Pipeline
        With steps "bank", "features" and "embed". Rows have 32 entries, whose mean square is 1.

    Examples
    --------
    >>> from sktexture.datasets import make_textures
    >>> images, labels = make_textures(n_classes=4, n_per_class=10, random_state=0)
    >>> make_texture_descriptor().fit_transform(images).shape
    (40, 32)
    """
    features = JointFeatures(orientation=False, extras=True)
    embed = ScaleEmbedding(columns=_NOT_EXTREMES)
    return Pipeline([("bank", InvariantBank()), ("features", features), ("embed", embed)])


def make_texture_regressor() -> Pipeline:
    """Create a regressor of one or more targets for each image, such as grain size or roughness.

    Predictions saturate outside the training range. To weight images, pass
    ``reg__sample_weight`` to `fit`.

    Returns
    -------
    Pipeline
        With steps "bank", "features" and "reg".

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> rng = np.random.default_rng(0)
    >>> sizes = rng.uniform(1, 3, 40)
    >>> images = [gaussian_filter(rng.normal(size=(64, 64)), size) for size in sizes]
    >>> make_texture_regressor().fit(images[:30], sizes[:30]).score(images[30:], sizes[30:]) > 0.9
    True
    """
    spline = SplineRegressor(kernel="linear", emphasis=2, n_landmarks=_MAIN_LANDMARKS)
    features = JointFeatures(extras=True)
    return Pipeline([("bank", InvariantBank()), ("features", features), ("reg", spline)])
