"""Writers lose no file, and paths always name local files."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal

from sktexture.io import (
    GeoTIFF,
    check_outputs,
    read_image,
    read_labels,
    read_stack,
    write_image,
    write_table,
)
from sktexture.io._atomic import write_atomically

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
TRANSFORM = rasterio.Affine(10, 0, 500_000, 0, -10, 4_200_000)


@pytest.fixture
def scene(tmp_path):
    path = tmp_path / "scene.tif"
    with rasterio.open(path, "w", "GTiff", 30, 20, 1, "EPSG:32610", TRANSFORM, "uint8") as dataset:
        dataset.write(IMAGE, 1)
    return path


def write_vrt(path, source_name):
    path.write_text(
        '<VRTDataset rasterXSize="30" rasterYSize="20"><VRTRasterBand dataType="Byte" band="1">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source_name}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return path


@pytest.mark.parametrize("has_hard_links", [True, False])
@pytest.mark.parametrize("name", ["a.csv", "a.png", "a.tif"])
def test_exactly_one_thread_succeeds(tmp_path, scene, monkeypatch, name, has_hard_links):
    path, barrier, link = tmp_path / name, Barrier(3, timeout=30), os.link

    def link_after_all_writers_finish(source, target):
        barrier.wait()
        if not has_hard_links:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        link(source, target)

    def try_write(index):
        like, names = scene if name == "a.tif" else None, [f"writer{index}"]
        try:
            if name == "a.csv":
                write_table(path, {"class": names})
            else:
                write_image(path, np.zeros((20, 30), int), like=like, class_names=names)
        except FileExistsError:
            return False
        return True

    monkeypatch.setattr(os, "link", link_after_all_writers_finish)
    with ThreadPoolExecutor(3) as executor:
        (winner,) = np.flatnonzero(list(executor.map(try_write, range(3))))
    outputs = {path, Path(f"{path}.aux.xml")} if name == "a.tif" else {path}
    assert set(tmp_path.iterdir()) == {scene, *outputs}
    assert all(f"writer{winner}".encode() in output.read_bytes() for output in outputs)


def test_file_created_by_another_process_during_the_write_is_preserved(tmp_path):
    path = tmp_path / "a.txt"
    with pytest.raises(FileExistsError, match=r"a\.txt.*overwrite=True"), ExitStack() as stack:
        stack.enter_context(write_atomically(path, overwrite=False)).write_text("second")
        script = "import pathlib, sys; pathlib.Path(sys.argv[1]).write_text('first')"
        subprocess.run([sys.executable, "-c", script, path], check=True)
    assert path.read_text() == "first"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_link_to_an_input_is_rejected(tmp_path, scene, make_link):
    make_link(scene, link := tmp_path / "link.tif")
    for output, source in ((link, scene), (scene, link)):
        with pytest.raises(FileExistsError, match="input"):
            write_image(output, IMAGE, like=source, overwrite=True)


def test_source_of_a_nested_vrt_is_rejected(tmp_path, scene):
    write_vrt(tmp_path / "inner.vrt", scene.name)
    outer = write_vrt(tmp_path / "outer.vrt", "inner.vrt")
    with pytest.raises(FileExistsError, match=r"input.*scene\.tif"):
        write_image(scene, GeoTIFF(outer), overwrite=True)


@pytest.mark.parametrize(
    ("output", "source"),
    [("a.tif.msk", "a.tif"), ("a.tfw", "a.tif"), ("a.DBF", "a.shp"), ("a.tif", "a.tif.ovr")],
)
def test_sidecars_are_protected(tmp_path, output, source):
    for name in (output, source, "other.tif"):
        (tmp_path / name).write_text(name)
    check_outputs([tmp_path / "other.tif"], [tmp_path / source], overwrite=True)
    with pytest.raises(FileExistsError, match="input"):
        check_outputs([tmp_path / output], [tmp_path / source], overwrite=True)


def test_file_of_a_lazy_label_map_is_rejected(tmp_path):
    write_image(path := tmp_path / "a.png", [["land", "sea"]])
    with pytest.raises(FileExistsError, match="input"):
        write_image(path, read_labels(path, lazy=True), overwrite=True)


def test_duplicate_outputs_are_rejected(tmp_path):
    with pytest.raises(ValueError, match="twice"):
        check_outputs([tmp_path / "a.tif", tmp_path / "b" / ".." / "a.tif"])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems restrict file names")
@pytest.mark.parametrize(
    "name", ["done!", "zip:", "file:", "GTIFF_DIR:2:", "vsimem", "forêt 水", "a?[1]*", "caf\udce9"]
)
def test_unusual_names_are_local_paths(tmp_path, scene, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).mkdir()
    path = f"{name}/{name}.tif"
    write_image(path, IMAGE % 2, like=scene, class_names=["land", "sea"])
    assert sorted(os.listdir(name)) == [f"{name}.tif", f"{name}.tif.aux.xml"]
    assert_array_equal(read_image(path), IMAGE % 2)
    assert_array_equal(GeoTIFF(path).georeference.transform.ravel(), TRANSFORM[:6])
    for compression in ("zlib", "png"):
        tifffile.imwrite(path, np.array([IMAGE, IMAGE // 2]), compression=compression)
        assert_array_equal(read_stack(path), [IMAGE, IMAGE // 2])


def test_wildcard_in_a_name_is_not_expanded(tmp_path):
    for name, image in (("a?.tif", IMAGE), ("a1.tif", IMAGE // 2)):
        tifffile.imwrite(tmp_path / name, image, compression="png")
    assert_array_equal(read_image(tmp_path / "a?.tif"), IMAGE)


def test_virtual_file_system_is_not_read(scene):
    with rasterio.MemoryFile(scene.read_bytes()) as memory, pytest.raises(FileNotFoundError):
        read_image(memory.name)
