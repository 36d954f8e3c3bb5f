"""Fit and print the coefficients in sktexture/segmentation/_cluster_merging.py.

Each training image is clustered with merges that its true labels select. Every level of that
hierarchy gives one training example to each of two linear models:

- The ranking model minimises the expected cost of a merge that is drawn from a softmax over the pairs.
- The split model is a logistic regression of whether the top-ranked merge increases the error.

Training uses generated textures, the odd-numbered Brodatz pages, and those images of KTH-TIPS and
KTH-TIPS2 that without_labels.py does not use.
"""

import numpy as np
import tasks
from report import parser
from scipy.ndimage import gaussian_filter
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from sktexture import PixelFeatures, ScaleSpaceBank
from sktexture._utils import make_grid_nodes
from sktexture.datasets import make_mosaic, make_textures
from sktexture.images import ImageRef
from sktexture.segmentation._cluster_merging import PairFeatures, compute_pair_features
from sktexture.segmentation._cluster_sample import sample_grids
from sktexture.segmentation._cluster_search import ClusterSearch, run_kmeans
from sktexture.segmentation._cluster_space import FeatureSpace

STRIDE = 4
# Between the smoothing strengths of the preliminary searches and the final search.
STRENGTH = 1.3
RANK_PENALTY, SPLIT_PENALTY = 0.01, 1 / 30


def crop_randomly(image, side, rng):
    top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def make_scene(textures, side, max_count, rng, standardize=False):
    """Return a mosaic of 2 to `max_count` of the `textures`, and its labels."""
    count = rng.integers(2, max_count + 1)
    crops = [crop_randomly(textures[i], side, rng) for i in rng.choice(len(textures), count, False)]
    if standardize:
        crops = [tasks.standardise(crop) for crop in crops]
    layout = rng.choice(["voronoi", "voronoi", "patchwork", "field"])
    if layout == "field":
        layout = tasks.patchwork(side, count, rng)
    return make_mosaic(crops, layout=layout, random_state=rng.integers(2**31))


def add_focus_drift(texture, rng):
    """Blur `texture` with a sigma that rises linearly, by 10 to 70%, in a random direction."""
    sigmas = rng.uniform(0.5, 1.5) * np.linspace(1, rng.uniform(1.1, 1.7), 8)
    ramp = np.tensordot(rng.normal(size=2), np.indices(texture.shape), 1)
    position = (len(sigmas) - 1) * (ramp - ramp.min()) / np.ptp(ramp)
    return sum(
        np.maximum(1 - abs(position - index), 0) * gaussian_filter(texture.astype(float), sigma)
        for index, sigma in enumerate(sigmas)
    )


def load_materials(data):
    """Return the grey and the colour images of 200 x 200 pixels, grouped by material."""
    images, names = tasks.read_folder(data / "kth_tips")
    is_used = [index % 5 > 0 and image.shape == (200, 200) for index, image in enumerate(images)]
    gray = [[images[i] for i in np.flatnonzero(is_used & (names == n))] for n in np.unique(names)]
    color = []
    for directory in sorted((data / "kth_tips2").iterdir()):
        images = (tasks.read(path, "RGB") for path in sorted(directory.glob("*scale_6_*")))
        color.append([image for image in images if image.shape[:2] == (200, 200)])
    return gray, [group for group in color if group]


def iter_scenes(data):
    """Yield (image, labels) for 166 mosaics and 327 images of one texture."""
    rng, pages = np.random.default_rng(2024), tasks.album(data)[::2]
    gray, color = load_materials(data)
    generated = make_textures(n_classes=27, n_per_class=1, size=256, random_state=7)[0]

    def draw_images(groups):
        return [group[rng.integers(len(group))] for group in groups]

    for index in range(80):
        yield make_scene(pages, rng.choice([256, 320, 320]), 6, rng, standardize=index % 3 > 0)
    for _ in range(10):
        yield make_scene(pages, 512, 12, rng)
    for _ in range(20):
        yield make_scene(draw_images(gray), 200, 4, rng)
        yield make_scene(draw_images(color), 200, 5, rng)
        yield make_scene(generated, rng.choice([128, 192, 256]), 4, rng)
    for index in range(16):
        levels = np.arange(4)[:, None, None] + rng.normal(0, 0.03 * 1.22**index, (4, 192, 192))
        yield make_scene(levels, 192, 2 + index % 2, rng)
    images = pages + [crop_randomly(page, rng.choice([128, 200, 320]), rng) for page in pages]
    images += [image for groups in (gray, gray, color, color) for image in draw_images(groups)]
    for texture in generated[::2, :192, :192]:
        images.append((texture + 4) * np.linspace(1, rng.uniform(0.5, 1), 192))
    for texture in [*rng.normal(size=(12, 320, 320)), *generated[1::2], *pages[::4]]:
        side = min(rng.choice([160, 256, 320]), len(texture))
        images.append(add_focus_drift(crop_randomly(texture, side, rng), rng))
    images += [image for _ in range(12) for image in draw_images(gray)]
    for image in images:
        yield image, np.zeros(image.shape[:2], int)


def compute_merge_costs(counts):
    """Return the fraction of nodes that each merge removes from their cluster's majority class."""
    first, second = (counts[index] for index in np.triu_indices(len(counts), 1))
    return (first.max(axis=1) + second.max(axis=1) - (first + second).max(axis=1)) / counts.sum()


def compute_error(counts):
    return 1 - counts[linear_sum_assignment(-counts)].sum() / counts.sum()


def iter_levels(image, labels):
    """Yield the (pairs, features) table and the (clusters, classes) node counts of each level."""
    features = make_pipeline(ScaleSpaceBank(), PixelFeatures(stride=STRIDE)).fit([image])
    grids = sample_grids(features, [ImageRef.from_image(image)], STRIDE, None)
    space = FeatureSpace(grids, features[-1].get_feature_metadata())
    labels = labels[np.ix_(*(make_grid_nodes(side, STRIDE) for side in labels.shape))].ravel()
    one_hot, search = labels[:, None] == np.unique(labels), ClusterSearch(space, 1, STRENGTH)
    clusters = search.relabel(space.make_clusters(run_kmeans(space.compute_slow_features(), 1, 0)))
    n_merges = 0
    while (n_clusters := len(clusters.sizes)) > 1:
        pair_features = compute_pair_features(space, clusters)
        counts = np.array([one_hot[clusters.labels == k].sum(axis=0) for k in range(n_clusters)])
        yield np.transpose(pair_features), counts
        pairs = np.transpose(np.triu_indices(n_clusters, 1))
        tie_breaker = pair_features.separation - np.log((1 / clusters.sizes[pairs]).sum(axis=1))
        index = np.lexsort((tie_breaker, compute_merge_costs(counts)))[0]
        clusters = space.make_clusters(clusters.merge_labels(*pairs[index]))
        if (n_merges := n_merges + 1) % 3 == 0 or n_clusters <= 7:
            clusters = search.relabel(clusters)


def fit_rank_weights(levels):
    """Return the weights of the ranking model, with 0 for the last feature, `contrast`."""
    # The square root keeps the loss of a small region from being negligible.
    examples = [(X[:, :-1], np.sqrt(compute_merge_costs(c))) for X, c in levels if c.shape[1] > 1]
    stds = np.vstack([X for X, _ in examples]).std(axis=0)

    def compute_loss(weights):
        loss, gradient = RANK_PENALTY * weights @ weights, 2 * RANK_PENALTY * weights
        for X, costs in examples:
            probabilities = softmax(X @ (-weights / stds))
            expected_cost = probabilities @ costs
            loss += expected_cost
            gradient -= (probabilities * (costs - expected_cost)) @ X / stds
        return loss, gradient

    weights = minimize(compute_loss, np.zeros(len(stds)), jac=True, method="L-BFGS-B").x
    return np.append(weights / stds, 0)


def fit_split_weights(levels, rank_weights):
    rows, changes = [], []
    for X, counts in levels:
        index = (X @ rank_weights).argmin()
        pair = np.transpose(np.triu_indices(len(counts), 1))[index]
        merged = np.vstack([np.delete(counts, pair, axis=0), counts[pair].sum(axis=0)])
        rows.append(X[index])
        changes.append(compute_error(merged) - compute_error(counts))
    stds, changes = np.std(rows, axis=0), np.array(changes)
    model = LogisticRegression(alpha=SPLIT_PENALTY, solver="newton-cholesky")
    model.fit(rows / stds, changes > 0, sample_weight=np.sqrt(abs(changes)))
    return model.coef_[0] / stds, model.intercept_[0]


def print_coefficients(levels):
    rank_weights = fit_rank_weights(levels)
    split_weights, intercept = fit_split_weights(levels, rank_weights)
    print("_RANK_WEIGHTS =", PairFeatures(*rank_weights.round(2).tolist()))
    print("_SPLIT_WEIGHTS =", PairFeatures(*split_weights.round(2).tolist()))
    print(f"_SPLIT_INTERCEPT = {intercept:.2f}")


if __name__ == "__main__":
    scenes = iter_scenes(parser(__doc__).parse_args().data)
    with threadpool_limits(1):
        print_coefficients([level for scene in scenes for level in iter_levels(*scene)])
