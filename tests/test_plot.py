import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas import DataFrame
from scipy import stats

from sktexture import DistributionFeatures, OGDFBank, SlidingWindowFeatures, WaveletBank, plot

matplotlib.use("agg")
BANK = OGDFBank(scales=(2,), n_orientations=2, filters="edge1", subsampled=True)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_kernels_are_the_derivatives(ax):
    assert plot.plot_kernels(BANK, ax=ax) is ax
    horizontal, vertical = (image.get_array() for image in ax.images)
    assert_allclose(horizontal, vertical.T, atol=1e-7)
    assert_allclose(horizontal, -horizontal[:, ::-1], atol=1e-7)


def test_coverage_surrounds_the_peak_frequency(ax):
    plot.plot_frequency_coverage(BANK, "*_0deg", ax=ax)
    outline, peak = ax.collections[0].get_paths()[0], 1 / (2 * np.pi * 2)
    assert outline.contains_points([(peak, 0), (0, peak)]).tolist() == [True, False]


def test_subbands_and_maps_are_selected_by_name(rng, ax):
    image = rng.normal(size=(40, 60))
    plot.plot_subbands(WaveletBank(), image, "*diagonal_scale2", ax=ax)
    assert_allclose(
        ax.images[0].get_array(), WaveletBank().fit_transform([image])[0]["ch0_diagonal_scale2"]
    )
    local = SlidingWindowFeatures(DistributionFeatures()).fit([image])
    new_ax = plot.plot_feature_maps(local, image, "*log_scale*")
    assert_allclose(new_ax.images[0].get_array(), local.feature_maps([image])[0][..., 1])
    with pytest.raises(ValueError, match="match 0 of 2 names"):
        plot.plot_feature_maps(local, image, "alpha", ax=ax)


def test_the_fitted_curve_is_the_density(rng, ax):
    x = rng.normal(3, 2, 5000)
    (line,) = plot.plot_fit(x, ["gaussian"], ax=ax).lines
    assert_allclose(line.get_ydata(), stats.norm.pdf(line.get_xdata(), x.mean(), x.std()))
    assert ax.get_yscale() == "log"


def test_distances_are_averaged_over_images(ax):
    table = {"band": ["a", "b", "a", "b"], "law": ["swdm"] * 4, "distance": [0.1, 0.2, 0.3, np.nan]}
    assert_allclose(plot.plot_distances(table, ax=ax).lines[0].get_ydata(), [0.2, 0.2])


def test_segmentation_shows_errors_unlabeled_pixels_and_literal_names(rng, ax):
    truth = np.repeat([[3], [8]], 10, axis=0) * np.ones(20, int)
    labels, probabilities = truth.copy(), np.tile([1.0, 0], (20, 20, 1))
    labels[0], labels[19, 0], probabilities[5, 5] = 8, -1, 0.5
    names = {3: r"$\oops$", 8: "_other"}
    plot.plot_segmentation(
        rng.random((20, 20)),
        labels,
        truth=truth,
        probabilities=probabilities,
        class_names=names,
        ax=ax,
    )
    overlay = ax.images[1].get_array()
    assert (overlay[0] == 1).all()
    assert overlay[19, 0, 3] == overlay[5, 5, 3] == 0 < overlay[5, 6, 3]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        *names.values(),
        "wrong (5.0%)",
    ]
    ax.figure.draw_without_rendering()


def test_circles_mark_uncertain_regions_and_not_boundaries_or_nan(rng, ax):
    first_class = np.ones((200, 200))
    first_class[:, 100], first_class[30:45, 150:165], first_class[140:155, 40:55] = 0.5, 0.7, 0.5
    first_class[:60, :60] = np.nan
    probabilities = np.dstack([first_class, 1 - first_class, 0 * first_class])
    plot.plot_uncertainty(rng.random((200, 200)), probabilities, n_places=2, ax=ax)
    assert_allclose(ax.images[1].get_array()[[35, 145, 199], [155, 45, 0]], [0.6, 1, 0])
    assert_allclose([circle.center for circle in ax.patches], [(47, 147), (157, 37)], atol=1)
    ax.figure.draw_without_rendering()
    with pytest.raises(ValueError, match="n_classes"):
        plot.plot_uncertainty(first_class, probabilities[None], ax=ax)


def test_importances_are_sorted_by_kind_and_summed(ax):
    table = DataFrame([[0.1, np.nan], [0.3, 0.6]], [r"$\a$", "log_scale"], [0.5, np.nan])
    plot.plot_feature_importance(table, ax=ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == ["30%", "60%", "10%"]
    top, right = ax.child_axes
    ticks = (
        ax.get_xticklabels(),
        ax.get_yticklabels(),
        top.get_xticklabels(),
        right.get_yticklabels(),
    )
    assert [[text.get_text() for text in texts] for texts in ticks] == [
        ["0.5", "none"],
        ["log scale", r"$\a$"],
        ["40%", "60%"],
        ["90%", "10%"],
    ]
