"""Run the installed ``sktexture`` command in the working directory, and check its label maps."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import sktexture
from sktexture.datasets import make_mosaic, make_textures

MIN_ACCURACY = 0.9


def run_command(command: str) -> str:
    executable = Path(sys.executable).with_name("sktexture")
    return subprocess.check_output([executable, *command.split()], text=True)


def write_png(directory: str, image: np.ndarray) -> None:
    Path(directory).mkdir()
    Image.fromarray(image.astype(np.uint8)).save(Path(directory, "a.png"))


def main() -> None:
    assert Path(sktexture.__file__).is_relative_to(sys.prefix), "The wheel is not being imported."
    textures, _ = make_textures(n_classes=3, n_per_class=1, size=192, random_state=0)
    textures = np.clip(128 + 30 * (textures - textures.mean()) / textures.std(), 0, 255)
    image, truth = make_mosaic(textures, random_state=0)
    write_png("train", image)
    write_png("strokes", np.where(np.arange(len(truth))[:, None] % 24 < 2, truth, 255))
    image, truth = make_mosaic(textures[:, ::-1, ::-1], random_state=1)
    write_png("test", image)
    write_png("truth", truth)

    run_command("train train --labels strokes --unlabeled 255 -o model.skops")
    run_command("predict model.skops test -o maps")
    accuracy = np.mean(np.asarray(Image.open("maps/a.png")) == truth)
    assert accuracy > MIN_ACCURACY, f"The accuracy is only {accuracy:.4f}."
    report = run_command("evaluate model.skops test --labels truth")
    assert f"accuracy: {accuracy:.4f}" in report, report
    print(report)


if __name__ == "__main__":
    main()
