"""Searches, batches and tiles on a cluster, through joblib's Dask backend."""

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from sktexture import make_swdm_classifier
from sktexture.datasets import make_textures


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_search_and_a_batch_give_the_local_results(client):
    images, labels = make_textures(n_classes=6, n_per_class=4, size=16, random_state=0)
    pipeline = make_swdm_classifier().set_params(features__n_jobs=-1)
    search = GridSearchCV(pipeline, {"bank__scales": [(1,), (2,)]}, cv=2, scoring="neg_log_loss")
    scores, table = (
        search.fit(images, labels).cv_results_["mean_test_score"],
        pipeline[:2].fit_transform(images),
    )
    with parallel_config("dask"):
        search.set_params(n_jobs=-1).fit(images, labels)
        assert_array_equal(pipeline[:2].transform(images), table)
    assert search.cv_results_["mean_test_score"] == pytest.approx(scores)


def test_tiles_are_sent_without_the_full_image(client, segmenter, mosaic, monkeypatch):
    from distributed.protocol import pickle

    scene = np.tile(mosaic[0], (5, 5))
    (expected,) = segmenter.set_params(tile_size=200).fit(*zip(mosaic)).predict([scene])
    task_sizes, submit = [], client.submit

    def measure_and_submit(*args, **kwargs):
        task_sizes.append(len(pickle.dumps((args, kwargs))))
        return submit(*args, **kwargs)

    monkeypatch.setattr(client, "submit", measure_and_submit)
    with parallel_config("dask"):
        (actual,) = segmenter.set_params(n_jobs=-1).predict([scene])
    assert_array_equal(actual, expected)
    assert len(task_sizes) >= 16
    assert scene.nbytes < sum(task_sizes) < 2 * scene.nbytes
