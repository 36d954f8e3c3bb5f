import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from sktexture import (
    FractalFeatures,
    InvariantBank,
    JointFeatures,
    ScaleVotingClassifier,
    SplineRegressionClassifier,
    Voter,
)
from sktexture.datasets import make_textures
from sktexture.metadata import FeatureInfo, FeatureMetadataWarning, FeatureTable
from sktexture.models import ColumnSelector, _samples, _spline_base


def make_table(blocks):
    scales = np.broadcast_to(1.0 + np.arange(blocks.shape[1])[:, None], (*blocks.shape[:2], 1))
    return np.concatenate([scales, blocks], axis=2).reshape(len(blocks), -1)


def make_noisy_blocks(n, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    return 1.5 * np.eye(3)[y, None] + rng.normal(size=(n, 1, 3)) + rng.normal(size=(n, 4, 3)) / 9, y


@parametrize_with_checks([ScaleVotingClassifier(SplineRegressionClassifier(), n_scales=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_votes_equal_a_loop_over_scales():
    blocks, y = make_noisy_blocks(30)
    table = make_table(blocks)
    logistic = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    per_scale = clone(logistic).fit(blocks.reshape(-1, 3), y.repeat(4))
    votes = np.mean(
        [np.exp(2.5 * per_scale.decision_function(blocks[:, s])) for s in range(4)], axis=0
    )
    scores = np.log(votes) / 2.5, clone(logistic).fit(table, y).decision_function(table)
    model = ScaleVotingClassifier(logistic, n_scales=4).fit(table, y)
    expected = np.tensordot(model.weights_, scores, 1)
    assert_allclose(model.decision_function(table), expected, atol=1e-6)


@pytest.mark.parametrize("estimator", [SplineRegressionClassifier(), KNeighborsClassifier(1)])
def test_classes_generalize_to_unseen_magnifications(estimator):
    blocks = np.random.default_rng(0).normal(size=(20, 5, 30))
    near, far, y = make_table(blocks[:, :4]), make_table(blocks[:, 1:]), np.arange(20)
    assert (
        ScaleVotingClassifier(estimator, n_scales=4, same_scale=0).fit(near, y).score(far, y) == 1
    )
    assert estimator.fit(near, y).score(far, y) < 0.3


def test_confidence_matches_accuracy_though_scales_nearly_repeat():
    test_blocks, y_test = make_noisy_blocks(500, seed=99)
    calibration_errors = []
    for seed in range(8):  # One fit's calibration error is dominated by its variance.
        blocks, y = make_noisy_blocks(150, seed)
        model = ScaleVotingClassifier(SplineRegressionClassifier(), n_scales=4).fit(
            make_table(blocks), y
        )
        probabilities = model.predict_proba(make_table(test_blocks))
        calibration_errors.append(
            probabilities.max(axis=1).mean() - np.mean(probabilities.argmax(axis=1) == y_test)
        )
    assert abs(np.mean(calibration_errors)) < 0.05


IMAGES, LABELS = make_textures(n_classes=4, n_per_class=4, size=24, random_state=0)


def make_joint_features():
    return make_pipeline(InvariantBank(scales=(1, 2, 4), maps="shape"), JointFeatures())


def test_the_layout_comes_from_metadata_and_survives_folds_and_workers():
    vote = ScaleVotingClassifier(SplineRegressionClassifier())
    assert make_pipeline(make_joint_features(), vote).fit(IMAGES, LABELS)[-1].n_scales_ == 3
    table = make_joint_features().fit_transform(IMAGES)
    folds = cross_validate(vote, table, LABELS, cv=2, n_jobs=2, return_estimator=True)
    assert [model.n_scales_ for model in folds["estimator"]] == [3, 3]


def test_a_scaler_keeps_the_layout_with_pandas_output_and_otherwise_warns():
    vote = ScaleVotingClassifier(SplineRegressionClassifier())
    model = make_pipeline(
        make_union(make_joint_features(), FractalFeatures()), StandardScaler(), vote
    )
    with pytest.warns(FeatureMetadataWarning, match="treated as one scale"):
        model.fit(IMAGES, LABELS)
    model.set_output(transform="pandas").fit(IMAGES, LABELS)
    assert vote.n_scales_ == 3
    assert (vote.blocks_[:, -1] == vote.n_features_in_ - 1).all()
    with pytest.raises(ValueError, match="equal blocks"):
        vote.set_params(n_scales=3).fit(np.eye(16), LABELS)


def test_unequal_blocks_after_feature_selection_cause_a_warning():
    vote = ScaleVotingClassifier(SplineRegressionClassifier())
    model = make_pipeline(
        make_joint_features(), SelectKBest(lambda X, y: -np.arange(X.shape[1])), vote
    )
    n_columns = make_joint_features().fit_transform(IMAGES[:1]).shape[1]
    model.set_params(selectkbest__k=n_columns - 1).set_output(transform="pandas")
    with pytest.warns(FeatureMetadataWarning, match="no equal blocks"):
        model.fit(IMAGES, LABELS)


@pytest.mark.parametrize("columns", ["_mean$", ColumnSelector(("mean",))])
def test_selecting_columns_without_metadata_causes_a_warning(columns):
    blocks, y = make_noisy_blocks(12)
    vote = ScaleVotingClassifier(SplineRegressionClassifier(), n_scales=4, columns=columns)
    with pytest.warns(FeatureMetadataWarning, match="all columns are used"):
        vote.fit(make_table(blocks), y)
    vote.set_params(columns=None, voters=[Voter(vote.estimator, columns)])
    with pytest.warns(FeatureMetadataWarning, match="a voter is omitted"):
        vote.fit(make_table(blocks), y)


@pytest.mark.parametrize("n_classes", [3, 4])
def test_a_one_versus_one_svm_is_scored_by_its_predictions(n_classes):
    mask = n_classes > LABELS
    svm = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    model = make_pipeline(make_joint_features(), ScaleVotingClassifier(svm))
    assert model.fit(IMAGES[mask], LABELS[mask]).score(IMAGES[mask], LABELS[mask]) == 1


def test_a_fixed_threshold_is_followed():
    blocks, y = make_noisy_blocks(90)
    thresholded = FixedThresholdClassifier(LogisticRegression(), threshold=0.05)
    vote = ScaleVotingClassifier(thresholded, n_scales=1).fit(blocks[:, 0], y == 0)
    assert (
        vote.predict(blocks[:, 0]) == thresholded.fit(blocks[:, 0], y == 0).predict(blocks[:, 0])
    ).all()


@pytest.mark.parametrize(
    ("main", "informative"),
    [("_[abc]$", "rare"), (ColumnSelector(("rare",), invert=True), ColumnSelector(("rare",)))],
)
def test_calibration_upweights_the_informative_voter(rng, main, informative):
    y, spline = np.arange(400) % 2, SplineRegressionClassifier(kernel="linear")
    metadata = [
        FeatureInfo(f"s{scale}_{name}", statistic=name, scale_block=scale)
        for scale in (1, 2)
        for name in ("a", "b", "c", "rare")
    ]
    values = rng.normal(size=(400, 8))
    values[:, 3::4] += 5 * y[:, None]
    table = FeatureTable(values, metadata)
    voters = [Voter(spline, informative, weight=0.05), Voter(spline, "absent")]
    vote = ScaleVotingClassifier(spline, columns=main, voters=voters).fit(table[:60], y[:60])
    assert [columns.tolist() for columns in vote.columns_][::2] == [
        [[0, 1, 2], [4, 5, 6]],
        [[3], [7]],
    ]
    assert vote.weights_.argmax() == 2
    assert vote.score(table[60:], y[60:]) > 0.97
    with pytest.raises(ValueError, match="columns='absent'"):
        vote.set_params(columns="absent").fit(table, y)


@pytest.mark.parametrize("noise_std", [0, 0.1])
def test_duplicates_do_not_inflate_the_confidence(rng, noise_std):
    y = np.arange(1060) % 3
    X = rng.normal(size=(1060, 20)) + 1.5 * np.eye(20)[y]
    duplicates = np.tile(X[:60], (3, 1)) + noise_std * rng.normal(size=(180, 20))
    vote = ScaleVotingClassifier(SplineRegressionClassifier(kernel="linear"), n_scales=1)
    probabilities = vote.fit(duplicates, np.tile(y[:60], 3)).predict_proba(X[60:])
    assert probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(probabilities.argmax(1) == y[60:]), abs=0.12
    )


def test_about_five_percent_of_inliers_score_below_one(rng):
    y = np.arange(2400) % 2
    X = rng.normal(size=(2400, 30)) * (1 + y[:, None]) + 4 * y[:, None]
    vote = ScaleVotingClassifier(SplineRegressionClassifier(kernel="linear"), n_scales=1)
    inlier_scores = vote.fit(X[:400], y[:400]).score_samples(X[400:])
    for label in (0, 1):  # The second class has twice the std of the first.
        assert 0.005 < np.mean(inlier_scores[y[400:] == label] < 1) < 0.1
    assert not hasattr(ScaleVotingClassifier(LogisticRegression()), "score_samples")


def test_a_large_table_is_never_copied(rng, monkeypatch):
    # The limits on working memory are scaled down together with the table.
    monkeypatch.setattr(_samples, "_BATCH_ENTRIES", _samples._BATCH_ENTRIES // 5)
    monkeypatch.setattr(_spline_base, "_MAX_METRIC_ENTRIES", _spline_base._MAX_METRIC_ENTRIES // 5)
    y = np.arange(25_000) % 4
    table = rng.random((25_000, 400), np.float32)
    table[:, 1] += y
    spline = SplineRegressionClassifier(kernel="linear", smoothing=1, emphasis=2, n_landmarks=40)
    tracemalloc.start()
    vote = ScaleVotingClassifier(spline, n_scales=2, normalize=True).fit(table, y)
    accuracy, peak = vote.score(table, y), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes
    assert accuracy > 0.8
