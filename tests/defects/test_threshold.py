import numpy as np
import pytest

from sktexture.defects import Defect, find_anomalous_regions
from sktexture.defects._threshold import choose_threshold, count_required_images, find_outliers


@pytest.mark.parametrize(("n_images", "rate"), [(9, 0.1), (50, 0.1), (99, 0.01), (400, 0.02)])
def test_the_empirical_quantile_gives_the_false_alarm_rate(rng, n_images, rate):
    # For uniform scores, the false-alarm rate is 1 - threshold.
    rates = [1 - choose_threshold(rng.random(n_images), rate) for _ in range(1500)]
    assert np.mean(rates) == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("n_images", [1, 5, 40])
def test_extrapolation_approximates_the_rate_for_gumbel_scores(rng, n_images):
    thresholds = np.array([choose_threshold(rng.gumbel(3, 2, n_images), 0.01) for _ in range(1000)])
    assert 0.003 < np.mean(1 - np.exp(-np.exp(-(thresholds - 3) / 2))) < 0.02


def test_count_required_images():
    assert [count_required_images(rate) for rate in (0.5, 0.1, 0.03, 0.01)] == [1, 9, 33, 99]


def test_only_extreme_scores_are_outliers(rng):
    scores = rng.gumbel(3, 1.3, 200)
    scores[[7, 90]] = 25
    assert np.flatnonzero(find_outliers(scores)).tolist() == [7, 90]


def test_regions_have_the_expected_position_area_and_score():
    anomaly_map = np.zeros((10, 12), np.float32)
    anomaly_map[1:3, 2:5], anomaly_map[2, 4], anomaly_map[[6, 7], [8, 9]], anomaly_map[0, 0] = (
        3,
        4,
        (6, 9),
        np.nan,
    )
    anomaly_map[8, 9] = 2.5  # Below 60% of the neighbouring peak.
    assert find_anomalous_regions(anomaly_map, 2) == [
        Defect(7, 9, 6, 8, 8, 10, 2, 9),
        Defect(2, 4, 1, 2, 3, 5, 6, 4),
    ]
    assert find_anomalous_regions(anomaly_map, 9) == []
