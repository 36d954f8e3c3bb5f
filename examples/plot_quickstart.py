"""
Segment a micrograph from strokes
=================================

Nine strokes train the default segmenter on a stained section of colon. The lumen and the stroma are
both pale, and the glands and the stroma both hold blue nuclei, so colour alone cannot separate
them. The picture is saved as ``quickstart.png``.

The image comes with scikit-image, from the Center for Microscopy and Molecular Imaging. The strokes
are model-labelled, not a pathologist's.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import maximum_filter
from skimage.data import immunohistochemistry
from skimage.draw import line

from sktexture import make_texture_segmenter
from sktexture.inspection import area_fractions
from sktexture.plot import plot_segmentation

image = immunohistochemistry()
lines = [  # the row and column of each stroke's two ends
    [(150, 40, 120, 250), (30, 350, 260, 420), (300, 100, 490, 110)],  # 0: gland
    [(240, 115, 490, 205), (180, 277, 290, 290), (30, 485, 500, 495)],  # 1: stroma
    [(310, 15, 490, 20), (415, 450, 455, 445), (15, 283, 180, 369)],  # 2: lumen
]
strokes = np.full((512, 512), -1)  # -1 is unlabelled
for label, class_lines in enumerate(lines):
    for ends in class_lines:
        strokes[line(*ends)] = label
strokes = maximum_filter(strokes, 5)

segmenter = make_texture_segmenter().fit([image], [strokes])
(labels,) = segmenter.predict([image])
names = {0: "gland", 1: "stroma", 2: "lumen"}
print(area_fractions([labels], class_names=names).round(2))

figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), layout="compressed")
axes[0].imshow(image)
axes[0].set_axis_off()
plot_segmentation(image, strokes, legend=False, ax=axes[1])
plot_segmentation(image, labels, class_names=names, ax=axes[2])
for ax, title in zip(axes, ["Image", "Nine strokes", "Segmentation"], strict=True):
    ax.set_title(title)
figure.savefig("quickstart.png", dpi=100)
print("Saved quickstart.png.")
