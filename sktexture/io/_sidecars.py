"""The sidecar files that belong to a raster or vector file."""

from pathlib import Path

# GDAL stores metadata here that TIFF tags cannot hold, such as a rotated-pole CRS.
METADATA_SUFFIX = ".aux.xml"
# Appended to the file name: metadata, overviews, masks and attribute tables.
_DERIVED_SUFFIXES = ".aux.xml .ovr .ovr.aux.xml .msk .msk.ovr .aux .vat.dbf .vat.cpg"
# These replace the suffix. For a raster, they are world files, RPCs and ERDAS overviews.
_RASTER_SUFFIXES = ".tfw .tifw .j2w .pgw .jgw .wld .tab .rpb _rpc.txt .aux"
_SHAPEFILE_SUFFIXES = ".shx .dbf .prj .cpg .qix .sbn .sbx"


def _append_suffixes(prefix: Path, suffixes: str) -> list[Path]:
    return [Path(f"{prefix}{suffix}") for suffix in f"{suffixes} {suffixes.upper()}".split()]


def list_derived_sidecars(path: Path) -> list[Path]:
    """Return the possible sidecar paths that become stale when `path` is replaced."""
    return _append_suffixes(path, _DERIVED_SUFFIXES)


def list_sidecars(path: Path) -> list[Path]:
    """Return all possible sidecar paths of `path`, in a fixed order. They need not exist."""
    suffixes = _SHAPEFILE_SUFFIXES if path.suffix.lower() == ".shp" else _RASTER_SUFFIXES
    return list_derived_sidecars(path) + _append_suffixes(path.with_suffix(""), suffixes)
