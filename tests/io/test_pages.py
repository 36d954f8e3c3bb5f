"""Pyramid levels, auxiliary images and channels are not the pages of a stack."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from sktexture.io import IMAGE_SUFFIXES, GeoTIFF, ImageFile, read_image, read_stack

RGB = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
VOLUME = np.random.default_rng(0).integers(0, 4096, (3, 2, 64, 96), np.uint16)
TILED = {"tile": (32, 32)}


def write_pages(path, pages, **common_options):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, options in pages:
            tiff.write(pixels, **({"metadata": None} | common_options | options))
    return path


def assert_pages(path, expected_pages):
    assert path.suffix in IMAGE_SUFFIXES
    stack = read_stack(path)
    assert len(stack) == len(expected_pages)
    for index, expected in enumerate(expected_pages):
        page = index if len(expected_pages) > 1 else None
        for actual in (stack[index], read_image(path, page=page), ImageFile(path, page=page)[:]):
            assert_array_equal(actual, expected)
        assert_array_equal(GeoTIFF(path, page=page)[5:40, 33:70], expected[5:40, 33:70])
    with pytest.raises(ValueError, match=f"pages are 0 to {len(stack) - 1}"):
        read_image(path, page=len(stack))


@pytest.mark.parametrize("options", [{}, TILED, TILED | {"compression": "jpeg2000"}], ids=str)
def test_aperio_slide(tmp_path, options):
    pages = [(RGB, options), (RGB[:9, :9], {}), (RGB[::4, ::4], options), (RGB[:40, :20], {})]
    description = "Aperio Image Library v12\r\n128x96|AppMag = 20"
    assert_pages(write_pages(tmp_path / "a.svs", pages, description=description), [RGB])


def test_hamamatsu_slide(tmp_path):
    def make_tags(magnification):
        tags = [(271, "s", 0, "Hamamatsu"), (65420, "I", 1, 1), (65421, "f", 1, magnification)]
        return {"extratags": tags}

    pages = [(RGB, make_tags(20)), (RGB[::4, ::4], make_tags(5)), (RGB[:20], make_tags(-1))]
    assert_pages(write_pages(tmp_path / "a.tif", pages), [RGB])


def test_qptiff_channels(tmp_path):
    channels = VOLUME[0]
    pages = [(channel, TILED) for channel in channels] + [(RGB[:10, :15], {})]
    pages += [(channel[::2, ::2], TILED) for channel in channels] + [(RGB[:20], {}), (RGB[:9], {})]
    path = write_pages(tmp_path / "a.qptiff", pages, software="PerkinElmer-QPI")
    assert_pages(path, [np.dstack(channels)])


def test_leica_slide(tmp_path):
    images = (
        f'<image><pixels><dimension r="0" ifd="{index}"/></pixels><view sizeX="{x}" sizeY="9"/></image>'
        for index, x in enumerate([9, 2])
    )
    xml = f'<scn><collection sizeX="9" sizeY="9">{"".join(images)}</collection></scn>'
    pages = [(RGB[::-1], {"description": xml}), (RGB[:80], {})]
    assert_pages(write_pages(tmp_path / "a.scn", pages, **TILED), [RGB[:80]])


def test_jpeg_slide_matches_tifffile(tmp_path):
    options = TILED | {"compression": "jpeg", "subsampling": (1, 1)}
    pages = [(RGB, options), (RGB[:9, :9], {}), (RGB[::2, ::2], options)]
    path = write_pages(tmp_path / "a.svs", pages, description="Aperio Image Library v12")
    assert_allclose(read_image(path).astype(int), tifffile.imread(path), atol=2)


def test_lsm_stack_with_thumbnails(tmp_path):
    # Three channels, because TiffWriter cannot write the nonstandard tags of a two-channel LSM.
    volume = VOLUME.swapaxes(0, 1)
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    info["MagicNumber"], info["StructureSize"], info["DimensionTime"] = 67127628, info.nbytes, 1
    for name, size in zip(("Z", "Channels", "Y", "X"), volume.shape, strict=True):
        info[f"Dimension{name}"] = size
    tags = [(34412, "B", info.nbytes, info.tobytes())]
    thumbnail = np.moveaxis(RGB[:8, :8], 2, 0), {"subfiletype": 1, "photometric": "rgb"}
    pages = [page for channels in volume for page in ((channels, {"extratags": tags}), thumbnail)]
    path = write_pages(tmp_path / "a.lsm", pages, planarconfig="separate", photometric="minisblack")
    assert_pages(path, np.moveaxis(volume, 1, -1))


@pytest.mark.parametrize("compression", [None, "zlib", "jpeg2000"])
def test_ome_pyramid_with_auxiliary_images(tmp_path, compression):
    options = TILED | {"compression": compression, "metadata": {"axes": "ZCYX"}}
    pages = [
        (VOLUME, options | {"subifds": 1}),
        (VOLUME[..., ::2, ::2], options | {"subfiletype": 1}),
        (RGB[:20, :30], {"metadata": {"Name": "label image"}}),
        (RGB[:10, :50], {"metadata": {"Name": "thumbnail"}}),
    ]
    assert_pages(write_pages(tmp_path / "a.ome.tif", pages), np.moveaxis(VOLUME, 1, -1))


@pytest.mark.parametrize("options", [{}, {"metadata": {}}, TILED], ids=str)
def test_levels_without_the_reduced_flag(tmp_path, options):
    averaged = RGB.reshape(24, 4, 32, 4, 3).mean(axis=(1, 3)).astype(np.uint8)
    pages = [(pixels, options) for pixels in (RGB, RGB[::2, ::2], averaged)]
    assert_pages(write_pages(tmp_path / "a.tif", pages), [RGB])


def test_unrelated_smaller_page_is_a_page(tmp_path):
    pages = [RGB, RGB[:48, :64]]
    assert_pages(write_pages(tmp_path / "a.tif", [(pixels, {}) for pixels in pages]), pages)


@pytest.mark.parametrize("options", [{}, {"compression": "jpeg2000"}], ids=str)
def test_image_in_a_subifd_of_its_thumbnail(tmp_path, options):
    pages = [(RGB[::8, ::8], {"subfiletype": 1, "subifds": 1}), (RGB, options)]
    assert_pages(write_pages(tmp_path / "a.tif", pages), [RGB])


def test_pages_of_a_five_dimensional_hyperstack(tmp_path):
    series = np.array([VOLUME, VOLUME + 1])
    tifffile.imwrite(tmp_path / "a.tif", series, imagej=True, metadata={"axes": "TZCYX"})
    assert_pages(tmp_path / "a.tif", np.moveaxis(series, 2, -1).reshape(6, 64, 96, 2))


@pytest.mark.parametrize("planar_config", ["contig", "separate"])
def test_window_of_partial_tiles_that_gdal_cannot_decode(tmp_path, planar_config):
    expected = RGB[:70, :100]
    stored = expected if planar_config == "contig" else np.moveaxis(expected, 2, 0)
    options = TILED | {"compression": "png", "photometric": "rgb", "planarconfig": planar_config}
    assert_pages(write_pages(tmp_path / "a.tif", [(stored, options)]), [expected])


def test_member_of_a_multi_file_ome_tiff_gives_its_stored_slice(tmp_path):
    planes = VOLUME[:2, 0]
    members = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(2)
    )
    for z, plane in enumerate(planes):
        xml = (
            f'<OME UUID="urn:uuid:{z}"><Image><Pixels DimensionOrder="XYZCT" Type="uint16" '
            f'SizeX="96" SizeY="64" SizeZ="2" SizeC="1" SizeT="1">{members}</Pixels></Image></OME>'
        )
        write_pages(tmp_path / f"{z}.ome.tif", [(plane, {"description": xml})])
    assert_array_equal(read_stack(tmp_path / "1.ome.tif"), planes)
    assert_array_equal(read_image(tmp_path / "1.ome.tif", page=0), planes[1])
    assert str(tmp_path / "0.ome.tif") in GeoTIFF(tmp_path / "1.ome.tif").files
