import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktexture import PixelFeatures, PixelNetworkClassifier, ScaleSpaceBank, labeled_pixels
from sktexture.metadata import FeatureMetadataWarning
from sktexture.models._pixel_augmentation import ColumnKinds, apply_lighting

pytestmark = pytest.mark.filterwarnings("error::sktexture.metadata.FeatureMetadataWarning")


def fit_pipeline(*transformers, output="default", **params):
    """Train on horizontal and vertical stripes, which differ only in orientation."""
    stripes = np.sin(0.8 * np.indices((40, 40))) + np.random.default_rng(0).normal(
        5, 0.3, (2, 40, 40)
    )
    pixels, labels = labeled_pixels(list(stripes), [np.full((40, 40), label) for label in (0, 1)])
    network = PixelNetworkClassifier(n_steps=5, **params)
    pipeline = make_pipeline(ScaleSpaceBank(), PixelFeatures(), *transformers, network)
    return pipeline.set_output(transform=output).fit(pixels, labels)


def test_relighting_rows_equals_relighting_the_image(rng):
    image = 100 + 100 * ndimage.gaussian_filter(rng.normal(size=(97, 97, 3)), (1, 1, 0))
    steps = make_pipeline(ScaleSpaceBank(), PixelFeatures()).fit([image])
    rows, expected = (np.array(steps.transform([x]))[::50] for x in (image, 1.5 * image))
    kinds = ColumnKinds.from_metadata(steps[-1].get_feature_metadata())
    lighting = np.zeros((len(rows), 5), np.float32)
    lighting[:, 0] = np.log(1.5)
    apply_lighting(rows, kinds.responses, kinds.colour, lighting)
    # The noise floor of weak responses does not scale with the exposure.
    assert abs(rows - expected).mean(axis=0).max() < 0.06


def test_data_frames_give_the_same_network_as_arrays():
    expected, actual = fit_pipeline()[-1], fit_pipeline(output="pandas")[-1]
    assert expected.orientation_ and actual.orientation_
    assert_allclose(actual.layers_[0], expected.layers_[0])


@pytest.mark.parametrize("transformer", [StandardScaler(), PCA(5), SelectKBest(k=20)], ids=repr)
@pytest.mark.parametrize("orientation", ["auto", False])
def test_a_transformer_that_drops_the_metadata_causes_a_warning(transformer, orientation):
    with pytest.warns(FeatureMetadataWarning, match="no effect .* brightness, colour, orientation"):
        fit_pipeline(transformer, orientation=orientation)


def test_a_scaler_with_pandas_output_keeps_orientation_and_warns_about_lighting():
    with pytest.warns(FeatureMetadataWarning, match=r"columns: brightness, colour\."):
        pipeline = fit_pipeline(StandardScaler(), output="pandas", orientation=False)
    is_oriented = ["deg" in name for name in pipeline[1].get_feature_names_out()]
    assert any(is_oriented)
    assert_array_equal(~pipeline[-1].layers_[0].any(axis=1), is_oriented)


def test_explicit_cues_need_no_metadata_but_max_scale_does():
    cues = {"brightness": True, "colour": True, "orientation": True}
    assert fit_pipeline(StandardScaler(), **cues)[-1].layers_[0].any(axis=1).all()
    with pytest.warns(FeatureMetadataWarning, match=r"columns: max_scale\."):
        fit_pipeline(StandardScaler(), max_scale=3, **cues)
