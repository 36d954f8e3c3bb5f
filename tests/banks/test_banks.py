import pickle

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktexture import ContourletBank, OGDFBank, WaveletBank
from sktexture.filters import contourlet

ALL_FILTERS = ("edge1", "ridge2", "edge3", "ridge4", "edge5", "long_edge", "long_ridge", "lowpass")
BANKS = [
    OGDFBank(scales=(1, 2.5), n_orientations=3, filters=ALL_FILTERS),
    OGDFBank(scales=(1, 4), n_orientations=2, filters=ALL_FILTERS, subsampled=True),
    ContourletBank(levels=(0, 1, 3)),
    ContourletBank(levels=(0, 1, 3), subsampled=True),
    WaveletBank(n_levels=2),
    WaveletBank(n_levels=3, subsampled=True),
]
every_bank = pytest.mark.parametrize("bank", BANKS, ids=repr)


def compute_bands(bank, image):
    arrays = bank.fit_transform([image])[0].values()
    return list(zip(bank.bands_, arrays, strict=True))


def make_grating(angle, frequency, side=128):
    rows, columns = np.indices((side, side))
    return np.cos(
        frequency * (columns * np.cos(np.radians(angle)) + rows * np.sin(np.radians(angle)))
    )


@pytest.mark.parametrize(
    ("bank", "frequency"),
    [
        *((OGDFBank(scales=(2,), n_orientations=6, filters=f), 0.6) for f in ALL_FILTERS[:-1]),
        *(
            (ContourletBank(levels=(n,), subsampled=s), 2.4)
            for n in (1, 2, 5)
            for s in (True, False)
        ),
        (WaveletBank(n_levels=1), 2.4),
    ],
    ids=repr,
)
def test_a_band_responds_most_to_the_grating_of_its_angle(bank, frequency):
    angles = [band.angle for band in bank.describe_bands() if band.angle is not None]
    energies = [
        [
            np.mean(x[len(x) // 4 : -len(x) // 4, x.shape[1] // 4 : -x.shape[1] // 4] ** 2)
            for band, x in compute_bands(bank, make_grating(angle, frequency, 256))
            if band.angle is not None
        ]
        for angle in angles
    ]
    assert np.argmax(energies, axis=0).tolist() == list(range(len(angles)))


@every_bank
def test_a_constant_image_gives_zero_and_its_brightness(bank):
    for band, values in compute_bands(bank, np.full((29, 41), 1e4 + 0.1)):
        assert_allclose(values, 1e4 + 0.1 if band.lowpass else 0, atol=1e-9)


@pytest.mark.parametrize("subsampled", [False, True])
def test_a_uint8_ramp_has_its_slope(subsampled):
    ramp = np.tile(np.arange(250, 0, -5, dtype=np.uint8), (50, 1))
    bank = OGDFBank(scales=(2,), n_orientations=1, filters="edge1", subsampled=subsampled)
    ((_, slope),) = compute_bands(bank, ramp)
    assert_allclose(slope[len(slope) // 2, len(slope) // 2], -5, rtol=1e-5)


def test_the_pyramid_gives_the_full_responses_at_its_pixels(rng):
    image, options = (
        rng.normal(size=(200, 200)),
        {"scales": (2, 3, 4), "filters": ("steerable", "anisotropic", "lowpass")},
    )
    full = compute_bands(OGDFBank(**options), image)
    for (band, coarse), (_, fine) in zip(
        compute_bands(OGDFBank(subsampled=True, **options), image), full, strict=True
    ):
        inside = (slice(48 // band.step[0], -48 // band.step[0]),) * 2
        assert np.corrcoef(coarse[inside].ravel(), fine[band.lattice][inside].ravel())[0, 1] > 0.97
        assert_allclose(coarse[inside].std(), fine[band.lattice][inside].std(), rtol=0.1)


@pytest.mark.parametrize("bank", [*BANKS, ContourletBank(subsampled=True)], ids=repr)
def test_bands_are_centred_on_their_lattice(rng, bank):
    rows, columns = np.indices((150, 700))
    spot = np.exp(-((rows - 70) ** 2 + (columns - 405) ** 2) / 200)
    bursts = [compute_bands(bank, spot * rng.choice([-1, 1], spot.shape)) for _ in range(20)]
    energies = [sum(burst[k][1] ** 2 for burst in bursts) for k in range(len(bank.bands_))]
    for band, energy in zip(bank.bands_, energies, strict=True):
        centre = [np.average(axis[band.lattice], weights=energy) for axis in (rows, columns)]
        assert_allclose(
            centre, [70, 405], atol=2.5 if band.step != (1, 1) else 1.5, err_msg=band.name
        )


@pytest.mark.parametrize("shape", [(96, 200), (640, 70)])
def test_a_non_square_image_has_no_seam(shape):
    rows, columns = np.indices(shape)
    image = np.cos(2.5 * columns + 0.3 * rows)
    bands = compute_bands(ContourletBank(levels=(3,), subsampled=True), image)
    leak = max(
        abs(x[24 // b.step[0] : -24 // b.step[0], 24 // b.step[1] : -24 // b.step[1]]).max()
        for b, x in bands
        if (b.angle or 0) > 50 and b.angle < 130
    )
    assert leak < 0.03 * max(abs(x).max() for _, x in bands)


def test_the_contourlet_bank_is_the_transform_away_from_borders(rng):
    image = rng.normal(size=(128, 128))
    (expected,) = contourlet(image, (3,), subsampled=False).details
    for (_, actual), band in zip(
        compute_bands(ContourletBank(levels=(3,)), image)[1:], expected, strict=True
    ):
        assert_allclose(actual[40:-40, 40:-40], band[40:-40, 40:-40], atol=1e-3)


def test_haar_bands_equal_pywavelets(rng):
    image = rng.normal(size=(30, 44))
    actual = compute_bands(WaveletBank(wavelet="haar", n_levels=1, subsampled=True), image)
    assert_allclose([x for _, x in actual[1:]], pywt.dwt2(image, "haar")[1], atol=1e-5)


@every_bank
def test_the_radius_holds_nearly_all_of_each_filter(bank):
    radius = bank.fit([np.zeros((64, 64))]).radius_
    impulse = np.zeros((4 * radius + 1,) * 2)
    impulse[2 * radius, 2 * radius] = 1
    distance = abs(np.indices(impulse.shape) - 2 * radius).max(axis=0)
    for band, values in compute_bands(bank, impulse):
        assert (values[distance[band.lattice] > radius] ** 2).sum() < 2e-3 * (values**2).sum()


@every_bank
def test_one_nan_does_not_propagate(rng, bank):
    image = rng.normal(size=(40, 40))
    image[16, 16] = np.nan
    for band, values in compute_bands(bank, image):
        assert np.array_equal(np.isnan(values), np.isnan(image[band.lattice]))


def test_subbands_are_lazy_and_indexable(rng):
    images = rng.random((6, 32, 32))
    subbands = OGDFBank().fit_transform(images)
    assert len(pickle.dumps(subbands)) < 2 * images.nbytes
    selected = subbands[np.array([4, 1]), ...]
    assert selected.shape == (2,)
    assert_allclose(selected[0]["ch0_edge1_scale1_0deg"], subbands[4]["ch0_edge1_scale1_0deg"])
    with pytest.raises(TypeError, match="Add a features step"):
        make_pipeline(OGDFBank(), StandardScaler()).fit(images)


@pytest.mark.parametrize(
    ("bank", "message"),
    [
        (OGDFBank(n_orientations=2**20), "from 1 to 180"),
        (OGDFBank(scales=()), "at least one value"),
        (OGDFBank(scales=(1, 1e6)), "from 0.5 to 128"),
        (OGDFBank(filters="gabor"), "must be one of"),
        (OGDFBank(scales=range(1, 99), n_orientations=90), "from 1 to 4096"),
        (ContourletBank(levels=(20,)), "from 0 to 7"),
        (ContourletBank(levels=(7,) * 6), "the limit is 1024"),
        (WaveletBank(wavelet="morl"), "wavelist"),
        (WaveletBank(n_levels=40), "from 1 to 8"),
    ],
)
def test_invalid_parameters_raise_with_their_limits(bank, message):
    with pytest.raises(ValueError, match=message):
        bank.fit([np.zeros((32, 32))])
