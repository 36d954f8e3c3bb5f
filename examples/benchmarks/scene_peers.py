"""What a user would pick instead on real scenes: scikit-image's features, alone or with DINOv2's."""

from itertools import product

import numpy as np
import peers
import tasks
from scene_tasks import overlap_error
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier


def basic_features(image, standardised=False):
    image = tasks.standardise(image) if standardised else peers.unit(image)
    return multiscale_basic_features(image, channel_axis=-1 if image.ndim == 3 else None, workers=1)


def forest():
    return RandomForestClassifier(50, max_depth=10, max_samples=0.3, random_state=0)


def fit(model, features, task):
    rng, rows, labels = np.random.default_rng(0), [], []
    for image, marks in zip(task.train_images, task.train_maps, strict=True):
        chosen = rng.permutation(np.flatnonzero(marks >= 0))[: 100_000 // len(task.train_maps)]
        rows.append(features(image).reshape(marks.size, -1)[chosen])
        labels.append(marks.ravel()[chosen])
    return model.fit(np.concatenate(rows), np.concatenate(labels))


def least_error(model, features, task):
    """At the best of five blurs, on every other pixel."""
    fit(model, features, task)
    found = {sigma: [] for sigma in (0, 1, 2, 4, 8)}
    for image in task.images:
        rows = features(image)[::2, ::2]
        scores = model.predict_proba(rows.reshape(-1, rows.shape[2])).reshape(*rows.shape[:2], -1)
        for sigma, maps in found.items():
            maps.append(ndimage.gaussian_filter(scores, (sigma, sigma, 0)).argmax(axis=-1))
    return min(overlap_error([t[::2, ::2] for t in task.truths], maps) for maps in found.values())


def skimage(task):
    """The recipe of ilastik and Weka, with the better classifier and scaling for each task."""
    models = forest(), HistGradientBoostingClassifier(random_state=0)
    choices = product(models, (False, True))
    return min(least_error(m, lambda x, s=s: basic_features(x, s), task) for m, s in choices)


def dinov2(task):
    """The recipe of Convpaint: 64 principal components of DINOv2 join those features."""
    import torch

    def tokens(image):
        grid = [max(round(side / 14), 16) for side in image.shape[:2]]
        return peers.dinov2_tokens(image, [14 * n for n in grid])[1:], grid

    pca = PCA(64, random_state=0).fit(np.concatenate([tokens(x)[0] for x in task.train_images]))

    def features(image, standardised):
        rows, grid = tokens(image)
        coarse = torch.tensor(pca.transform(rows).T.reshape(1, -1, *grid))
        deep = torch.nn.functional.interpolate(coarse, image.shape[:2], mode="bilinear")[0]
        return np.dstack([basic_features(image, standardised), deep.permute(1, 2, 0).numpy()])

    model = HistGradientBoostingClassifier(random_state=0)
    return min(least_error(model, lambda x, s=s: features(x, s), task) for s in (False, True))


def unet(task):
    from unet import train

    return overlap_error(task.truths, map(train(task), task.images))
