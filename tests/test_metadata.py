"""Feature metadata: what the steps declare, and what reaches the next step of a pipeline."""

import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import sktexture as sk
from sktexture.features import find_pixel_steps
from sktexture.io import load_model
from sktexture.metadata import (
    FeatureInfo,
    FeatureMetadataWarning,
    FeatureTable,
    get_feature_metadata,
)

IMAGES = np.random.default_rng(0).random((6, 24, 24, 3))
LABELS = np.arange(6) % 2


class MetadataSpy(BaseEstimator):
    def fit(self, X, y=None):
        self.metadata_ = get_feature_metadata(X)
        return self


def make_features():
    bank = sk.OGDFBank(scales=(1, 2), n_orientations=2, filters="edge1")
    return make_pipeline(bank, sk.DistributionFeatures())


def make_table():
    return FeatureTable(np.arange(9.0).reshape(3, 3), map(FeatureInfo, "abc"))


@pytest.mark.parametrize(
    ("operation", "names"),
    [
        (lambda table: table[::-1], "abc"),
        (lambda table: table[[0, 2], :], "abc"),
        (lambda table: train_test_split(table, random_state=0)[0], "abc"),
        (lambda table: table[:, ::-1], "cba"),
        (lambda table: table[..., [2, 0, 1]], "cab"),
        (lambda table: table[1:, [True, False, True]], "ac"),
        (lambda table: table.copy().astype(np.float32), "abc"),
        (lambda table: pickle.loads(pickle.dumps(table)), "abc"),
        (lambda table: np.vstack([table, table]), "abc"),
        (lambda table: np.hstack([table[:, 1:], table]), "bcabc"),
        (lambda table: np.vstack([table, table[:, ::-1]]), ""),
        (lambda table: table[np.ix_([0, 1], [2, 1, 0])], ""),
        (lambda table: table[np.eye(3, dtype=int), 0], ""),
        (lambda table: table.take([2, 1, 0], axis=1), ""),
        (lambda table: table.T, ""),
        (lambda table: 2 * table, ""),
    ],
)
def test_metadata_follows_the_columns_or_is_dropped(operation, names):
    table = make_table()
    result = operation(table)
    assert "".join(get_feature_metadata(result).names) == names
    assert_array_equal(result, operation(np.asarray(table)))


def test_a_table_needs_one_description_for_each_column():
    with pytest.raises(ValueError, match=r"shape \(2, 2\), but 1 FeatureInfo"):
        FeatureTable(np.eye(2), [FeatureInfo("a")])


@pytest.mark.parametrize(
    ("step", "output", "state"),
    [
        ("passthrough", "default", "original"),
        ("passthrough", "pandas", "original"),
        (SelectKBest(k=5), "pandas", "original"),
        (StandardScaler(), "pandas", "transformed"),
        (SelectKBest(k=5), "default", "missing"),
        (StandardScaler(), "default", "missing"),
        (PCA(2), "pandas", "missing"),
    ],
)
def test_metadata_after_a_scikit_learn_step(step, output, state):
    pipeline = make_pipeline(make_features(), step, MetadataSpy()).set_output(transform=output)
    metadata = pipeline.fit(IMAGES, LABELS)[-1].metadata_
    assert {info.state for info in metadata} == {state}
    if state != "missing":
        declared = {info.name: info for info in pipeline[0][-1].get_feature_metadata()}
        assert metadata.names == pipeline[:-1].get_feature_names_out().tolist()
        assert all(info._replace(state="original") == declared[info.name] for info in metadata)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_metadata_survives_a_union_and_pipeline_memory(tmp_path, output):
    for _ in ("computed", "cached"):
        union = make_union(make_features(), sk.FractalFeatures())
        pipeline = make_pipeline(union, MetadataSpy(), memory=str(tmp_path))
        metadata = pipeline.set_output(transform=output).fit(IMAGES, LABELS)[-1].metadata_
        assert_array_equal(metadata.get_values("angle")[:8], [0, 0, 90, 90] * 2)
        assert_array_equal(metadata.get_values("scale")[:8], [1] * 4 + [2] * 4)
        assert_array_equal(metadata.get_values("channel")[-3:], [0, 1, 2])


def test_a_pickled_frame_declares_its_columns_in_a_new_process():
    frame = make_features().set_output(transform="pandas").fit_transform(IMAGES)
    script = (
        "import pickle, sys; from sktexture.metadata import FeatureMetadata as M;"
        "print(M.from_names(pickle.load(sys.stdin.buffer).columns)[-1].angle)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(frame))
    assert float(output) == 90


def test_an_unpickled_step_rebuilds_the_metadata_of_its_selected_columns():
    subbands = sk.InvariantBank(scales=1).fit_transform(IMAGES)
    step = sk.JointFeatures(orientation="auto", extras=True).fit(subbands)
    metadata = pickle.loads(pickle.dumps(step)).get_feature_metadata()
    assert metadata == step.get_feature_metadata()
    assert len(metadata) == step.columns_.sum() < len(step.columns_)
    assert not metadata.get_mask(category="direction").any()


def fit_and_record_warning(pipeline, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FeatureMetadataWarning)
        pipeline.fit(X, y)
    return any(warning.category is FeatureMetadataWarning for warning in caught)


@pytest.fixture(scope="module")
def stripes():
    """Labelled pixels of two textures that differ only in orientation."""
    texture = np.cos(np.arange(64)) + np.random.default_rng(0).normal(0, 0.3, (64, 64))
    maps = [np.full((64, 64), label) for label in (0, 1)]
    return sk.labeled_pixels([texture, texture.T], maps, max_samples=600)


@pytest.mark.parametrize(
    ("step", "output", "warns", "finds_orientation"),
    [
        ("passthrough", "default", False, True),
        ("passthrough", "pandas", False, True),
        (make_union("passthrough", "passthrough"), "default", False, True),
        (SelectKBest(k=100), "pandas", False, True),
        (StandardScaler(), "pandas", True, True),
        (StandardScaler(), "default", True, False),
        (SelectKBest(k=100), "default", True, False),
        (PCA(5), "pandas", True, False),
    ],
)
def test_the_network_keeps_its_invariances_or_warns(
    stripes, step, output, warns, finds_orientation
):
    network = sk.PixelNetworkClassifier(n_steps=2)
    pipeline = make_pipeline(sk.ScaleSpaceBank(), sk.PixelFeatures(), step, network)
    pipeline = clone(pipeline).set_output(transform=output)
    assert fit_and_record_warning(pipeline, *stripes) == warns
    assert pipeline[-1].orientation_ == finds_orientation


@pytest.mark.parametrize(
    ("step", "output", "n_scales"),
    [
        ("passthrough", "default", 2),
        (StandardScaler(), "pandas", 2),
        (StandardScaler(), "default", 1),
        (PCA(3), "pandas", 1),
    ],
)
def test_the_scales_vote_or_the_classifier_warns(tmp_path, step, output, n_scales):
    bank, vote = sk.InvariantBank(scales=(1, 2), maps="contrast"), sk.make_texture_classifier()[-1]
    pipeline = make_pipeline(bank, sk.JointFeatures(extras=True), step, vote, memory=str(tmp_path))
    for _ in ("computed", "cached"):
        pipeline = clone(pipeline).set_output(transform=output)
        assert fit_and_record_warning(pipeline, IMAGES, LABELS) == (n_scales == 1)
        assert pipeline[-1].n_scales_ == n_scales
        assert (
            n_scales == 1 or len(pipeline[-1].estimators_) >= 6
        )  # The voters found their columns.


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_stored_models_have_metadata():
    stored = Path(__file__).parent / "io" / "stored"
    step = load_model(stored / "format1" / "texture_classifier.skops")[1]
    info = step.get_feature_metadata()[1]
    assert (info.name, info.category, info.scale_block) == (
        "scale0.7_contrast_mean",
        "contrast",
        0.7,
    )
    segmenter = load_model(stored / "format2" / "without_labels.skops")["unsupervised"]
    (step,) = find_pixel_steps(segmenter)
    metadata = step.get_feature_metadata()
    assert metadata.names == step.feature_names_
    assert metadata.get_mask(category="direction").tolist() == ["deg" in n for n in metadata.names]
