"""
Score a map, and see where to draw next
=======================================

Straight strokes that miss the thin parts of a micrograph train the segmenter. Holding out whole
strokes shows which class is weak, the uncertainty shows where to draw next, and the last plot shows
what the model relies on.

The image comes with scikit-image, from the Center for Microscopy and Molecular Imaging. The strokes
are model-labelled.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import immunohistochemistry

from sktexture import make_texture_segmenter
from sktexture.inspection import cross_val_maps, feature_importance, segmentation_report
from sktexture.plot import plot_feature_importance, plot_segmentation, plot_uncertainty

image, names = immunohistochemistry(), {0: "gland", 1: "stroma", 2: "lumen"}
strokes = np.full((512, 512), -1)
strokes[150:156, 40:250] = strokes[230:236, 330:430] = strokes[300:490, 110:116] = 0
strokes[280:286, 150:330] = strokes[30:350, 480:486] = strokes[340:470, 190:196] = 1
strokes[310:490, 15:21] = strokes[410:455, 445:451] = strokes[110:140, 337:343] = 2

segmenter = make_texture_segmenter()
held_out = cross_val_maps(segmenter, [image], [strokes], n_splits=3)
print(segmentation_report([strokes], held_out, class_names=names).round(2).to_string())

segmenter.fit([image], [strokes])
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="compressed")
plot_segmentation(image, held_out[0], class_names=names, ax=left)
left.set_title("Each stroke, predicted without it")
plot_uncertainty(image, segmenter.predict_proba([image])[0], ax=right)
right.set_title("Where to draw next")

plot_feature_importance(feature_importance(segmenter, [image], [strokes]))
plt.show()
