import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import metrics
from sklearn.utils import gen_batches

from sktexture.inspection import area_fractions, segmentation_report
from sktexture.maps import _label_maps

COLORS = np.array([[10, 0, 0, 255], [20, 200, 0, 255], [30, 0, 90, 255], [0, 0, 0, 0]], np.uint8)
# Pairs of an encoder of a map with values -1 to 2, and the matching `unlabeled`.
ENCODINGS = {
    "signed": (lambda m: m, -1),
    "big endian": (lambda m: m.astype(">i2"), -1),
    "unlabeled 255": (lambda m: m.astype(np.uint8), 255),
    "unlabeled 0": (lambda m: (m + 1).astype(np.uint16)[..., None], 0),
    "nan": (lambda m: np.where(m < 0, np.nan, m).astype(np.float32), -1),
    "masked": (lambda m: np.ma.array(abs(m), mask=m < 0), None),
    "names": (lambda m: np.array(["a", "b", "c", ""])[m], -1),
    "objects": (lambda m: np.array(["a", "b", "c", None])[m], -1),
    "rgba": (lambda m: COLORS[m], -1),
    "rgb": (lambda m: COLORS[m, :3], (0, 0, 0)),
    "palette": (lambda m: Image.fromarray(m.astype(np.uint8)).convert("P"), 255),
    "store": (zarr.array, -1),
}


def make_random_maps(rng):
    sizes = [(9, 7), (4, 12), (11, 5)]
    return [rng.integers(-1, 3, size).repeat(3, axis=1) for size in sizes]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_tables_agree_with_scikit_learn_in_every_encoding(rng, encoding, monkeypatch):
    monkeypatch.setattr(_label_maps, "iter_strips", lambda shape: gen_batches(shape[0], 2))
    (encode, unlabeled), truths, maps = (
        ENCODINGS[encoding],
        make_random_maps(rng),
        make_random_maps(rng),
    )
    report = segmentation_report(map(encode, truths), map(encode, maps), unlabeled=unlabeled)
    true, predicted = (np.concatenate([m.ravel() for m in batch]) for batch in (truths, maps))
    true, predicted = np.array([true, predicted])[:, (true >= 0) & (predicted >= 0)]
    precision, recall, _, support = metrics.precision_recall_fscore_support(
        true, predicted, average=None
    )
    assert_allclose(report["iou"], metrics.jaccard_score(true, predicted, average=None))
    assert_allclose(report[["precision", "recall", "pixels"]].T, [precision, recall, support])
    assert_allclose(report["true_share"], np.bincount(true) / len(true))
    assert_allclose(report["predicted_share"], np.bincount(predicted) / len(true))
    assert_array_equal(report.filter(regex="^as_"), metrics.confusion_matrix(true, predicted))
    assert report.attrs == {
        "accuracy": pytest.approx(metrics.accuracy_score(true, predicted)),
        "mean_iou": pytest.approx(metrics.jaccard_score(true, predicted, average="macro")),
    }
    expected = [np.bincount(m[m >= 0], minlength=3) / (m >= 0).sum() for m in maps]
    assert_allclose(area_fractions(map(encode, maps), unlabeled=unlabeled), expected)


def test_absent_classes_have_rows():
    names = {-1: "nothing", 1: "missed", 2: "invented", 3: "absent"}
    report = segmentation_report(np.array([[0, 0, 1]]), np.array([[0, 2, 0]]), class_names=names)
    assert report.index.tolist() == [0, "missed", "invented", "absent"]
    expected = [[1 / 3, 0.5, 0.5], [0, np.nan, 0], [0, 0, np.nan], [np.nan] * 3]
    assert_allclose(report[["iou", "precision", "recall"]], expected)
    assert report.loc[0, "as_invented"] == 1


def test_true_and_predicted_dtypes_may_differ():
    truth = np.array([[True, False, True, True]])
    report = segmentation_report([truth], [np.array([[1.0, 0, 0, -1]])], unlabeled=None)
    assert_array_equal(report.filter(regex="^as_"), [[1, 0], [1, 1]])


def test_fractions_name_their_rows_and_columns():
    maps = COLORS[np.array([[[0, 0, 0, 1, 3]], [[3] * 5]])]
    table = area_fractions(maps, class_names={"#0a0000": "=ore"}, image_names=iter("ab"))
    assert table.loc["a"].to_dict() == {"=ore": 0.75, "#14c800": 0.25}
    assert table.loc["b"].isna().all()
    assert area_fractions(maps[0]).shape == (1, 2)
    with pytest.raises(ValueError, match=r"2 map\(s\) and 1 image_names"):
        area_fractions(maps, image_names="ab")


@pytest.mark.parametrize(("background", "width"), [(0, 5), (255, 1)])
def test_a_background_is_not_scored_as_a_missed_class(background, width):
    truth, predicted = np.array([[1, 2] + [background] * width]), np.array([[1, 2] + [1] * width])
    with pytest.raises(ValueError, match=f"Pass unlabeled={background} if"):
        segmentation_report([truth], [predicted])
    assert segmentation_report([truth], [predicted], unlabeled=background).attrs["accuracy"] == 1
    assert len(segmentation_report([truth], [predicted], unlabeled=None)) == 3


EYE = np.eye(20, dtype=int)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        ([EYE], [EYE, EYE], {}, "y_true has 1 map"),
        ([EYE, EYE], [EYE, EYE[1:]], {}, r"y_true\[1\].*shape \(20, 20\)"),
        ([EYE], [EYE / 2], {}, "not probabilities"),
        ([EYE], [np.arange(400).reshape(20, 20)], {}, "at most 255 classes"),
        ([EYE], [COLORS[EYE]], {}, "one format"),
        ([np.where(EYE, "\u00e9", "a")], [np.where(EYE, "e\u0301", "a")], {}, "two Unicode forms"),
        ([EYE * 0 - 1], [EYE], {}, "No pixel"),
        (["a.png"], [EYE], {}, "read_labels"),
        ("a.png", [EYE], {}, "read_labels"),
        ([EYE], [EYE], {"class_names": {0: "a", 1: "a"}}, "unique name"),
        ([EYE], [EYE], {"class_names": ["a", "b"]}, "map labels to names"),
    ],
)
def test_invalid_input_raises(y_true, y_pred, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        segmentation_report(y_true, y_pred, **options)


def test_colors_may_be_given_as_hexadecimal_codes_in_any_case():
    labels = np.array([[[255, 0, 0]] * 3 + [[0, 0, 255], [0, 171, 0]]], np.uint8)
    table = area_fractions([labels], unlabeled="#00AB00", class_names={"#FF0000": "rust"})
    assert table.loc[0].to_dict() == {"#0000ff": 0.25, "rust": 0.75}


def test_variable_width_strings_are_class_names():
    labels = np.array([["a", "bc", "bc", "bc", ""]], np.dtypes.StringDType())
    assert area_fractions([labels]).loc[0].to_dict() == {"a": 0.25, "bc": 0.75}
