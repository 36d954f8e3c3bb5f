"""The alpha-stable paper's nine feature sets, and their accuracy in noise. Writes noise.png."""

import matplotlib.pyplot as plt
import numpy as np
import report
import tasks

import sktexture as sk
from sktexture.datasets import make_mosaic


class StableScale(sk.AlphaStableFeatures):
    """The best-conditioned stable feature, alone."""

    def parameter_names(self, band):
        return ["log_scale"]

    def measure(self, values, windows, band):
        return super().measure(values, windows, band)[2:3]


def segmenter(bank, features):
    """The paper's window and perceptron, on 3,000 training pixels."""
    return sk.make_alpha_stable_segmenter().set_params(
        estimator__bank=bank, estimator__local__features=features, max_samples=3000
    )


def vistex_mosaics(data):
    """100 grey mosaics of three images' lower halves, trained on their upper halves."""
    images = tasks.read_folder(data / "vistex_128")[0]
    for seed in range(100):
        chosen = [
            images[i] for i in np.random.default_rng(seed).choice(len(images), 3, replace=False)
        ]
        mosaic = make_mosaic([image[64:] for image in chosen], random_state=seed)
        yield tasks.from_samples([image[:64] for image in chosen], *mosaic)


def in_grey(scenes):
    for scene in scenes:
        samples = [image.mean(axis=2) for image in scene.train_images]
        yield scene._replace(train_images=samples, image=scene.image.mean(axis=2))


def compare_sets(data, limit):
    statistics = {
        "Gaussian": sk.DistributionFeatures("gaussian"),
        "Rayleigh": sk.DistributionFeatures("rayleigh"),
        "stable": sk.AlphaStableFeatures(),
        "fractal": sk.FractalFeatures(),
    }
    banks = {"pixels": "passthrough", "contourlet": sk.ContourletBank()}
    sets = {f"{s}, {b}": segmenter(banks[b], statistics[s]) for b in banks for s in statistics}
    sets["stable, wavelet"] = segmenter(sk.WaveletBank(n_levels=1), statistics["stable"])
    collections = {
        "Brodatz": lambda: tasks.brodatz_mosaics(data),
        "KTH-TIPS2": lambda: in_grey(tasks.kth_tips2_mosaics(data)),
        "VisTex": lambda: vistex_mosaics(data),
        "San Francisco": lambda: tasks.san_francisco(data),
    }
    report.print_header("Features", *collections)
    for name, model in sets.items():
        scores = (
            100 - tasks.scene_errors(model, scenes(), limit) for scenes in collections.values()
        )
        report.print_row(name, *(f"{s.mean():.1f} ± {s.std():.1f}" for s in scores))


def compare_in_noise(data, limit):
    one_scale, three_scales = sk.ContourletBank(), sk.ContourletBank(levels=(2, 3, 3))
    sets = {
        "Gaussian": segmenter(one_scale, sk.DistributionFeatures("gaussian")),
        "Rayleigh": segmenter(one_scale, sk.DistributionFeatures("rayleigh")),
        "fractal": segmenter(one_scale, sk.FractalFeatures()),
        "stable, raw": segmenter(one_scale, sk.AlphaStableFeatures(conditioned=False)),
        "stable, conditioned": segmenter(one_scale, sk.AlphaStableFeatures()),
        "stable, log scale alone": segmenter(one_scale, StableScale()),
        "Gaussian, three scales": segmenter(three_scales, sk.DistributionFeatures("gaussian")),
        "stable, three scales": segmenter(three_scales, sk.AlphaStableFeatures()),
    }
    levels = [0, 0.075, 0.15, 0.3]
    report.print_header("Features", *(f"Noise {level}" for level in levels))
    figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
    for name, model in sets.items():
        scenes = (tasks.brodatz_mosaics(data, level) for level in levels)
        accuracy = [100 - tasks.scene_errors(model, noisy, limit).mean() for noisy in scenes]
        report.print_row(name, *(f"{value:.1f}" for value in accuracy))
        ax.plot(levels, accuracy, "o--" if "three" in name else "o-", label=name)
    ax.set(xlabel="deviation of the noise (the textures' own is 0.15)", ylabel="accuracy, %")
    ax.legend(fontsize="small")
    figure.savefig("noise.png", dpi=90)


arguments = report.parser(__doc__)
arguments.add_argument("--mosaics", type=int, default=100)
arguments.add_argument("--noisy-mosaics", type=int, default=15)
options = arguments.parse_args()
compare_sets(options.data, options.mosaics)
compare_in_noise(options.data, options.noisy_mosaics)
