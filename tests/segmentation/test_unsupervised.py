import pickle

import numpy as np
import pytest
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone, is_clusterer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import confusion_matrix

from sktexture import make_texture_segmenter, make_unsupervised_segmenter
from sktexture.io import load_model, save_model, segment_geotiff
from sktexture.segmentation import _cluster_sample
from sktexture.segmentation._cluster_sample import Lattice
from sktexture.segmentation._cluster_search import _estimate_cluster_count, _Level

BLURS = [(0.5, 0.5), (0.5, 3), (1.5, 1.5), (3, 0.5)]


def make_texture(texture_index, shape, seed=0):
    """Return blurred noise. All textures have the same mean and standard deviation."""
    noise = np.random.default_rng([seed, texture_index]).standard_normal(shape)
    values = ndimage.gaussian_filter(noise, BLURS[texture_index])
    return (128 + 30 * values / values.std()).astype(np.float32)


def render_labels(truth, seed=0):
    return np.choose(
        truth, [make_texture(texture_index, truth.shape, seed) for texture_index in range(4)]
    )


def compute_error(truth, predicted):
    counts = confusion_matrix(truth.ravel(), predicted.ravel())
    return 1 - counts[linear_sum_assignment(-counts)].sum() / counts.sum()


ROWS, COLUMNS = np.indices((160, 192))
# The classes are numbered by their areas.
TRUTH = np.where(COLUMNS < 90, 0, np.where(ROWS + COLUMNS / 4 < 135, 1, 2))
IMAGE = render_labels(TRUTH)


@pytest.fixture(scope="module")
def fitted():
    return make_unsupervised_segmenter().fit([IMAGE])


def test_finds_the_textures_and_numbers_them_by_area(fitted):
    assert fitted.n_clusters_ == 3
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert np.mean(fitted.predict([IMAGE])[0] != TRUTH) < 0.02


def test_new_images_get_the_fitted_clusters(fitted):
    truth = np.where(ROWS < 50, 1, 2)
    assert np.mean(fitted.predict([render_labels(truth, seed=1)])[0] != truth) < 0.02


def test_every_run_gives_the_same_map(fitted):
    repeated = clone(fitted).set_params(n_jobs=2).fit_predict([IMAGE])
    np.testing.assert_array_equal(repeated, fitted.predict([IMAGE]))


@pytest.mark.parametrize("seed", range(3))
def test_random_layouts(seed):
    corners = np.array([[0, 0, 80, 80], [0, 96, 0, 96]])
    seeds = corners + np.random.default_rng(seed).uniform(10, 70, (2, 4))
    truth = np.hypot(ROWS[..., None] - seeds[0], COLUMNS[..., None] - seeds[1]).argmin(axis=-1)
    assert (
        compute_error(
            truth, make_unsupervised_segmenter().fit_predict([render_labels(truth, seed)])[0]
        )
        < 0.04
    )


def test_images_share_their_labels():
    truths = [np.zeros((128, 128), int), (COLUMNS[:96, :160] > 100) * 1, np.ones((80, 90), int)]
    maps = make_unsupervised_segmenter().fit_predict(
        [render_labels(t, i) for i, t in enumerate(truths)]
    )
    for truth, predicted in zip(truths, maps, strict=True):
        assert np.mean(predicted != truth) < 0.02


@pytest.mark.parametrize(
    "image",
    [
        make_texture(1, (200, 200)),
        make_texture(2, (128, 256)),
        np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8),
        np.full((64, 64), 7, np.uint8),
        np.zeros((64, 64, 2)),
    ],
)
def test_one_texture_gives_one_cluster(image):
    segmenter = make_unsupervised_segmenter()
    assert not segmenter.fit_predict([image])[0].any()
    assert (segmenter.predict_proba([image])[0] == 1).all()


@pytest.mark.parametrize(
    ("image", "count"), [(IMAGE, 1), (IMAGE, 2), (IMAGE, 7), (IMAGE, 32), (IMAGE[:, :80], 3)]
)
def test_returns_the_requested_number_of_clusters(image, count):
    (predicted,) = make_unsupervised_segmenter(n_clusters=count).fit_predict([image])
    assert np.unique(predicted).tolist() == list(range(count))


def test_warns_if_the_image_has_fewer_clusters_than_requested():
    with pytest.warns(ConvergenceWarning, match="too flat"):
        segmenter = make_unsupervised_segmenter(n_clusters=3).fit([np.ones((64, 64))])
    assert segmenter.n_clusters_ == 1


@pytest.mark.parametrize("shape", [(8, 8), (8, 100), (17, 9)])
def test_tiny_images(shape):
    (predicted,) = make_unsupervised_segmenter().fit_predict([make_texture(0, shape)])
    np.testing.assert_array_equal(predicted, np.zeros(shape))


@pytest.mark.parametrize(
    "image",
    [
        IMAGE.clip(0, 255).astype(np.uint8),
        (IMAGE * 200).astype(np.uint16),
        IMAGE.astype(float) * 1e-9,
        np.dstack([IMAGE] * 3),
        np.dstack([IMAGE, np.random.default_rng(0).random((*IMAGE.shape, 4))]),
        np.dstack([render_labels(TRUTH, seed) * 10**seed for seed in range(5)]),
    ],
)
def test_units_and_channels_do_not_matter(image):
    assert np.mean(make_unsupervised_segmenter().fit_predict([image])[0] != TRUTH) < 0.02


def test_colour_alone_separates_textures():
    truth = (COLUMNS > 120) * 1
    image = make_texture(0, truth.shape)[..., None] + np.array([[20, 0, -20], [-20, 0, 20]])[truth]
    assert np.mean(make_unsupervised_segmenter().fit_predict([image])[0] != truth) < 0.02


def test_gaps_are_unlabelled_and_make_no_cluster():
    missing = (np.hypot(ROWS - 60, COLUMNS - 70) < 35) | (ROWS > 150)
    (predicted,) = make_unsupervised_segmenter().fit_predict([np.where(missing, np.nan, IMAGE)])
    np.testing.assert_array_equal(predicted == -1, missing)
    assert compute_error(TRUTH[~missing], predicted[~missing]) < 0.02
    masked = np.ma.array(np.where(missing, -9999, IMAGE), mask=missing)
    np.testing.assert_array_equal(make_unsupervised_segmenter().fit_predict([masked])[0], predicted)


def test_refuses_images_without_data():
    with pytest.raises(ValueError, match="needs some data"):
        make_unsupervised_segmenter().fit([np.full((32, 32), np.nan)])


def test_tiles_and_probabilities_agree_with_the_map(fitted):
    image = np.tile(IMAGE, (1, 3))
    (untiled,) = fitted.predict([image])
    np.testing.assert_array_equal(fitted.predict_proba([image])[0].argmax(axis=-1), untiled)
    tiled, out = (
        pickle.loads(pickle.dumps(fitted)).set_params(tile_size=192),
        np.zeros_like(untiled),
    )
    assert len(list(tiled.predict_tiles([image]))) > 1
    tiled.predict([image], out=[out])
    assert np.mean(out != untiled) < 0.002


def test_a_large_image_is_fitted_from_crops_with_data(monkeypatch, tmp_path):
    monkeypatch.setattr(_cluster_sample, "_MAX_PIXELS", 2**17)
    truth = (np.indices((960, 960))[0] > 600) * 1
    image = np.lib.format.open_memmap(tmp_path / "scene.npy", "w+", np.float32, truth.shape)
    image[:] = render_labels(truth)
    image[:, :480] = np.nan
    segmenter = make_unsupervised_segmenter().fit([image])
    region = np.s_[500:700, 600:800]
    assert compute_error(truth[region], segmenter.predict([image[region]])[0]) < 0.02
    refs = segmenter._check_images([image])
    grids = _cluster_sample.sample_grids(segmenter.features_, refs, 4, None)
    assert 2**17 <= 16 * sum(grid.valid.sum() for grid in grids) < 2**17 + 200**2


def test_the_map_trains_a_segmenter(fitted):
    model = make_texture_segmenter().fit([IMAGE], fitted.predict([IMAGE]))
    assert model.score([render_labels(TRUTH, seed=2)], [TRUTH]) > 0.95


def test_model_file(fitted, tmp_path):
    save_model(fitted, tmp_path / "model.skt")
    loaded = load_model(tmp_path / "model.skt")
    np.testing.assert_array_equal(loaded.predict_proba([IMAGE]), fitted.predict_proba([IMAGE]))


def test_conventions(fitted):
    assert is_clusterer(fitted)
    with pytest.raises(NotFittedError):
        clone(fitted).predict([IMAGE])
    with pytest.raises(ValueError, match="channel"):
        fitted.predict([np.dstack([IMAGE, IMAGE[::-1]])])


@pytest.mark.parametrize(
    "params",
    [{"n_clusters": value} for value in (0, 33, 2.5, "many", None, True)] + [{"strength": -1}],
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        make_unsupervised_segmenter().set_params(**params).fit([IMAGE])


def test_the_lattice_blurs_each_grid_as_scipy_does():
    grids = [np.random.default_rng(0).random(shape) for shape in [(5, 7), (6, 3)]]
    lattice = Lattice([np.ones(grid.shape, bool) for grid in grids])
    blurred = lattice.blur(np.concatenate([grid.ravel() for grid in grids]))
    kernel = np.array([1, 4, 6, 4, 1]) / 16
    for grid, predicted in zip(grids, lattice.split_rows(blurred), strict=True):
        np.testing.assert_allclose(
            predicted, ndimage.correlate(grid, np.outer(kernel, kernel)).ravel()
        )


def test_the_lattice_counts_borders_only_between_nodes_with_data():
    lattice = Lattice([np.array([[1, 1, 0, 1], [1, 1, 0, 1]], bool), np.ones((1, 1), bool)])
    boundaries = lattice.measure_boundaries(np.array([0, 1, 2, 0, 0, 2, 1]))
    np.testing.assert_array_equal(boundaries, [[0, 2, 0], [2, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize("noise", [0.05, 0.5])
def test_a_step_of_brightness_gives_two_clusters_and_none_along_the_edge(noise):
    truth = (COLUMNS > 120) * 1
    image = truth + np.random.default_rng(0).normal(0, noise, truth.shape)
    assert np.mean(make_unsupervised_segmenter().fit_predict([image])[0] != truth) < 0.02


def test_an_illumination_gradient_gives_one_cluster():
    image = make_texture(0, COLUMNS.shape) * (1 - COLUMNS / 500)
    assert make_unsupervised_segmenter().fit([image]).n_clusters_ == 1


@pytest.mark.parametrize("final_sigma", [0.85, 1.0])
def test_a_gradual_focus_drift_gives_one_cluster(final_sigma):
    noise = np.random.default_rng(0).standard_normal((256, 256))
    sigmas = enumerate(np.linspace(0.7, final_sigma, 256))
    columns = [ndimage.gaussian_filter(noise, sigma)[:, index] for index, sigma in sigmas]
    assert make_unsupervised_segmenter().fit([np.column_stack(columns)]).n_clusters_ == 1


def test_an_abrupt_focus_change_gives_two_clusters():
    noise, truth = np.random.default_rng(0).standard_normal(COLUMNS.shape), (COLUMNS > 120) * 1
    image = np.choose(truth, [ndimage.gaussian_filter(noise, sigma) for sigma in (0.7, 1.0)])
    assert np.mean(make_unsupervised_segmenter().fit_predict([image])[0] != truth) < 0.02


def test_probabilities_go_to_a_given_array(fitted):
    out = np.zeros((*IMAGE.shape, 3))
    fitted.predict_proba([IMAGE], out=[out])
    np.testing.assert_allclose(out.sum(axis=-1), 1, rtol=1e-5)


def test_a_geotiff_is_segmented(fitted, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    profile = {"height": 160, "width": 192, "count": 1, "dtype": "float32", "nodata": -9999}
    transform = rasterio.Affine(10, 0, 0, 0, -10, 0)
    with rasterio.open(tmp_path / "scene.tif", "w", transform=transform, **profile) as file:
        file.write(np.where(ROWS < 20, -9999, IMAGE), 1)
    segment_geotiff(fitted, tmp_path / "scene.tif", tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.nodata == -1
        assert np.mean(file.read(1) != np.where(ROWS < 20, -1, TRUTH)) < 0.02


@pytest.mark.parametrize("image", [IMAGE[1:, 1:], IMAGE[:, ::-1], IMAGE.T])
def test_the_automatic_count_is_invariant_to_a_shift_or_flip(image):
    assert make_unsupervised_segmenter().fit([image]).n_clusters_ == 3


def make_hierarchies(searches):
    """Convert one {cluster count: log odds} mapping per search."""
    return [[_Level(k, None, v) for k, v in (s | {1: np.inf}).items()] for s in searches]


@pytest.mark.parametrize(
    ("searches", "expected"),
    [
        ([{4: -3, 3: 2, 2: 1}], 3),
        ([{4: 0.5, 3: -2, 2: 3}], 2),
        ([{3: 4, 2: -1}], 3),
        ([{3: 100, 2: 2}, {3: -4, 2: 2}, {3: -4, 2: 2}], 2),
        ([{2: -0.1}], 1),
    ],
)
def test_the_count_maximises_the_summed_mean_log_odds(searches, expected):
    assert _estimate_cluster_count(make_hierarchies(searches), iter(())) == expected


@pytest.mark.parametrize(("log_odds", "expected", "n_unused"), [(5, 2, 4), (0.5, 1, 1)])
def test_extra_searches_run_only_while_the_count_is_ambiguous(log_odds, expected, n_unused):
    extra = iter(make_hierarchies([{2: -2}] * 4))
    assert _estimate_cluster_count(make_hierarchies([{2: log_odds}]), extra) == expected
    assert len(list(extra)) == n_unused
