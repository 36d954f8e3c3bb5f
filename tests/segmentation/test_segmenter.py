import pickle

import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV

from sktexture import (
    ContourletBank,
    SpatialBlockKFold,
    TextureSegmenter,
    labeled_pixels,
    make_alpha_stable_segmenter,
)


def test_maps_agree_with_the_pipeline_and_the_truth(segmenter, mosaic):
    image, truth = mosaic
    segmenter.fit([image], [truth])
    (labels,), (probabilities,) = segmenter.predict([image]), segmenter.predict_proba([image])
    assert segmenter.score([image], [truth]) == np.mean(labels == truth) > 0.9
    assert_array_equal(probabilities.argmax(axis=-1), labels)
    assert_allclose(probabilities.sum(axis=-1), 1, rtol=1e-5)
    assert (
        np.mean(segmenter.estimator_.predict(labeled_pixels([image], [truth])[0]) == labels.ravel())
        > 0.99
    )
    assert len(pickle.dumps(segmenter)) < image.nbytes / 4


def test_a_classifier_without_probabilities(segmenter, mosaic):
    image, truth = mosaic
    segmenter.set_params(estimator__clf=RidgeClassifier()).fit([image], [truth > 0])
    assert not hasattr(segmenter, "predict_proba")
    assert segmenter.score([image], [truth > 0]) > 0.9


def test_a_search_inside_the_segmenter(segmenter, mosaic):
    image, truth = mosaic
    folds = SpatialBlockKFold(2, block_size=32, gap=4)
    inside = TextureSegmenter(
        GridSearchCV(segmenter.estimator, {"local__window": [3, 13]}, cv=folds)
    )
    assert inside.fit([image], [truth]).estimator_.best_params_ == {"local__window": 13}
    assert inside.score([image], [truth]) > 0.9


@pytest.mark.parametrize(
    "bank",
    [None, ContourletBank(levels=(3, 4)), ContourletBank(levels=(3,), subsampled=True)],
    ids=repr,
)
def test_tiles_leave_no_seams(segmenter, mosaic, bank):
    image, truth = mosaic
    if bank is not None:
        segmenter.set_params(estimator__bank=bank)
    scene = np.tile(image, (2, 3))[:, :-7]
    scene[100:170, 60:200] = np.nan
    (untiled,) = segmenter.fit([image], [truth]).predict([scene])
    (tiled,) = segmenter.set_params(tile_size=96, n_jobs=2).predict([scene])
    assert np.mean(tiled == untiled) > 0.998
    assert_array_equal(tiled == -1, np.isnan(scene))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_papers_segmenter_leaves_no_seams(mosaic):
    image, truth = mosaic
    scene, segmenter = np.tile(image, (1, 4)), make_alpha_stable_segmenter().fit([image], [truth])
    (untiled,) = segmenter.predict([scene])
    assert np.mean(untiled == np.tile(truth, (1, 4))) > 0.8
    assert np.mean(segmenter.set_params(tile_size=192).predict([scene])[0] == untiled) > 0.995


def test_stores_are_read_and_written(segmenter, mosaic, tmp_path):
    image, truth = mosaic
    (expected,) = segmenter.fit([image], [truth]).predict([image])
    scene, labels = (zarr.array(array, chunks=(64, 64)) for array in mosaic)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.uint8, truth.shape)
    segmenter.set_params(tile_size=64).fit([scene], [labels]).predict([scene], out=[out])
    assert np.mean(np.load(tmp_path / "out.npy") == expected) > 0.999
    with pytest.raises(ValueError, match="cannot hold"):
        segmenter.predict([np.where(truth == 0, np.nan, image)], out=[out])


def test_training_reads_only_the_tiles_with_labels(segmenter, mosaic):
    image, truth = mosaic

    class Store:
        shape, dtype, max_index = (4000, 4000), image.dtype, 0

        def __getitem__(self, region):
            rows, columns = (np.arange(4000)[axis_slice] for axis_slice in region)
            self.max_index = max(self.max_index, rows[-1], columns[-1])
            return image[np.ix_(rows % 160, columns % 160)]

    store, labels = Store(), np.full((4000, 4000), -1, np.int8)
    labels[:160, :160] = truth
    assert segmenter.fit([store], [labels]).score([image], [truth]) > 0.9
    assert store.max_index < 1200


def test_other_units_are_refused_but_a_dark_tile_is_not(segmenter, mosaic):
    image, truth = mosaic
    segmenter.set_params(tile_size=64).fit([image], [truth])
    with pytest.raises(ValueError, match="same range"):
        segmenter.predict([image * 255])
    assert (
        np.mean(segmenter.predict([np.hstack([image, image / 1000])])[0][:, :160] == truth) > 0.85
    )


def test_progress_is_shown(segmenter, mosaic, capsys):
    segmenter.set_params(verbose=True, tile_size=80).fit(*zip(mosaic)).predict([mosaic[0]])
    assert "4/4" in capsys.readouterr().err
