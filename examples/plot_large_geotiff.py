"""
Segment a large GeoTIFF
=======================

The scene is never in memory as a whole. Training reads only the tiles that hold labels, and the
output keeps the georeferencing and the area without data, and has a colour table for QGIS. The script
first makes a scene of 9 megapixels; a much larger one needs more time and no more memory. To train
from polygons, see :doc:`/rasters`.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import rasterio

from sktexture import make_texture_segmenter
from sktexture.datasets import load_sample_textures, make_mosaic
from sktexture.io import GeoTIFF, read_image, segment_geotiff
from sktexture.plot import plot_segmentation

photographs, names = load_sample_textures(tile_size=None)
scene, truth = make_mosaic(
    np.maximum(photographs, 1), size=3000, layout="patchwork", random_state=0
)
scene[np.add.outer(np.arange(3000), np.arange(3000)) < 900] = 0
strokes = np.full(truth.shape, -1, np.int8)
strokes[1500:1510] = truth[1500:1510]

with tempfile.TemporaryDirectory() as directory:
    source, destination = Path(directory, "scene.tif"), Path(directory, "labels.tif")
    profile = {"crs": "EPSG:32610", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4.2e6)}
    with rasterio.open(
        source, "w", "GTiff", 3000, 3000, 1, dtype="uint8", nodata=0, **profile
    ) as file:
        file.write(scene, 1)

    segmenter = make_texture_segmenter().set_params(n_jobs=2).fit([GeoTIFF(source)], [strokes])
    segment_geotiff(segmenter, source, destination, class_names=names, nodata=255)

    image, labels = read_image(source)[::4, ::4], read_image(destination)[::4, ::4]

plot_segmentation(image, labels, truth=truth[::4, ::4], class_names=dict(enumerate(names)))
plt.show()
