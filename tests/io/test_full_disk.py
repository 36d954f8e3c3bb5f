"""On a full disk, a writer raises an error that names the output and preserves the old file."""

import signal
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
import tifffile

from sktexture.io import save_model, segment_geotiff, write_image, write_table

resource = pytest.importorskip("resource")


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("fraction", [0.02, 0.5, 0.99])
@pytest.mark.parametrize("writer", ["segment_geotiff", "save_model"])
def test_existing_file_is_preserved(tmp_path, segmenter, mosaic, writer, fraction):
    source, output = tmp_path / "scene.tif", tmp_path / "output"
    tifffile.imwrite(source, np.tile(mosaic[0], (2, 2)))
    segmenter.fit(*zip(mosaic))
    write = {
        "segment_geotiff": lambda: segment_geotiff(segmenter, source, output, overwrite=True),
        "save_model": lambda: save_model(segmenter, output, overwrite=True),
    }[writer]
    write()
    before = output.read_bytes()
    with limit_file_size(int(fraction * len(before))), pytest.raises(OSError) as error:
        write()
    assert str(output) in str(error.value) and ".sktexture-" not in str(error.value)
    assert output.read_bytes() == before
    assert set(tmp_path.iterdir()) == {source, output}


@pytest.mark.parametrize("fraction", [0.001, 0.3, 0.7, 0.8, 0.95, 0.9999])
def test_failure_in_any_overview_is_detected(tmp_path, rng, fraction):
    source, output = tmp_path / "scene.tif", tmp_path / "heat.tif"
    profile = {"crs": "EPSG:32610", "transform": rasterio.Affine.scale(10, -10), "dtype": "uint8"}
    rasterio.open(source, "w", "GTiff", 1100, 64, 1, **profile).close()
    heat = rng.random((64, 1100), np.float32)
    write_image(output, heat, like=source)
    before = output.read_bytes()
    with limit_file_size(int(fraction * len(before))), pytest.raises(OSError) as error:
        write_image(output, heat, like=source, overwrite=True)
    assert str(output) in str(error.value) and ".sktexture-" not in str(error.value)
    assert output.read_bytes() == before
    assert set(tmp_path.iterdir()) == {source, output}


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.csv"])
def test_error_names_the_output(tmp_path, rng, name):
    write = write_table if name == "a.csv" else write_image
    with limit_file_size(1000), pytest.raises(OSError) as error:
        write(tmp_path / name, rng.integers(0, 256, (300, 300), np.uint8))
    assert str(tmp_path / name) in str(error.value) and ".sktexture-" not in str(error.value)
    assert not list(tmp_path.iterdir())
