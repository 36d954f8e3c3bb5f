"""Upgrades of scikit-learn estimators from the state of versions 1.6 to 1.9 to that of 1.10.

`upgrade_sklearn_node` edits the objects that could not be constructed otherwise.
`upgrade_sklearn_estimator` completes the attributes after construction.
"""

import json
from functools import cache
from inspect import signature
from typing import Any

import numpy as np
from sklearn import __version__, ensemble
from sklearn.base import BaseEstimator, clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    RidgeClassifierCV,
    SGDClassifier,
    SGDRegressor,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import LabelBinarizer, SplineTransformer
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from sklearn.tree import BaseDecisionTree, DecisionTreeRegressor

from .._model_archive import (
    ModelArchive,
    Node,
    get_attributes,
    get_package,
    get_type_name,
    make_node,
    make_scalar_node,
    make_tuple_node,
)

SKLEARN_SOURCE_VERSIONS = ("1.6.", "1.7.", "1.8.", "1.9.")
_INVALID_FORMER_DEFAULTS = {("alphas", None), ("eta0", 0), ("store_cv_results", None)}
_SGD_EQUIVALENTS = {
    "PassiveAggressiveClassifier": SGDClassifier,
    "PassiveAggressiveRegressor": SGDRegressor,
}


@cache
def _get_tree_node_dtype() -> np.dtype:
    return DecisionTreeRegressor(random_state=0).fit([[0]], [0]).tree_.__getstate__()["nodes"].dtype


def _upgrade_tree(archive: ModelArchive, node: Node) -> None:
    """Declare every feature and split as numeric. Version 1.10 added categorical ones."""
    arguments, state = node["__reduce__"]["args"]["content"], get_attributes(node)
    feature_count = json.loads(arguments[0]["content"])
    arguments.append(archive.add_array(np.full(feature_count, -1, np.intp)))
    old_nodes = archive.read_array(state["nodes"])
    nodes = np.zeros(len(old_nodes), _get_tree_node_dtype())
    for field in old_nodes.dtype.names or ():
        nodes[field] = old_nodes[field]
    nodes["split_kind"] = np.where(nodes["left_child"] < 0, -1, 0)  # Leaf or numeric.
    state["nodes"] = archive.add_array(nodes)


def _convert_passive_aggressive(node: Node) -> Node:
    """Return the equivalent SGD estimator. Version 1.10 removed the passive-aggressive classes."""
    state = get_attributes(node)
    loss = json.loads(state["loss"]["content"])
    state["loss"] = make_scalar_node(loss.removeprefix("squared_"))
    state["learning_rate"] = make_scalar_node("pa2" if loss.startswith("squared_") else "pa1")
    state["eta0"] = state.get("C", state["eta0"])
    target = _SGD_EQUIVALENTS[node["__class__"]]
    return node | {"__module__": target.__module__, "__class__": target.__name__}


def upgrade_sklearn_node(archive: ModelArchive, node: Node) -> Node | None:
    """Edit a schema node in place, or return its replacement."""
    # Before version 1.9, the compiled losses reported an incomplete module name.
    if node["__module__"] == "_loss":
        name = f"sklearn._loss._loss.{node['__class__']}"
        arguments = node.get("__reduce__", {"args": make_tuple_node()})
        return make_node(name, "LossNode", __reduce__=arguments, content=make_tuple_node())
    state = get_attributes(node)
    # SplineTransformer holds these, and SciPy has changed their state but not their constructor.
    if get_package(node) == "scipy" and node["__class__"] == "BSpline" and state:
        state = {name.lstrip("_"): value for name, value in state.items()}
        arguments = make_tuple_node(*(state[name] for name in ("t", "c", "k", "extrapolate")))
        return make_node(get_type_name(node), "ConstructorFromReduceNode", content=arguments)
    if get_package(node) != "sklearn":
        return None
    # The upgrade makes InconsistentVersionWarning moot, but only for the version that it targets.
    if "_sklearn_version" in state and __version__.startswith("1.10."):
        state["_sklearn_version"] = make_scalar_node(__version__)
    if node["__loader__"] == "TreeNode":
        _upgrade_tree(archive, node)
    elif node["__class__"] in _SGD_EQUIVALENTS and state:
        return _convert_passive_aggressive(node)
    elif get_type_name(node) == "sklearn.compose._column_transformer._RemainderColsList":
        return state["data"]
    return None


def _convert_to_one_vs_rest(model: LogisticRegression) -> None:
    """Turn a one-vs-rest `model` into a OneVsRestClassifier, in place."""
    wrapper = OneVsRestClassifier(clone(model))
    wrapper.classes_, wrapper.n_features_in_ = model.classes_, model.n_features_in_
    wrapper.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(model.classes_)
    wrapper.estimators_ = [clone(model) for _ in model.classes_]
    intercepts = np.broadcast_to(model.intercept_, len(model.classes_))
    for index, binary in enumerate(wrapper.estimators_):
        binary.coef_, binary.intercept_ = model.coef_[[index]], intercepts[[index]]
        binary.classes_, binary.n_features_in_ = np.arange(2), model.n_features_in_
    model.__class__, model.__dict__ = OneVsRestClassifier, vars(wrapper)


def _upgrade_logistic_regression(model: LogisticRegression) -> None:
    """Replace the parameters `penalty` and `multi_class`, which no longer exist."""
    state, is_cv = vars(model), isinstance(model, LogisticRegressionCV)
    penalty, multi_class = state.pop("penalty", "deprecated"), state.pop("multi_class", None)
    if penalty is None:
        model.C = np.inf
    ratio_name = "l1_ratios" if is_cv else "l1_ratio"
    if penalty in ("l1", "l2") or state[ratio_name] is None:
        ratio = float(penalty == "l1")
        state[ratio_name] = (ratio,) if is_cv else ratio
    # A deprecated parameter that still has its former default must not cause a warning in fit.
    for name, default in {"C": 1, "Cs": 10, "dual": False, "intercept_scaling": 1}.items():
        if np.isscalar(state.get(name)) and state[name] == default:
            state[name] = "deprecated"
    if not hasattr(model, "coef_"):
        return
    model.solver_ = model.solver
    if "C_" in state:
        state |= {"_C_": state["C_"], "alpha_": 1 / state.pop("C_")}
        state |= {"_Cs_": state["Cs_"], "alphas_": 1 / state.pop("Cs_")}
    if len(model.classes_) == 2:
        if multi_class == "multinomial":  # softmax([-d, d]) equals expit(2 * d).
            model.coef_, model.intercept_ = 2 * model.coef_, 2 * model.intercept_
    elif multi_class == "ovr" or model.solver == "liblinear":
        _convert_to_one_vs_rest(model)


def _get_new_attributes(model: BaseEstimator) -> dict[str, Any]:
    """Return the attributes that version 1.10 reads from `model` and earlier ones may lack."""
    state = vars(model)
    match model:
        case BaseDecisionTree() if "tree_" in state:
            return {"is_categorical_": None}
        case ensemble.BaseEnsemble() if "estimators_" in state:
            return {"_sample_weight": None}
        case SVC() | NuSVC() | SVR() | NuSVR() | OneClassSVM() if "support_" in state:
            return {"_effective_probability": state["probability"] is True}
        case RidgeClassifier() | RidgeClassifierCV() if "_label_binarizer" in state:
            return {"classes_": state["_label_binarizer"].classes_}
        case SimpleImputer() if "_fit_dtype" in state:
            return {"_fill_dtype": state["_fit_dtype"]}
        case SplineTransformer() if "bsplines_" in state:
            return {"_unique_knot_mask": np.zeros(model.n_features_in_, bool)}
    return {}


def upgrade_sklearn_estimator(model: Any) -> None:
    """Add the parameters and attributes that `model` lacks, if it is scikit-learn's."""
    if not (isinstance(model, BaseEstimator) and type(model).__module__.startswith("sklearn.")):
        return
    state = vars(model)
    state |= _get_new_attributes(model) | state
    for name, parameter in signature(type(model)).parameters.items():
        # "warn" stood for a default that was about to change.
        value = state.get(name, "warn")
        is_scalar = value is None or np.isscalar(value)
        if is_scalar and (value == "warn" or (name, value) in _INVALID_FORMER_DEFAULTS):
            state[name] = parameter.default
    if isinstance(model, LogisticRegression):
        _upgrade_logistic_regression(model)
