"""Fit and print `label_term`, `score_term` and `label_margin` of `PottsTuning`.

The two weights and the margin minimise the log loss of `PottsPrior` on mosaics. The sigmas are
fixed. Half of the segmenters are trained on another part of each odd-numbered Brodatz page, and
half on a KTH-TIPS image of another scale, pose or lighting.
"""

from dataclasses import replace

import numpy as np
import tasks
from fit_cluster_merging import load_materials
from report import parser
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from sktexture import PottsPrior, make_texture_segmenter
from sktexture.datasets import make_mosaic
from sktexture.images import ImageRef
from sktexture.maps import PixelModel
from sktexture.priors import PottsTuning
from sktexture.priors._regions import compute_label_probabilities

N_SCENES, N_CLASSES, SIDE = 24, 4, 192


def iter_examples(data):
    """Yield the score grid, predicted labels and true labels of each mosaic."""
    rng, materials = np.random.default_rng(0), load_materials(data)[0]
    pages = [[page[:SIDE, :SIDE], page[-SIDE:, -SIDE:]] for page in tasks.album(data)[::2]]
    for index in range(N_SCENES):
        groups = pages if index < N_SCENES // 2 else materials
        groups = [groups[i] for i in rng.choice(len(groups), N_CLASSES, replace=False)]
        pairs = [[group[i] for i in rng.choice(len(group), 2, replace=False)] for group in groups]
        samples, textures = ([tasks.standardise(p[i][:SIDE, :SIDE]) for p in pairs] for i in (0, 1))
        layout = ("voronoi", "patchwork")[index % 2]
        image, truth = make_mosaic(textures, layout=layout, random_state=index)
        scene = tasks.from_samples(samples, image, truth)
        segmenter = make_texture_segmenter().set_params(prior=PottsPrior(), max_samples=10_000)
        segmenter.fit(scene.train_images, scene.train_maps)
        grid = PixelModel(segmenter.estimator_).score_tile(
            ImageRef.from_image(image), PottsTuning.stride
        )
        yield grid, segmenter.predict([image])[0], truth


def make_tuning(label_weight, score_weight, label_margin):
    return replace(
        PottsTuning(),
        label_term=(label_weight, PottsTuning.label_term[1]),
        score_term=(score_weight, PottsTuning.score_term[1]),
        label_margin=label_margin,
    )


def compute_log_loss(parameters, examples):
    losses, tuning = [], make_tuning(*parameters)
    for grid, labels, truth in examples:
        probabilities = compute_label_probabilities(grid, labels, tuning)
        losses.append(-np.log(np.take_along_axis(probabilities, truth[..., None], -1)).mean())
    return float(np.mean(losses))


def fit_parameters(examples):
    # A positive margin makes the predicted label the argmax.
    bounds, options = [(0, None), (0, None), (0.1, None)], {"eps": 1e-3, "ftol": 1e-5}
    result = minimize(compute_log_loss, [0.5] * 3, (examples,), bounds=bounds, options=options)
    return result.x.round(1).tolist()


if __name__ == "__main__":
    with threadpool_limits(1):
        examples = list(iter_examples(parser(__doc__).parse_args().data))
        parameters = fit_parameters(examples)
    tuning = make_tuning(*parameters)
    print(f"{tuning.label_term=}, {tuning.score_term=}, {tuning.label_margin=}")
    print(f"Log loss: {compute_log_loss(parameters, examples):.4f}")
