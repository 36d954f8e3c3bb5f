"""
Segment from scribbles
======================

One stroke for each class trains the segmenter. Pixels of -1 are unlabelled.
"""

import matplotlib.pyplot as plt
import numpy as np

from sktexture import make_texture_segmenter
from sktexture.datasets import load_sample_textures, make_mosaic
from sktexture.plot import plot_segmentation

photographs, names = load_sample_textures(tile_size=None)
rows, columns = np.indices((512, 512))
truth = (columns > 230 + 50 * np.sin(rows / 60)).astype(int)
truth[np.hypot(rows - 330, columns - 270) < 120] = 2
scene, _ = make_mosaic(photographs, layout=truth)

scribbles = np.full(truth.shape, -1)
scribbles[90:96, 40:160] = 0
scribbles[60:180, 420:426] = 1
scribbles[330:336, 210:330] = 2

segmenter = make_texture_segmenter().fit([scene], [scribbles])
(labels,), (probabilities,) = segmenter.predict([scene]), segmenter.predict_proba([scene])

figure, axes = plt.subplots(1, 3, figsize=(12, 3.9), layout="constrained")
classes = dict(enumerate(names))
plot_segmentation(scene, scribbles, legend=False, ax=axes[0]).set_title("Scribbles")
plot_segmentation(scene, labels, probabilities=probabilities, legend=False, ax=axes[1])
axes[1].set_title("Labels, faded where unsure")
plot_segmentation(scene, labels, truth=truth, class_names=classes, ax=axes[2]).set_title("Errors")
plt.show()
