"""The default segmenter on structures of a few pixels, and on very rare classes."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.data import immunohistochemistry
from skimage.draw import line
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import jaccard_score

from sktexture import make_texture_segmenter
from sktexture.maps import paste_rare_classes, sample_maps

SIDE = 128


def render_mask(mask, rng):
    return rng.normal(100, 8, mask.shape) + 80 * mask


def make_lines_and_dots(row_offset, column_offset):
    """Lines and dots of one pixel, and a square, all at one parity of rows and of columns."""
    mask = np.zeros((SIDE, SIDE), bool)
    mask[8:56:16], mask[:, 100::16], mask[64::12, 56:90:10], mask[80:110, 10:40] = (True,) * 4
    return np.roll(mask, (row_offset, column_offset), (0, 1))


@pytest.mark.parametrize("labelled_fraction", [1, 0.05])
def test_labels_are_exact_at_every_parity(labelled_fraction, rng):
    masks = [make_lines_and_dots(0, 0), make_lines_and_dots(1, 1).T]
    maps = [np.where(rng.random(mask.shape) < labelled_fraction, mask, -1) for mask in masks]
    segmenter = make_texture_segmenter().fit([render_mask(mask, rng) for mask in masks], maps)
    for offsets in np.ndindex(2, 2):
        mask = make_lines_and_dots(*offsets)
        predicted = segmenter.predict([render_mask(mask, rng)])[0] == 1
        is_dot = mask & (ndimage.uniform_filter(9.0 * mask, 3) < 1.5)
        assert jaccard_score(mask.ravel(), predicted.ravel()) > 0.95
        assert predicted[is_dot].mean() > 0.9


def render_textures(mask, rng):
    """Fine noise on `mask` and coarse noise elsewhere, with equal means and variances."""
    fine, coarse = rng.normal(size=(2, *mask.shape))
    coarse = ndimage.gaussian_filter(coarse, 1.5)
    return 128 + 20 * np.where(mask, fine, coarse / coarse.std())


def test_lines_of_four_pixels_are_found_by_texture_alone(rng):
    rows, columns = np.indices((192, 192))
    train, test = ((rows + 12 * np.sin(columns / 20 + phase)) % 48 < 4 for phase in (0, 2))
    segmenter = make_texture_segmenter().fit([render_textures(train, rng)], [train])
    (predicted,) = segmenter.predict([render_textures(test, rng)])
    assert jaccard_score(test.ravel(), predicted.ravel()) > 0.6


def test_a_class_of_a_thousandth_is_found_from_one_instance(rng):
    rows, columns = np.indices((256, 256))
    train, test = (np.hypot(rows - row, columns - 99) < 4.6 for row in (60, 181))
    segmenter = make_texture_segmenter().fit([render_textures(train, rng)], [train])
    (predicted,) = segmenter.predict([render_textures(test, rng)])
    assert jaccard_score(test.ravel(), predicted.ravel()) > 0.5


def test_many_strokes_on_large_regions_do_not_erase_a_small_class(rng):
    rows, columns = np.indices((192, 192))
    truth = np.where(np.hypot(rows % 32 - 16, columns % 32 - 16) < 3, 2, columns >= 96)
    image = render_textures(truth == 1, rng) + 90 * (truth == 2)
    strokes = np.where((rows % 16 == 8) | ((truth == 2) & (rows < 32)), truth, -1)
    segmenter = make_texture_segmenter().fit([image], [strokes])
    assert segmenter.prior_.region_weight_ == 0
    assert (
        jaccard_score(truth.ravel(), segmenter.predict([image])[0].ravel(), average=None).min()
        > 0.6
    )


@pytest.mark.parametrize("is_painted", [False, True])
def test_pasted_copies_are_labelled_and_leave_the_inputs_unchanged(is_painted, rng):
    mask = np.zeros((200, 200), bool)
    mask[:5, 197:] = True
    image = np.dstack([render_mask(mask, rng)] * 3)
    labels = np.uint8([[0, 0, 255], [255, 0, 0]])[1 * mask] if is_painted else 1 * mask
    originals = image.copy(), labels.copy()
    training = paste_rare_classes(sample_maps([image], [labels], None, 5000, 0))
    is_pasted = (training.pixels.image_index == 1) & (
        training.labels == np.unique(training.labels)[1]
    )
    points = tuple(training.pixels.coordinates[is_pasted, 1:].T)
    assert len(set(zip(*points, strict=True))) > 10 * mask.sum()
    assert np.isin(training.pixels.images[1].data[points], image[mask]).all()
    assert (training.maps[1][points] == labels[0, -1]).all()
    assert all(map(np.array_equal, originals, (image, labels), strict=True))


def test_a_small_stroke_is_not_pasted(rng):
    strokes = np.full((200, 200), -1)
    strokes[100:], strokes[20, 20:30] = 0, 1
    training = sample_maps([rng.random(strokes.shape)], [strokes], -1, None, 0)
    assert len(paste_rare_classes(training).maps) == 1


@pytest.mark.parametrize("grow", [0, 24])
def test_grow_and_max_samples_also_apply_to_the_priors_classifiers(grow, rng, monkeypatch):
    mask = np.indices((96, 192))[1] >= 96
    strokes = np.full(mask.shape, -1)
    strokes[48, 48], strokes[48, 144] = 0, 1
    row_counts, fit = [], LinearDiscriminantAnalysis.fit

    def record_fit(self, X, y):
        row_counts.append(len(y))
        return fit(self, X, y)

    monkeypatch.setattr(LinearDiscriminantAnalysis, "fit", record_fit)
    segmenter = make_texture_segmenter().set_params(
        estimator__clf=LinearDiscriminantAnalysis(), grow=grow, max_samples=2000
    )
    segmenter.fit([render_textures(mask, rng)], [strokes if grow else mask])
    # The second fit is on one fold: of the grown pixels, or of a subsample of the full map.
    assert 100 < row_counts[1] <= 2002


def test_a_stroke_in_a_narrow_region_keeps_its_label():
    image, strokes = immunohistochemistry(), np.full((512, 512), -1)
    lines = [
        [(150, 40, 120, 250), (30, 350, 260, 420), (300, 100, 490, 110)],
        [(240, 115, 490, 205), (180, 277, 290, 290), (30, 485, 500, 495)],
        [(310, 15, 490, 20), (415, 450, 455, 445), (15, 283, 180, 369)],  # The last is narrow.
    ]
    for label, class_lines in enumerate(lines):
        for ends in class_lines:
            strokes[line(*ends)] = label
    strokes = ndimage.maximum_filter(strokes, 5)
    assert make_texture_segmenter().fit([image], [strokes]).score([image], [strokes]) > 0.99
