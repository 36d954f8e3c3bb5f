"""Time every command on a small and a large input, with its peak memory. Needs Linux or macOS.

The inputs are made from scikit-image's photographs. Each command runs as its own process, so the
times include starting Python and loading the model. The small inputs run twice, and the first run,
which may compile, is not shown.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# For each size: the number and side of the images in a folder, and the side of the scene.
SIZES = {"small": (12, 256, 512), "large": (900, 256, 8192)}
COMMANDS = {
    "help": ["--help"],
    "classify": [
        "train classes -o classifier.skops",
        "predict classifier.skops classes -o classified",
        "evaluate classifier.skops classes",
    ],
    "segment": [
        "train images --labels masks -o masks.skops",
        "predict masks.skops images -o segmented",
        "evaluate masks.skops images --labels masks",
    ],
    "scene": [
        "train scene.tif --labels fields.gpkg -o scene.skops",
        "predict scene.skops scene.tif -o mapped",
        "predict scene.skops scene.tif --confidence --probabilities -o mapped",
        "evaluate scene.skops scene.tif --labels fields.gpkg",
    ],
    "clusters": [
        "train scene.tif --clusters 3 -o clusters.skops",
        "predict clusters.skops scene.tif -o clustered",
    ],
    "defects": [
        "train classes/grass --defects -o detector.skops",
        "predict detector.skops classes -o inspected",
        "evaluate detector.skops classes --good grass",
    ],
    "features": [
        "features classes -o features.csv",
        "features scene.tif --set cooccurrence --window 15 --bands *contrast* -o bands",
    ],
}


def make_inputs(folder, n_images, side, scene_side):
    import numpy as np
    import pyogrio
    import rasterio
    import shapely

    from sktexture.datasets import load_sample_textures, make_mosaic
    from sktexture.io import write_image

    (photographs, names), rng = load_sample_textures(tile_size=None), np.random.default_rng(0)
    for name in ("images", "masks", *(f"classes/{name}" for name in names)):
        (folder / name).mkdir(parents=True)
    for number in range(n_images):
        top, left = rng.integers(512 - side, size=2)
        crops = photographs[:, top : top + side, left : left + side]
        write_image(folder / f"classes/{names[number % 3]}/{number}.png", crops[number % 3])
        if number % 3 == 0:
            image, truth = make_mosaic(crops, random_state=number)
            write_image(folder / f"images/{number}.png", image)
            write_image(folder / f"masks/{number}_mask.png", truth)

    # A chequerboard of 6 x 6 fields, with a polygon in the middle of each.
    step, corners = scene_side // 6 + 1, np.indices((6, 6)).reshape(2, -1)
    rows, columns = np.ogrid[:scene_side, :scene_side]
    scene = photographs[(rows // step + columns // step) % 3, rows % 512, columns % 512]
    place = {"crs": "EPSG:32610", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4.2e6)}
    with rasterio.open(
        folder / "scene.tif", "w", "GTiff", *scene.shape, 1, dtype="uint8", tiled=True, **place
    ) as file:
        file.write(scene, 1)
    y, x = (corners + 0.4) * step * [[-1], [1]] + [[4.2e6], [5e5]]
    fields = shapely.to_wkb(shapely.buffer(shapely.points(x, y), step / 4))
    labels = [names[corners.sum(axis=0) % 3].astype(object)]
    pyogrio.raw.write(
        folder / "fields.gpkg", fields, labels, ["class"], geometry_type="Polygon", crs=place["crs"]
    )


def measure(command, folder, jobs):
    """Seconds on the clock, seconds of CPU, and the megabytes of the largest process."""
    extra = [] if command == "--help" else ["--quiet", "--overwrite", "--jobs", str(jobs)]
    arguments = [sys.executable, "-m", "sktexture", *command.split(), *extra]
    start = time.perf_counter()
    process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"'{command}' failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(COMMANDS)}; by default all")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    for size in options.sizes:
        n_images, side, scene_side = SIZES[size]
        print(
            f"\n{size}: {n_images} images in classes and {n_images // 3} with masks, of {side} x "
            f"{side}; a scene of {scene_side} x {scene_side}\n"
        )
        print("| Command | Seconds | CPU seconds | Peak MB |\n| --- | --- | --- | --- |")
        with tempfile.TemporaryDirectory() as folder:
            # In another process, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(make_inputs, Path(folder), *SIZES[size]).result()
            for command in (
                c for section in options.sections or COMMANDS for c in COMMANDS[section]
            ):
                for _ in range(2 if size == "small" else 1):
                    seconds, cpu, megabytes = measure(command, folder, options.jobs)
                print(f"| `{command}` | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
