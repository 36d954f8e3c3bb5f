"""The SWDM paper's comparisons of filters, classifiers and descriptors, and texture retrieval."""

from functools import partial

import numpy as np
import pywt
import report
import tasks
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

import sktexture as sk
from sktexture.stats import swdm_divergence

USUAL_STATISTICS = "contrast", "correlation", "ASM", "homogeneity"


def co_occurrence(images, statistics=None):
    return sk.CooccurrenceFeatures(distances=(1, 2, 4), statistics=statistics).fit_transform(images)


def lbp(images):
    return np.sqrt(sk.LBPFeatures(n_points=(8, 16, 24), radii=(1, 2, 3)).fit_transform(images))


def gabor_energy(images):
    """The logarithms of each band's mean and deviation."""
    pipeline = make_pipeline(sk.GaborBank(), sk.DistributionFeatures("gaussian"))
    table = pipeline.fit_transform(images)
    means = [name.endswith("_mean") for name in pipeline.get_feature_names_out()]
    return np.log(table, out=table, where=means)


def wavelet_energy(images):
    def log_moments(image):
        scales = pywt.wavedec2(image.astype(float), "db4", level=3)[1:]
        return np.log([[abs(band).mean(), abs(band).std()] for bands in scales for band in bands])

    return [log_moments(image).ravel() for image in images]


def vistex_quarters(data):
    """167 classes of four grey tiles; two train."""
    images = tasks.read_folder(data / "vistex_128")[0]
    tiles = [image[r : r + 64, c : c + 64] for image in images for r in (0, 64) for c in (0, 64)]
    return tasks.few_shot(tiles, np.repeat(np.arange(len(images)), 4), 2)


def swdm(images, family):
    return make_pipeline(sk.OGDFBank(filters=family), sk.SWDMFeatures()).fit_transform(images)


def compare(name, task):
    tables = {
        f"SWDM, {family}": swdm(task.images, family) for family in ("steerable", "anisotropic")
    }
    tables["SWDM, both"] = np.hstack(list(tables.values()))
    rivals = {
        "co-occurrence, 4": partial(co_occurrence, statistics=USUAL_STATISTICS),
        "co-occurrence, 14": co_occurrence,
        "LBP": lbp,
        "Gabor energy": gabor_energy,
        "wavelet energy": wavelet_energy,
    }
    tables |= {rival: describe(task.images) for rival, describe in rivals.items()}
    classifiers = {
        "Spline": sk.SplineRegressionClassifier(),
        "MLP": make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
        "SVM": make_pipeline(StandardScaler(), SVC(C=100)),
        "Nearest neighbour": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    }
    report.print_header(name, *classifiers)
    for descriptor, table in tables.items():
        errors = (
            tasks.classification_error(c, task._replace(images=table)) for c in classifiers.values()
        )
        report.print_row(descriptor, *(f"{error:.1f}" for error in errors))
    return tables["SWDM, both"]


def retrieval_rate(table, labels, metric):
    """The share of a tile's 8 nearest neighbours that come from its own page."""
    search = NearestNeighbors(n_neighbors=8, metric=metric, algorithm="brute").fit(table)
    return (
        f"{100 * np.mean(labels[search.kneighbors(return_distance=False)] == labels[:, None]):.1f}"
    )


data = report.parser(__doc__).parse_args().data
compare("KTH-TIPS", tasks.kth_tips(data, 40))
compare("VisTex quarters", vistex_quarters(data))
brodatz = tasks.brodatz_tiles(data)
table = compare("Brodatz tiles", brodatz)
report.print_header("Distance", "Retrieval rate, %")
report.print_row("`swdm_divergence`", retrieval_rate(table, brodatz.labels, swdm_divergence))
report.print_row("Euclidean", retrieval_rate(table, brodatz.labels, "euclidean"))
report.print_row(
    "Euclidean, standardised", retrieval_rate(scale(table), brodatz.labels, "euclidean")
)
