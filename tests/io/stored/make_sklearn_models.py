"""Write ``sklearn_<version>.skops`` and its expected predictions into the working directory.

Run this with a released sktexture and an earlier scikit-learn. Existing files are never replaced.
"""

from pathlib import Path

import numpy as np
import sklearn
from sklearn import calibration, compose, ensemble, impute, linear_model, preprocessing, svm, tree
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import sktexture
from sktexture.datasets import make_mosaic, make_textures
from sktexture.io import save_model


def make_table_estimators():
    """Return unfitted estimators by name. A name that starts with ``binary`` gets two classes."""
    logistic, scaler = linear_model.LogisticRegression, preprocessing.StandardScaler()
    estimators = {
        "logistic": logistic(C=10),
        "binary_logistic_l1": logistic(penalty="l1", solver="liblinear"),
        "logistic_unpenalized": logistic(penalty=None),
        "logistic_cv": linear_model.LogisticRegressionCV(Cs=2, cv=2),
        "passive_aggressive": linear_model.PassiveAggressiveClassifier(C=0.5),
        "ridge": linear_model.RidgeClassifier(),
        "svc": svm.SVC(probability=True),
        "svr": svm.SVR(),
        "calibrated": calibration.CalibratedClassifierCV(svm.SVC(), cv=2),
        "qda": QuadraticDiscriminantAnalysis(),
        "mlp": MLPClassifier(4, max_iter=5),
        "tree": tree.DecisionTreeClassifier(max_depth=3),
        "forest": ensemble.RandomForestClassifier(2, max_depth=3),
        "extra_trees": ensemble.ExtraTreesRegressor(2, max_depth=3),
        "isolation_forest": ensemble.IsolationForest(n_estimators=2, max_samples=16),
        "bagging": ensemble.BaggingClassifier(n_estimators=2),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=2),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=1, max_depth=2),
        "binary_boosting": ensemble.GradientBoostingClassifier(n_estimators=2, max_depth=2),
        "histogram_boosting": ensemble.HistGradientBoostingClassifier(max_iter=1),
        "search": GridSearchCV(logistic(), {"C": [1, 5]}, cv=2),
        "preprocessing": make_pipeline(
            impute.SimpleImputer(),
            compose.make_column_transformer((scaler, [0]), remainder="passthrough"),
            preprocessing.MaxAbsScaler(),
            preprocessing.SplineTransformer(n_knots=3),
            linear_model.LinearRegression(),
        ),
    }
    if "multi_class" in logistic().get_params():
        estimators["logistic_liblinear"] = logistic(solver="liblinear")
        estimators["binary_multinomial"] = logistic(multi_class="multinomial")
    return estimators


def main():
    np.random.seed(0)  # noqa: NPY002  Seeds every estimator.
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    table = rng.normal(size=(90, 3)) + labels[:, None]
    arrays = {"table": table, "labels": labels, "test_table": rng.normal(1, 1.5, (20, 3))}
    models = make_table_estimators()
    for name, model in models.items():
        model.fit(table, labels // 2 if name.startswith("binary") else labels)
        methods = ("predict_proba", "decision_function", "predict")
        method = next(method for method in methods if hasattr(model, method))
        arrays[f"{name}.{method}"] = getattr(model, method)(arrays["test_table"])

    textures, _ = make_textures(n_classes=2, n_per_class=1, size=48, random_state=0)
    arrays["scene"], truth = make_mosaic(textures, random_state=0)
    models["segmenter"] = sktexture.TextureSegmenter(
        make_pipeline(
            sktexture.OGDFBank(scales=(1,), n_orientations=4),
            sktexture.SlidingWindowFeatures(sktexture.DistributionFeatures("rayleigh"), window=9),
            ensemble.RandomForestClassifier(3, max_depth=3),
        )
    ).fit([arrays["scene"]], [truth])
    (arrays["label_map"],) = models["segmenter"].predict([arrays["scene"]])

    path = Path(f"sklearn_{sklearn.__version__}.skops")
    with path.with_suffix(".npz").open("xb") as file:
        np.savez_compressed(file, **arrays)
    save_model(models, path)


if __name__ == "__main__":
    main()
