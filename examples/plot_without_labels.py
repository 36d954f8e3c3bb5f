"""
Segment without labels
======================

The segmenter finds how many textures a scene has, and recognises them in another scene.
"""

import matplotlib.pyplot as plt
import numpy as np

from sktexture import make_unsupervised_segmenter
from sktexture.datasets import load_sample_textures, make_mosaic
from sktexture.plot import plot_segmentation

photographs, _ = load_sample_textures(tile_size=None)
rows, columns = np.indices((512, 512))
layout = (columns > 230 + 50 * np.sin(rows / 60)).astype(int)
layout[np.hypot(rows - 330, columns - 270) < 120] = 2
scene, _ = make_mosaic(photographs, layout=layout)
other, _ = make_mosaic(photographs, layout=(rows + columns // 2) // 130 % 3)

segmenter = make_unsupervised_segmenter().fit([scene])
labels, other_labels = segmenter.predict([scene, other])

figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
axes[0].imshow(scene, cmap="gray")
axes[0].set(title="A scene", xticks=[], yticks=[])
plot_segmentation(scene, labels, legend=False, ax=axes[1])
axes[1].set_title(f"Its {segmenter.n_clusters_} textures")
plot_segmentation(other, other_labels, legend=False, ax=axes[2]).set_title("Another scene")
plt.show()
