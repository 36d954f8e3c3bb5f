"""Files of every released format still open and predict. Add new ones; never replace these."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from sktexture import TextureSegmenter
from sktexture.io import load_model, save_model

STORED = Path(__file__).with_name("stored") / "format1"
RECIPES = ["swdm_classifier", "texture_classifier", "alpha_stable_segmenter", "texture_segmenter"]

COMPOSITIONS = np.load(STORED / "compositions.npz")
FORMAT_2 = np.load(STORED.with_name("format2") / "expected.npz")
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")


@pytest.mark.parametrize("recipe", RECIPES)
def test_format_1(recipe):
    model, stored = load_model(STORED / f"{recipe}.skops"), np.load(STORED / "expected.npz")
    if recipe.endswith("classifier"):
        assert_allclose(model.decision_function(stored["tiles"]), stored[recipe], atol=0.01)
    else:
        assert np.mean(model.predict([stored["scene"]])[0] == stored[recipe]) > 0.99


@pytest.fixture(scope="module", params=["as stored", "saved again"])
def compositions(request, tmp_path_factory):
    """Unions, ensembles, searches and unusual settings, in one file."""
    models = load_model(STORED / "compositions.skops")
    if request.param == "saved again":
        save_model(models, path := tmp_path_factory.mktemp("models") / "again")
        return load_model(path)
    return models


@pytest.mark.parametrize("name", sorted(set(COMPOSITIONS) - {"scene", "tiles"}))
def test_compositions_of_format_1(compositions, name):
    model, expected = compositions[name], COMPOSITIONS[name]
    if isinstance(getattr(model, "best_estimator_", model), TextureSegmenter):
        # Rounding on another processor may change the class of a pixel.
        assert np.mean(model.predict([COMPOSITIONS["scene"]])[0] != expected) < 5e-4
    else:
        probabilities = model.predict_proba(COMPOSITIONS["tiles"])
        assert_allclose(probabilities, expected, atol=1e-3)
        assert_array_equal(probabilities.argmax(axis=1), expected.argmax(axis=1))


def test_models_of_format_1_can_be_fitted_again(compositions, mosaic):
    segmenter, classifier = map(clone, compositions["unfitted"])
    image, truth = mosaic
    assert segmenter.fit([image], [truth]).score([image], [truth]) > 0.95
    tiles, labels = COMPOSITIONS["tiles"], np.arange(12) // 2
    assert classifier.fit(tiles, labels).score(tiles, labels) == 1
    search = clone(compositions["random_search"]).fit(tiles, labels // 3)
    assert 0.01 <= search.best_params_["splineregressionclassifier__smoothing"] <= 1


@pytest.fixture(scope="module")
def models_of_format_2():
    return load_model(STORED.with_name("format2") / "models.skops")


@pytest.mark.parametrize("name", sorted(set(FORMAT_2) - {"scene", "tiles"}))
def test_format_2(models_of_format_2, name):
    model, expected = models_of_format_2[name], FORMAT_2[name]
    if isinstance(model, TextureSegmenter):
        assert np.mean(model.predict([FORMAT_2["scene"]])[0] == expected) > 0.99
    else:
        method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
        assert_allclose(getattr(model, method)(FORMAT_2["tiles"]), expected, rtol=0.01, atol=0.01)


def test_models_without_labels_of_format_2():
    path = STORED.with_name("format2") / "without_labels.skops"
    models, stored = load_model(path), np.load(path.with_suffix(".npz"))
    assert np.mean(models["unsupervised"].predict([stored["scene"]])[0] == stored["labels"]) > 0.99
    (anomaly_map,) = models["detector"].anomaly_maps([stored["part"]])
    assert_allclose(anomaly_map, stored["heat"], rtol=0.01, atol=0.02)
    assert models["detector"].threshold_ == stored["threshold"]


TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "scipy.interpolate._bsplines.BSpline",
]


@pytest.fixture(
    scope="module", params=sorted(STORED.parent.glob("*/sklearn_*.skops")), ids=lambda p: p.stem
)
def sklearn_models(request):
    """The models and arrays of make_sklearn_models.py, from one version of scikit-learn."""
    return load_model(request.param, trusted=TRUSTED), np.load(request.param.with_suffix(".npz"))


def test_earlier_sklearn_estimators_predict_the_same(sklearn_models, subtests):
    models, arrays = sklearn_models
    keys = [key for key in arrays if "." in key]
    assert len(keys) == len(models) - 1
    for key in keys:
        with subtests.test(key):
            name, method = key.split(".")
            assert_allclose(getattr(models[name], method)(arrays["test_table"]), arrays[key])
    (label_map,) = models["segmenter"].predict([arrays["scene"]])
    assert np.mean(label_map != arrays["label_map"]) < 1e-3


def test_upgraded_sklearn_estimators_can_be_saved_again(sklearn_models, tmp_path):
    models, arrays = sklearn_models
    names = ["forest", "boosting", "logistic"]
    save_model([models[name] for name in names], tmp_path / "model")
    for name, model in zip(names, load_model(tmp_path / "model", trusted=TRUSTED), strict=True):
        assert_allclose(model.predict_proba(arrays["test_table"]), arrays[f"{name}.predict_proba"])


@pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
def test_upgraded_sklearn_estimators_keep_their_parameters(sklearn_models):
    models, arrays = sklearn_models
    table, labels = arrays["table"], arrays["labels"]
    for name, model in models.items():
        if name != "segmenter":
            clone(model).fit(table, labels // 2 if name.startswith("binary") else labels)
    for name, targets, parameters in [
        ("logistic", labels, {"alpha": 0.1}),
        ("logistic_unpenalized", labels, {"alpha": 0}),
        ("binary_logistic_l1", labels // 2, {"l1_ratio": 1, "solver": "liblinear"}),
    ]:
        expected = LogisticRegression(random_state=0, **parameters).fit(table, targets)
        refitted = clone(models[name]).set_params(random_state=0).fit(table, targets)
        assert_allclose(refitted.coef_, expected.coef_, atol=0.01)
