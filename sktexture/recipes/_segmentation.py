"""Preconfigured segmenters."""

from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from ..banks import ContourletBank, ScaleSpaceBank
from ..features import AlphaStableFeatures, PixelFeatures, SlidingWindowFeatures
from ..models import PixelNetworkClassifier
from ..priors import ContextPrior
from ..segmentation import TextureSegmenter, UnsupervisedSegmenter


def make_alpha_stable_segmenter() -> TextureSegmenter:
    """Create the alpha-stable paper's segmenter: 32 directions, windows of 25 and a perceptron.

    The bands are not subsampled, so that a window holds 625 values of each. The perceptron has 25
    tanh units, and softmax outputs where the paper has tanh.

    Returns
    -------
    TextureSegmenter
        Around a pipeline with steps ``bank``, ``local``, ``scale`` and ``clf``.
    """
    # The paper names no optimiser. These settings are as accurate as the defaults, and faster.
    perceptron = MLPClassifier(
        (25,),
        activation="tanh",
        alpha=0.03,
        learning_rate_init=0.01,
        tol=1e-3,
        max_iter=500,
        random_state=0,
    )
    steps = [
        ("bank", ContourletBank(levels=(5,))),
        ("local", SlidingWindowFeatures(AlphaStableFeatures(), window=25)),
        ("scale", StandardScaler()),
        ("clf", perceptron),
    ]
    return TextureSegmenter(Pipeline(steps))


def make_texture_segmenter() -> TextureSegmenter:
    """Create the default segmenter: multiscale features, a small network and a learned prior.

    It trains on full maps, strokes or pure samples. The labels determine how much it smooths, and how
    much it relies on brightness, colour and orientation.

    Returns
    -------
    TextureSegmenter
        With a `ContextPrior`, around a pipeline with steps ``bank``, ``local`` and ``clf``.
    """
    steps = [
        ("bank", ScaleSpaceBank()),
        ("local", PixelFeatures()),
        ("clf", PixelNetworkClassifier()),
    ]
    return TextureSegmenter(Pipeline(steps), prior=ContextPrior(), augment=True, max_samples=60_000)


def make_unsupervised_segmenter(*, n_clusters: int | str = "auto") -> UnsupervisedSegmenter:
    """Create a segmenter that splits images into their textures without labels.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of textures, from 1 to 32.

    Returns
    -------
    UnsupervisedSegmenter
    """
    return UnsupervisedSegmenter(n_clusters=n_clusters)
