"""Time the classic descriptors and the contourlets beside their peers, on one core.

Peers that are not installed are skipped: scikit-image, mahotas, opencv-python-headless, nyxus, and
the Orfeo Toolbox (Debian's otb-bin). Set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pywt
import report
import tifffile
from report import megabytes, seconds
from scipy import ndimage
from tasks import photograph

import sktexture as sk
from sktexture.filters import compute_gabor_sigma, contourlet

EIGHT_BITS = {"levels": 32, "value_range": (0, 256)}


def optional(module):
    return import_module(module) if find_spec(module.partition(".")[0]) else None


cv2, mahotas, nyxus = optional("cv2"), optional("mahotas.features"), optional("nyxus")
skimage = optional("skimage.feature")
orfeo = shutil.which("otbcli_HaralickTextureExtraction")


def race(job, ours, peers):
    """`peers` maps each name to a function that returns its time, or to None if it is missing."""
    mine, peak = seconds(ours), megabytes(ours)
    for name, peer in ({name: peer for name, peer in peers.items() if peer} or {"": None}).items():
        report.print_race(job, mine, peak, name, peer and peer())


def timed(work, *arguments):
    return partial(seconds, partial(work, *arguments))


def orfeo_time(image, window):
    """The whole command, which gives 8 statistics, less its time on an image of 8 x 8."""

    def command(pixels, folder):
        tifffile.imwrite(folder / "in.tif", pixels)
        settings = {"xrad": window // 2, "yrad": window // 2, "xoff": 1, "yoff": 0, "nbbin": 32}
        words = [orfeo, "-in", folder / "in.tif", "-out", folder / "out.tif", "-texture", "simple"]
        words += [w for key, value in settings.items() for w in (f"-parameters.{key}", str(value))]
        one_core = os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
        return seconds(
            partial(subprocess.run, words, check=True, capture_output=True, env=one_core)
        )

    with tempfile.TemporaryDirectory() as folder:
        return command(image, Path(folder)) - command(image[:8, :8], Path(folder))


def mahotas_windows_time(image, window):
    """Scaled up from the windows along the diagonal."""
    grey, corners = image // 8, range(min(len(image) - window, 200))

    def diagonal():
        for at in corners:
            part = grey[at : at + window, at : at + window]
            mahotas.texture.haralick_features([mahotas.texture.cooccurence(part, 0)])

    return seconds(diagonal) / len(corners) * image.size


def windows(data):
    for side, window in ((64, 15), (512, 15), (512, 51), (1536, 15)):
        image = photograph(data, side)
        statistic = sk.CooccurrenceFeatures(angles=(0,), **EIGHT_BITS)
        local = sk.SlidingWindowFeatures(statistic, window=window, stride=1).fit([image])
        peers = {
            "Orfeo Toolbox": (side, window) == (512, 15)
            and orfeo
            and partial(orfeo_time, image, 15),
            "mahotas, scaled up": mahotas and partial(mahotas_windows_time, image, window),
        }
        job = f"Co-occurrence in every window of {window}, one offset, {side}²"
        race(job, partial(local.transform, [image]), peers)


def skimage_cooccurrence(image):
    matrix = skimage.graycomatrix(image // 8, [1], np.arange(4) * np.pi / 4, 32, True, True)
    names = "ASM", "contrast", "correlation", "homogeneity", "dissimilarity", "variance", "entropy"
    return [skimage.graycoprops(matrix, name) for name in names]


def whole_images(data):
    for side in (64, 512, 2048):
        image = photograph(data, side)
        ours = partial(sk.CooccurrenceFeatures(**EIGHT_BITS).fit([image]).transform, [image])
        peers = {
            "scikit-image, 7 statistics": skimage and timed(skimage_cooccurrence, image),
            "mahotas": mahotas and timed(lambda x: mahotas.haralick(x // 8), image),
        }
        race(f"Co-occurrence of the image, four angles, {side}²", ours, peers)
    for side in (64, 512, 2048):
        image = photograph(data, side)
        for n_points, radius in ((8, 1), (24, 3)):
            step = sk.LBPFeatures(n_points=n_points, radii=(radius,)).fit([image])
            peer = skimage and timed(
                skimage.local_binary_pattern, image, n_points, radius, "uniform"
            )
            job = f"LBP, {n_points} points, {side}²"
            race(job, partial(step.transform, [image]), {"scikit-image, codes only": peer})


def opencv_gabor(image, bank):
    """The same filters, cut at three deviations where ours reach four."""
    pixels, maps = image.astype(np.float32), []
    for band in bank.bands_:
        sigma = compute_gabor_sigma(1 / band.scale, bank.bandwidth)
        size = (2 * int(np.ceil(3 * sigma)) + 1,) * 2
        kernels = (
            cv2.getGaborKernel(
                size, sigma, np.radians(band.angle), band.scale, 1, phase, cv2.CV_32F
            )
            for phase in (0, np.pi / 2)
        )
        maps.append(cv2.magnitude(*(cv2.filter2D(pixels, -1, kernel) for kernel in kernels)))
    return maps


def all_bands(bank, image):
    return bank.transform([image])[0]


def gabor(data):
    for side in (64, 512, 2048):
        image = photograph(data, side)
        bank = sk.GaborBank().fit([image])
        peers = {"OpenCV": cv2 and timed(opencv_gabor, image, bank)}
        race(f"24 Gabor magnitudes, {side}²", partial(all_bands, bank, image), peers)


def cells(side, n_cells):
    """Discs of radius 12 around random points, cut where they meet."""
    seeds = np.zeros(side * side, np.int32)
    seeds[np.random.default_rng(0).choice(len(seeds), n_cells, False)] = np.arange(n_cells) + 1
    seeds = seeds.reshape(side, side)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    return np.where(distance <= 12, seeds[tuple(nearest)], 0)


def mahotas_cells(image, labels):
    grey = image // 8 + 1
    boxes = enumerate(ndimage.find_objects(labels), 1)
    return [mahotas.haralick(grey[box] * (labels[box] == n), ignore_zeros=True) for n, box in boxes]


def nyxus_cells(image, labels):
    """The same 14 statistics at four angles."""
    names = "ASM CONTRAST CORRELATION VARIANCE IDM SUMAVERAGE SUMVARIANCE SUMENTROPY ENTROPY"
    names += " DIFVAR DIFENTRO INFOMEAS1 INFOMEAS2 DIS"
    wanted = [f"GLCM_{name}" for name in names.split()]
    extractor = nyxus.Nyxus(wanted, coarse_gray_depth=32, n_feature_calc_threads=1)
    return extractor.featurize(image, labels)


def regions(data):
    for side, n_cells in ((256, 80), (2048, 5000)):
        image, labels = photograph(data, side), cells(side, n_cells)
        ours = partial(sk.region_features, sk.CooccurrenceFeatures(**EIGHT_BITS), image, labels)
        peers = {
            "a loop over mahotas": mahotas and timed(mahotas_cells, image, labels),
            "nyxus": nyxus and timed(nyxus_cells, image, labels),
        }
        race(f"Haralick features of {n_cells:,} cells, {side}²", ours, peers)


def each_band(bank, image):
    subbands = bank.transform([image])
    for _ in subbands.named_bands(subbands.images[0]):
        pass


def contourlets(data):
    for side in (64, 512, 4096):
        image = photograph(data, side).astype(np.float32)
        peers = {"`wavedec2`": timed(lambda x: pywt.wavedec2(x, "db4", level=3), image)}
        race(f"Contourlet (5,), {side}²", partial(contourlet, image, (5,)), peers)
        peers = {"`swt2`, 12 bands": timed(pywt.swt2, image, "db4", 3)}
        race(f"Nonsubsampled, 33 bands, {side}²", partial(contourlet, image, (5,), False), peers)
    ours = partial(each_band, sk.ContourletBank().fit([image]), image)
    race(f"The same from `ContourletBank`, one band at a time, {side}²", ours, {})


PARTS = {part.__name__: part for part in (windows, whole_images, gabor, regions, contourlets)}

if __name__ == "__main__":
    arguments = report.parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = arguments.parse_args()
    if cv2:
        cv2.setNumThreads(1)
    report.print_race_header()
    for part in options.only:
        PARTS[part](options.data)
