import errno

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from sktexture import (
    Band,
    BaseBank,
    DistributionFeatures,
    MomentFeatures,
    OGDFBank,
    SlidingWindowFeatures,
    SWDMFeatures,
    labeled_pixels,
)
from sktexture.datasets import make_textures


@pytest.fixture
def counting_bank(tmp_path):
    """A bank that logs each call to a file, so that calls in other processes count."""
    log = str(tmp_path / "calls")

    class CountingBank(OGDFBank):
        def filter(self, image):
            with open(log, "a") as file:
                file.write(".")
            return super().filter(image)

    return CountingBank(scales=(1,), filters="edge1"), lambda: len((tmp_path / "calls").read_text())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_search_filters_each_image_once_for_each_setting(tmp_path, counting_bank, n_jobs):
    bank, count_calls = counting_bank
    images, labels = make_textures(n_classes=2, n_per_class=9, size=32, random_state=0)
    steps = [
        ("bank", bank),
        ("features", SWDMFeatures(memory=str(tmp_path))),
        ("clf", KNeighborsClassifier()),
    ]
    grid = {"bank__n_orientations": [2, 3], "clf__n_neighbors": [1, 3]}
    GridSearchCV(Pipeline(steps), grid, cv=3, n_jobs=n_jobs, error_score="raise").fit(
        images, labels
    )
    assert count_calls() == 2 * len(images)


def test_any_pixels_of_a_scene_share_its_entry(rng, tmp_path, counting_bank):
    bank, count_calls = counting_bank
    pixels, _ = labeled_pixels([rng.normal(size=(40, 40))], [np.zeros((40, 40), int)])
    local = SlidingWindowFeatures(DistributionFeatures(), memory=str(tmp_path))
    all_rows = local.fit_transform(bank.fit_transform(pixels))
    assert_array_equal(local.transform(bank.transform(pixels[100:200])), all_rows[100:200])
    assert count_calls() == 1


def test_other_pixels_masks_and_parameters_miss_the_cache(rng, tmp_path):
    image = rng.laplace(size=(32, 32))
    changed = image.copy()
    changed[3, 3] = 9
    for X in ([image], [changed], [np.ma.masked_greater(image, 1)], [image.reshape(16, 64)]):
        for bank in (OGDFBank(scales=(1,)), OGDFBank(scales=(1,), elongation=2)):
            for name in ("gaussian", "weibull"):
                cached, fresh = (
                    DistributionFeatures(name, memory=memory).fit_transform(bank.fit_transform(X))
                    for memory in (tmp_path, None)
                )
                assert_array_equal(cached, fresh)


def test_the_training_range_is_part_of_the_key(rng, tmp_path):
    image = 50 * rng.normal(size=(1, 32, 32))

    def features(gain, memory):
        pipeline = Pipeline([("bank", OGDFBank()), ("features", MomentFeatures(memory=memory))])
        return pipeline.fit(gain * image).transform(image)

    assert not np.array_equal(features(1, tmp_path), features(16, tmp_path))
    assert_array_equal(features(16, tmp_path), features(16, None))


def test_changed_code_misses_the_cache(tmp_path):
    source = (
        "from sktexture import BandFeatures\n"
        "def gain(): return {}\n"
        "class Mine(BandFeatures):\n"
        "    def parameter_names(self, band): return ['x']\n"
        "    def measure(self, values, windows, band): return [windows.mean(values) * gain()]\n"
    )
    for gain in (2, 3):
        namespace = {"__name__": "notebook"}
        exec(source.format(gain), namespace)
        assert namespace["Mine"](memory=tmp_path).fit_transform([np.ones((8, 8))]) == gain


def test_partial_entries_are_recomputed(rng, tmp_path):
    images, features = rng.normal(size=(3, 16, 16)), SWDMFeatures(memory=tmp_path)
    expected = features.fit_transform(images)
    first, second, third = tmp_path.rglob("*.npy")
    first.write_bytes(first.read_bytes()[:-4])
    second.write_bytes(b"")
    third.rename(third.with_suffix(".part"))
    assert_array_equal(features.transform(images), expected)


@pytest.mark.parametrize("start", [20, -12], ids=["header", "values"])
def test_a_corrupt_entry_is_a_miss(rng, tmp_path, start):
    images, features = rng.normal(size=(1, 16, 16)), SWDMFeatures(memory=tmp_path)
    expected = features.fit_transform(images)
    (file,) = tmp_path.rglob("*.npy")
    content = bytearray(file.read_bytes())
    content[start : start + 8] = b"(" * 8
    file.write_bytes(content)
    assert_array_equal(features.transform(images), expected)


class CentringBank(BaseBank):
    def __init__(self, *, callback=abs):
        self.callback = callback

    def learn(self, images, y):
        self.mean_ = np.mean([image.data for image in images])

    def describe_bands(self):
        return [Band("centred")]

    def support_radius(self):
        return 0

    def filter(self, image):
        yield self.callback(image - self.mean_)


def test_fitted_state_and_functions_are_part_of_the_key(tmp_path):
    def mean(level, **settings):
        bank = CentringBank(**settings).fit([np.full((8, 8), level)])
        step = DistributionFeatures(memory=tmp_path)
        return step.fit_transform(bank.transform([np.full((8, 8), 9.0)]))[0, 0]

    assert [mean(5.0), mean(6.0)] == [4, 3]
    assert [mean(6.0, callback=lambda x, k=k: k * x) for k in (2, 3)] == [6, 9]


def test_a_file_system_without_locks(rng, tmp_path, monkeypatch):
    def raise_no_locks(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", raise_no_locks)
    images = rng.normal(size=(2, 16, 16))
    assert_array_equal(
        SWDMFeatures(memory=tmp_path).fit_transform(images), SWDMFeatures().fit_transform(images)
    )
    assert len(list(tmp_path.rglob("*.npy"))) == 2
