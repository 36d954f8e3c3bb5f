import json
import os
import shutil
import sys
from pathlib import Path
from types import ModuleType
from zipfile import ZipFile

import numpy as np
import pytest
import sklearn
from joblib import Memory
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import sktexture as sk
from sktexture.datasets import make_textures
from sktexture.io import load_model, save_model
from sktexture.stats import swdm_divergence


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            sk.WaveletBank(), make_union(sk.FractalFeatures(), sk.DistributionFeatures()), SVC()
        ),
        make_pipeline(sk.AlphaStableFeatures(), CalibratedClassifierCV(SVC(), cv=2)),
        make_pipeline(
            sk.SWDMFeatures(location=False),
            KNeighborsClassifier(metric=swdm_divergence, algorithm="brute"),
        ),
        make_pipeline(sk.DistributionFeatures(), MLPClassifier(2, tol=10, random_state=0)),
        GridSearchCV(
            sk.make_swdm_classifier(), {"bank__scales": [(1,), (2,)]}, cv=2, scoring="f1_macro"
        ),
    ],
)
def test_classifiers_predict_as_before(tmp_path, model):
    images, labels = make_textures(n_classes=3, n_per_class=4, size=32, random_state=0)
    save_model(model.fit(images, labels), tmp_path / "model")
    assert_array_equal(
        load_model(tmp_path / "model").predict(images[:, ::-1]), model.predict(images[:, ::-1])
    )


def test_a_searched_segmenter_keeps_its_colours_and_drops_its_cache(tmp_path, segmenter, mosaic):
    pipeline = segmenter.estimator.set_params(local__memory=Memory(tmp_path / "cache"))
    search = GridSearchCV(
        pipeline, {"local__window": [13]}, cv=sk.SpatialBlockKFold(2, block_size=32, gap=2)
    )
    painted = 255 * np.eye(3, dtype=np.uint8)[mosaic[1]]
    model = sk.TextureSegmenter(search, unlabeled=(0, 0, 0)).fit([mosaic[0]], [painted])
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.predict([mosaic[0]]), model.predict([mosaic[0]]))
    assert loaded.estimator_.best_estimator_["local"].memory is None
    assert model.estimator_.best_estimator_["local"].memory is not None


def test_an_unknown_function_must_be_trusted(tmp_path):
    save_model(FunctionTransformer(os.path.basename), tmp_path / "model")
    with pytest.raises(TypeError, match="basename"):
        load_model(tmp_path / "model")
    assert load_model(tmp_path / "model", trusted=[os.path.basename]).func is os.path.basename


def test_damaged_and_future_files_are_named(tmp_path):
    path = tmp_path / "model"
    save_model(sk.OGDFBank(), path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match="model' is damaged"):
        load_model(path)
    with ZipFile(path, "w") as archive:
        archive.writestr("sktexture.json", json.dumps({"format": 99, "sktexture": "9.0"}))
    with pytest.raises(ValueError, match="Upgrade"):
        load_model(path)


def test_a_function_that_the_file_names_is_not_called(tmp_path, monkeypatch):
    save_model(sk.SplineRegressionClassifier(random_state=np.random.default_rng(0)), tmp_path / "a")
    with ZipFile(tmp_path / "a") as original, ZipFile(tmp_path / "b", "w") as crafted:
        for name in original.namelist():
            crafted.writestr(name, original.read(name).replace(b"PCG64", b"probe"))
    calls = []
    monkeypatch.setattr(np.random, "probe", lambda *a: calls.append(a), raising=False)
    with pytest.raises((TypeError, ValueError)):
        load_model(tmp_path / "b")
    assert not calls


def read_schema(path):
    with ZipFile(path) as archive:
        return archive.read("schema.json").decode()


def test_files_contain_no_private_module_name(tmp_path, segmenter, mosaic):
    save_model(segmenter.fit(*zip(mosaic)), tmp_path / "model")
    assert '"__module__": "sktexture"' in read_schema(tmp_path / "model")
    assert '"sktexture.' not in read_schema(tmp_path / "model")


@pytest.mark.parametrize(
    "splitter", ["ShuffleSplit", "RepeatedStratifiedKFold", "StratifiedGroupKFold", "LeaveOneOut"]
)
def test_searches_are_trusted_and_contain_no_source_code(tmp_path, segmenter, splitter):
    distributions = {"grow": stats.loguniform(1, b=9), "max_samples": stats.randint(50, 99)}
    scorer = sk.make_pixel_scorer(cohen_kappa_score, weights="linear")
    cv = getattr(model_selection, splitter)()
    save_model(
        model_selection.RandomizedSearchCV(segmenter, distributions, scoring=scorer, cv=cv),
        tmp_path / "m",
    )
    loaded = load_model(tmp_path / "m")
    assert type(loaded.cv) is type(cv)
    for name, distribution in distributions.items():
        assert_array_equal(loaded.param_distributions[name].rvs(5, 0), distribution.rvs(5, 0))
    assert "_parse_arg_template" not in read_schema(tmp_path / "m")


@pytest.mark.parametrize("memory_type", [str, Path, Memory])
def test_cache_directories_are_removed_from_a_grid(tmp_path, memory_type):
    memory = memory_type(tmp_path / "private")
    grid = [
        {"f": [sk.SWDMFeatures(memory=memory)]},
        {"f__memory": [memory], "memory": [str(tmp_path / "private")]},
    ]
    search = GridSearchCV(Pipeline([("f", sk.SWDMFeatures()), ("clf", SVC())]), grid, cv=2)
    images, labels = make_textures(n_classes=2, n_per_class=2, size=16, random_state=0)
    save_model(search.fit(images, labels), tmp_path / "model")
    shutil.rmtree(tmp_path / "private")
    load_model(tmp_path / "model").fit(images, labels)
    assert not (tmp_path / "private").exists()
    assert "private" not in read_schema(tmp_path / "model")


def test_an_existing_file_is_replaced_only_with_overwrite(tmp_path):
    (path := tmp_path / "model").write_text("original")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        save_model(SVC(), path)
    assert path.read_text() == "original"
    save_model(SVC(), path, overwrite=True)
    assert isinstance(load_model(path), SVC)


def test_another_library_version_is_reported_with_both_versions(tmp_path, monkeypatch):
    library = ModuleType("acme")
    library.__version__, library.Step = "1.0", type("Step", (), {"__module__": "acme"})
    monkeypatch.setitem(sys.modules, "acme", library)
    step = library.Step()
    step.size = 3
    save_model(make_pipeline(step, SVC()), path := tmp_path / "model")
    assert load_model(path, trusted=["acme.Step"])[0].size == 3

    library.__version__ = "2.0"
    with pytest.warns(UserWarning, match=r"acme 1\.0, but acme 2\.0 is installed"):
        load_model(path, trusted=["acme.Step"])
    library.Step.__setstate__ = lambda self, state: state["width"]
    with pytest.raises(ValueError, match=r"acme\.Step.*acme 1\.0, but acme 2\.0 is installed"):
        load_model(path, trusted=["acme.Step"])
    monkeypatch.delitem(sys.modules, "acme")
    with pytest.raises(ValueError, match=r"acme 1\.0, and acme cannot be imported"):
        load_model(path, trusted=["acme.Step"])


def test_a_removed_sklearn_class_is_reported_with_both_versions(tmp_path):
    save_model(SVC(), tmp_path / "a")
    with ZipFile(tmp_path / "a") as original, ZipFile(tmp_path / "b", "w") as edited:
        for name in original.namelist():
            content = original.read(name).replace(sklearn.__version__.encode(), b"1.5.0")
            edited.writestr(name, content.replace(b'"SVC"', b'"RemovedSVC"'))
    versions = f"scikit-learn 1.5.0, but scikit-learn {sklearn.__version__}"
    with pytest.raises(ValueError, match=f"RemovedSVC.*{versions}"):
        load_model(tmp_path / "b")
