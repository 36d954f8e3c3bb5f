import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from sklearn.base import is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from sktexture import make_defect_detector
from sktexture.defects import _training
from sktexture.exceptions import InputWarning
from sktexture.io import load_model, save_model
from sktexture.plot import plot_defects

pytestmark = pytest.mark.filterwarnings("ignore:.*too few for false_alarm_rate")


def make_cloth(seed, shape=(96, 96)):
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape) + rng.uniform(0, 20, (2, 1, 1))
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 1)
    return 110 + 20 * np.sin(0.9 * x + 0.5 * y) + 25 * noise + rng.normal(0, 2, shape)


def add_defect(image, kind, row=40, column=60):
    image = image.copy()
    if kind == "hole":
        image[row - 3 : row + 3, column - 3 : column + 3] *= 0.4
    elif kind == "scratch":
        image[row, column - 20 : column + 20] += 50
    else:
        box = np.s_[row - 9 : row + 9, column - 9 : column + 9]
        image[box] = image[box].T.copy() if kind == "transposed" else image[box].mean()
    return image


KINDS = ("hole", "scratch", "transposed", "smooth")
GOOD = [make_cloth(seed) for seed in range(100, 200)]
DEFECTIVE = [add_defect(make_cloth(200 + seed), kind) for seed, kind in enumerate(KINDS)]


@pytest.fixture(scope="module")
def detector():
    """Two of its 30 training images are defective."""
    images = [make_cloth(seed) for seed in range(30)]
    images[4], images[17] = add_defect(images[4], "hole"), add_defect(images[17], "hole", 70, 20)
    with pytest.warns(InputWarning, match=r"\[4, 17\] look defective"):
        return make_defect_detector(false_alarm_rate=0.1).fit(images)


def test_defects_are_detected_and_localized(detector):
    assert_array_equal(detector.predict(DEFECTIVE), -1)
    for first, *_ in detector.find_defects(DEFECTIVE):
        assert abs(first.row - 40) <= 8 and abs(first.column - 60) <= 20
        assert first.top <= 40 < first.bottom and first.left <= 60 < first.right
        assert 30 < first.area < 1200


def test_the_false_alarm_rate_is_near_the_target(detector):
    assert detector.suspects_.tolist() == [4, 17]
    assert 0 < np.mean(detector.predict(GOOD) == -1) <= 0.2


def test_scores_maps_and_predictions_are_consistent(detector):
    images = GOOD[:4] + DEFECTIVE
    scores, maps = detector.score_samples(images), detector.anomaly_maps(images)
    assert is_outlier_detector(detector)
    assert maps[0].shape == (96, 96) and maps[0].dtype == np.float32
    assert_array_equal(scores, [-anomaly_map.max() for anomaly_map in maps])
    assert_array_equal(detector.decision_function(images), scores + detector.threshold_)
    assert [bool(d) for d in detector.find_defects(images)] == list(detector.predict(images) == -1)
    assert detector.score_samples(images[5:6]) == scores[5]


@pytest.mark.parametrize("gain", [0.5, 1.8])
def test_scores_are_invariant_to_exposure(detector, gain):
    images = GOOD[:3] + DEFECTIVE
    rescaled = [gain * image for image in images]
    assert_allclose(detector.score_samples(rescaled), detector.score_samples(images), rtol=1e-3)


def test_another_material_or_a_blank_image_is_defective(detector, rng):
    assert_array_equal(
        detector.predict([rng.normal(110, 20, (96, 96)), np.full((96, 96), 110.0)]), -1
    )


def test_masked_pixels_get_nan_and_cause_no_false_alarm(detector):
    mask = np.hypot(*(np.indices((96, 96)) - 48)) > 40
    images = [
        np.ma.array(np.where(mask, 0, image), mask=mask) for image in [*GOOD[:10], DEFECTIVE[0]]
    ]
    assert_array_equal(np.isnan(detector.anomaly_maps(images[:1])[0]), mask)
    predictions = detector.predict(images)
    assert predictions[-1] == -1 and np.sum(predictions[:-1] == -1) <= 3
    with pytest.raises(ValueError, match="Image 1 has no data"):
        detector.predict([GOOD[0], np.full((96, 96), np.nan)])


def test_parallel_tiles_match_the_untiled_map(detector):
    image = add_defect(make_cloth(0, (150, 700)), "hole", 70, 255)
    (untiled,) = detector.anomaly_maps([image])
    tiled, out = pickle.loads(pickle.dumps(detector)), np.empty(image.shape)
    tiled.set_params(tile_size=256, n_jobs=2).anomaly_maps([image], out=[out])
    assert len(list(tiled.anomaly_tiles([image]))) == 3
    assert_allclose(out, untiled, atol=0.1)


def test_a_long_strip_is_normalized_from_sampled_regions(detector):
    defect, *_ = detector.find_defects([add_defect(make_cloth(1, (64, 4000)), "hole", 30, 3072)])[0]
    assert abs(defect.row - 30) <= 4 and abs(defect.column - 3072) <= 4


def test_scores_survive_saving_and_loading(detector, tmp_path):
    save_model(detector, tmp_path / "model")
    assert_array_equal(
        load_model(tmp_path / "model").score_samples(DEFECTIVE), detector.score_samples(DEFECTIVE)
    )


def test_the_plot_draws_the_bounding_box(detector):
    ax = plot_defects(detector, DEFECTIVE[0])
    assert ax.get_title().startswith("Defective")
    assert ax.patches[0].get_bbox().contains(60, 40)


def test_one_colour_image_suffices():
    def make_colour_cloth(seed):
        return make_cloth(seed)[..., None] * [1, 0.8, 0.5] + np.random.default_rng(seed).normal(
            0, 1, (96, 96, 3)
        )

    stained = make_colour_cloth(1)
    stained[30:50, 30:50] *= [1.2, 0.8, 1]
    images = [stained, *map(make_colour_cloth, range(2, 8))]
    with pytest.warns(UserWarning, match="1 good image.* too few .* requires 99"):
        detector = make_defect_detector().fit([make_colour_cloth(0)])
    assert detector.predict(images).tolist() == [-1] + [1] * 6


def test_n_jobs_does_not_change_the_fit(monkeypatch):
    # The number of tasks and steps does not affect how their generators are seeded.
    for name in (
        "_MIN_SYNTHETIC",
        "_MAX_SYNTHETIC",
        "_N_AUGMENTED",
        "_N_INITIAL_STEPS",
        "_N_FINAL_STEPS",
    ):
        monkeypatch.setattr(_training, name, 6)
    serial, parallel = (make_defect_detector().set_params(n_jobs=n).fit(GOOD[:4]) for n in (1, 2))
    assert_array_equal(parallel.held_out_scores_, serial.held_out_scores_)
    assert_array_equal(parallel.anomaly_maps(DEFECTIVE[:1]), serial.anomaly_maps(DEFECTIVE[:1]))


def test_invalid_input_is_rejected(detector):
    with pytest.raises(NotFittedError):
        make_defect_detector().predict(GOOD[:1])
    with pytest.raises(ValueError, match="false_alarm_rate=5"):
        make_defect_detector(false_alarm_rate=5).fit(GOOD[:1])
    with pytest.raises(ValueError, match="blank"):
        make_defect_detector().fit([np.ones((32, 32))])
    with pytest.raises(ValueError, match="too small"):
        detector.predict([GOOD[0] / 255])


def test_auc_on_real_fabric(shared_data):
    def read_images(directory):
        paths = sorted((shared_data / "inspections" / "fabric_b" / directory).iterdir())
        return [np.array(Image.open(path)) for path in paths]

    good, bad = read_images("test/good"), read_images("test/defect")
    scores = make_defect_detector().fit(read_images("train/good")).score_samples(good + bad)
    assert roc_auc_score([1] * len(good) + [0] * len(bad), scores) > 0.975
