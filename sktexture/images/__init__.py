"""Image input: validation, value ranges, channel mixing, missing data, pixel samples and tiling."""

# ruff: noqa: F401 (names outside __all__ are for use within sktexture)
from .._utils import Region
from ._batch import (
    MIN_SIDE,
    as_array_like,
    check_image_shape,
    check_images,
    match_band_names,
    set_image_tags,
)
from ._channels import ChannelModel, estimate_channel_gains, impute_and_average, mix_channels
from ._extents import Extent
from ._gaps import fill_gaps
from ._image import RESOLUTION, ImageRef
from ._input import TrainingInput, check_input, record_input
from ._interpolation import interpolate_points, interpolate_region
from ._pillow import mask_missing, read_pillow_pixels
from ._pixels import Pixels, Recorder, normalize_row_key
from ._ranges import ValueRanges, estimate_value_range
from ._tiles import Tile, Tiling
from ._views import (
    Georeference,
    View,
    as_region,
    attach_spacing,
    convert_pixels,
    count_channels,
    get_geometry,
    iter_strips,
    load_pixels,
    take_channels,
)

__all__ = ["Pixels"]
