import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sktexture import ScaleEmbedding, make_texture_descriptor
from sktexture.datasets import make_textures
from sktexture.metadata import FeatureInfo, FeatureMetadataWarning, FeatureTable


@parametrize_with_checks([ScaleEmbedding(n_components=2, n_scales=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_variation_between_scales_does_not_determine_the_clusters(rng):
    y, (class_means, zoom_direction) = np.arange(120) % 3, np.split(rng.normal(size=(4, 40)), [3])
    magnifications = 3 * (
        rng.normal(size=(120, 1, 1)) + np.arange(4)[:, None] * rng.normal(size=(120, 1, 1)) / 2
    )
    blocks = (
        0.7 * class_means[y, None]
        + magnifications * zoom_direction
        + 0.3 * rng.normal(size=(120, 4, 40))
    )
    metadata = [FeatureInfo(f"x{i}", scale_block=1 + i // 40) for i in range(160)]
    table = FeatureTable(blocks.reshape(120, -1), metadata)
    pca_score, embedding_score = (
        adjusted_rand_score(
            y, KMeans(3, n_init=5, random_state=0).fit_predict(step.fit_transform(table))
        )
        for step in (PCA(8), ScaleEmbedding(n_components=8))
    )
    assert pca_score < 0.3
    assert embedding_score > 0.95


@pytest.mark.parametrize("n_rows", [1, 2, 5, 40])
def test_output_width_and_norm_do_not_depend_on_the_training_size(rng, n_rows):
    rows = (
        ScaleEmbedding(n_scales=1)
        .fit(rng.normal(size=(n_rows, 50)))
        .transform(rng.normal(size=(3, 50)))
    )
    assert rows.shape == (3, 32)
    assert_allclose(np.mean(rows**2, axis=1), float(n_rows > 1))


@pytest.mark.filterwarnings("error::sktexture.metadata.FeatureMetadataWarning")
def test_a_scaler_keeps_the_layout_with_pandas_output_and_otherwise_warns():
    images, _ = make_textures(n_classes=2, n_per_class=2, size=32, random_state=0)
    model = make_texture_descriptor().fit(images)
    expected = model[-1].blocks_
    model.steps.insert(2, ("scaler", StandardScaler()))
    with pytest.warns(FeatureMetadataWarning) as record:
        model.fit(images)
    assert "treated as one scale" in str(record[0].message)
    assert "all columns are used" in str(record[1].message)
    assert np.array_equal(model.set_output(transform="pandas").fit(images)[-1].blocks_, expected)
