"""
Search on a Dask cluster
========================

joblib's Dask backend sends searches, batches of images and tiles of a scene to a cluster, with no
other change. Give :class:`~distributed.Client` the address of your own in place of the local one.
This script needs ``dask[distributed]``.
"""

import matplotlib.pyplot as plt
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV

from sktexture import make_swdm_classifier
from sktexture.datasets import load_sample_textures

tiles, labels = load_sample_textures(tile_size=32)
counts = [1, 2, 4, 8]
search = GridSearchCV(make_swdm_classifier(), {"bank__n_orientations": counts}, cv=2, n_jobs=-1)

# Workers in threads keep the example portable; a real cluster has processes on many machines.
cluster = LocalCluster(
    n_workers=2,
    threads_per_worker=1,
    processes=False,
    protocol="tcp",
    host="127.0.0.1",
    dashboard_address=None,
)
with cluster, Client(cluster), parallel_config("dask"):
    search.fit(tiles[::4], labels[::4])

plt.plot(counts, search.cv_results_["mean_test_score"], "o-")
plt.gca().set(xlabel="orientations", ylabel="accuracy on 32 x 32 tiles")
plt.show()
