"""
Find defects from good parts
============================

The detector is trained only on defect-free gravel. Three of the four test images get a synthetic defect.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import gravel
from skimage.draw import disk, line
from skimage.filters import gaussian

from sktexture import make_defect_detector
from sktexture.plot import plot_defects

parts = gravel().reshape(4, 128, 4, 128).swapaxes(1, 2).reshape(16, 128, 128).astype(float)
detector = make_defect_detector(false_alarm_rate=0.1).fit(parts[:12])

good, stained, scratched, smeared = parts[12:]
stained[disk((40, 80), 11)] *= 0.35
scratched[line(100, 15, 60, 105)] = 245
smeared[50:80, 30:66] = gaussian(smeared, 3)[50:80, 30:66]

figure, axes = plt.subplots(2, 4, figsize=(13, 6.6), layout="constrained")
for part, (above, below) in zip(parts[12:], axes.T, strict=True):
    above.imshow(part, "gray", vmin=0, vmax=np.iinfo(np.uint8).max)
    above.set_axis_off()
    plot_defects(detector, part, ax=below)
plt.show()
