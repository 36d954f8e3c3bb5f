"""
Classify a folder of images
===========================

One subfolder for each class is all that :func:`~sktexture.datasets.load_image_folder` needs. This
script makes such a folder first; put the path of your own in its place. For a folder that is larger
than memory, pass ``lazy=True``.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import cross_val_predict

from sktexture import make_texture_classifier
from sktexture.datasets import load_image_folder, load_sample_textures
from sktexture.io import write_image

with tempfile.TemporaryDirectory() as directory:
    for number, (tile, name) in enumerate(zip(*load_sample_textures(tile_size=64), strict=True)):
        Path(directory, name).mkdir(exist_ok=True)
        write_image(Path(directory, name, f"{number:03}.png"), tile)

    images, labels = load_image_folder(directory)

predicted = cross_val_predict(make_texture_classifier(), images, labels, cv=4)

figure, axes = plt.subplot_mosaic(
    "aM;bM;cM", figsize=(6, 4), width_ratios=[1, 3], layout="constrained"
)
for ax, first in zip("abc", (0, 64, 128), strict=True):
    axes[ax].imshow(images[first], "gray")
    axes[ax].set(xticks=[], yticks=[], ylabel=labels[first])
ConfusionMatrixDisplay.from_predictions(labels, predicted, colorbar=False, ax=axes["M"])
plt.show()
