import inspect
import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline

import sktexture
from sktexture import DistributionFeatures, OGDFBank, SlidingWindowFeatures, TextureSegmenter
from sktexture.datasets import make_mosaic, make_textures

# Parameters that are faster than the defaults, or that select another code path.
SETTINGS = {
    "OGDFBank": [{"scales": (1, 2), "n_orientations": 2, "subsampled": True}],
    "ContourletBank": [{"levels": (2,)}, {"levels": (2,), "subsampled": True}],
    "WaveletBank": [{"wavelet": "db2", "n_levels": 2}],
    "InvariantBank": [{"scales": (1,), "maps": ("contrast", "orientation")}],
    "DistributionFeatures": [
        {"distribution": name}
        for name in ("gaussian", "rayleigh", "lognormal", "inverse_gaussian", "weibull")
    ],
}


def make_public_stages(base):
    """Instantiate every public subclass of `base`, so that a new stage is tested automatically."""
    classes = (getattr(sktexture, name) for name in sktexture.__all__)
    return [
        cls(**settings)
        for cls in classes
        if inspect.isclass(cls) and issubclass(cls, base) and not inspect.isabstract(cls)
        for settings in SETTINGS.get(cls.__name__, [{}])
    ]


def format_stage(stage):
    return " ".join(repr(stage).split())


@pytest.fixture(params=make_public_stages(sktexture.BaseBank), ids=format_stage)
def any_bank(request):
    return clone(request.param)


@pytest.fixture(params=make_public_stages(sktexture.BaseFeatures), ids=format_stage)
def any_statistic(request):
    return clone(request.param)


def pytest_configure(config):
    # The xdist workers inherit these. They occupy every core, so native threads would only contend.
    if config.getoption("numprocesses"):
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(name, "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With SKTEXTURE_FORBID_SKIPS, fail a skipped test that uses the public data."""
    report = yield
    skipped = report.skipped and not hasattr(report, "wasxfail")
    uses_data = "shared_data" in getattr(item, "fixturenames", ())
    if skipped and uses_data and os.environ.get("SKTEXTURE_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped although the data is present: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data sets, which is outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("SKTEXTURE_DATA", default))
    if not directory.is_dir():
        pytest.skip("set SKTEXTURE_DATA to the directory of public data sets")
    return directory


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def segmenter():
    bank = OGDFBank(scales=(1, 2), n_orientations=4, filters="steerable")
    local = SlidingWindowFeatures(DistributionFeatures("rayleigh"), window=13)
    return TextureSegmenter(
        Pipeline([("bank", bank), ("local", local), ("clf", LinearDiscriminantAnalysis())])
    )


@pytest.fixture
def mosaic():
    textures, _ = make_textures(n_classes=3, n_per_class=1, size=160, random_state=0)
    return make_mosaic(textures, random_state=0)
