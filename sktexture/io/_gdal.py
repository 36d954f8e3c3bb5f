"""Opening local raster files with GDAL."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from ._sidecars import METADATA_SUFFIX, list_sidecars

_DRIVERS_BY_SIGNATURE = {
    b"II": "GTiff",
    b"MM": "GTiff",
    b"\0\0\0\x0cjP  ": "JP2OpenJPEG",
    b"\xff\x4f\xff\x51": "JP2OpenJPEG",
}
# Warning filters are global to the process.
_WARNINGS_LOCK = Lock()


def find_driver(path: Path) -> str | None:
    """Return the GDAL driver of a TIFF, JPEG 2000 or VRT file, or None for other formats."""
    with open(path, "rb") as file:
        header = file.read(8)
    # A VRT makes GDAL open other files, so it is recognized by its suffix only.
    if path.suffix.lower() == ".vrt":
        return "VRT"
    drivers = (name for magic, name in _DRIVERS_BY_SIGNATURE.items() if header.startswith(magic))
    return next(drivers, None)


@contextmanager
def _make_gdal_name(path: Path, is_new: bool) -> Iterator[str]:
    """Yield a name that GDAL resolves to the local file `path`."""
    # An absolute path cannot be parsed as a URL or a driver prefix, such as "zip:" or "s3:".
    name = str(path := Path(path).absolute())
    if name.encode(errors="replace") == os.fsencode(name):
        yield f"/.{name}" if name.startswith("/vsi") else name
        return
    # rasterio encodes names as UTF-8, so it can reach any other name only through a symlink.
    with TemporaryDirectory() as directory:
        alias = Path(directory, "raster" + path.suffix.encode("ascii", "ignore").decode())
        alias.symlink_to(path)
        for link, sidecar in dict(zip(*map(list_sidecars, (alias, path)), strict=True)).items():
            if sidecar.exists() or (is_new and link.name == alias.name + METADATA_SUFFIX):
                link.symlink_to(sidecar)
        yield str(alias)


@contextmanager
def open_dataset(
    path: Path, driver: str, mode: str = "r", *, prefix: str = "", **profile: Any
) -> Iterator[Any]:
    """Open a local file with `rasterio.open`, without its `NotGeoreferencedWarning`.

    `prefix` is a driver prefix, such as "GTIFF_RAW:".
    """
    import rasterio

    with _make_gdal_name(path, is_new=mode == "w") as name:
        with _WARNINGS_LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            dataset = rasterio.open(prefix + name, mode, driver=driver, **profile)
        with dataset:
            yield dataset
