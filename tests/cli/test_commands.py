import errno
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.features import shapes
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from sktexture import CooccurrenceFeatures, Defect, make_texture_segmenter, recipes
from sktexture.cli import _inference, main
from sktexture.datasets import make_mosaic, make_textures
from sktexture.io import GeoTIFF, load_model, read_image, read_labels, save_model

GEOREFERENCE = {
    "crs": "EPSG:32610",
    "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_200_000),
}


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """A function that runs a command in `tmp_path`, checks its exit status and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_command(command, expected_status=0):
        status, output = main([*command.split(), "-q"]), "".join(capsys.readouterr())
        assert status == expected_status, output
        return output

    return run_command


def scale_to_uint8(image):
    return np.clip(128 + 30 * (image - image.mean()) / image.std(), 1, 255).astype(np.uint8)


def save_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def save_scene(path, image):
    with rasterio.open(
        path, "w", "GTiff", *image.shape[::-1], 1, dtype="uint8", nodata=0, **GEOREFERENCE
    ) as file:
        file.write(image, 1)


@pytest.fixture
def class_directories(tmp_path):
    images, labels = make_textures(n_classes=2, n_per_class=6, size=48, random_state=0)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        save_image(
            tmp_path / "classes" / ("=rough", "smooth")[label] / f"{index}.png",
            scale_to_uint8(image),
        )


@pytest.fixture
def scene(tmp_path):
    textures, _ = make_textures(n_classes=2, n_per_class=1, size=64, random_state=0)
    image, truth = make_mosaic(textures, random_state=0)
    save_image(tmp_path / "images" / "a.png", image := scale_to_uint8(image))
    return image, truth


@pytest.fixture
def model(tmp_path, segmenter, scene):
    save_model(segmenter.fit(*zip(scene)), tmp_path / "model")
    return segmenter


def test_the_module_runs_and_help_lists_the_commands():
    result = subprocess.run(
        [sys.executable, "-m", "sktexture", "--help"], capture_output=True, check=True
    )
    assert all(name in result.stdout for name in (b"train", b"predict", b"evaluate", b"features"))


def test_help_imports_no_numerical_library():
    code = "import sys, sktexture.cli; assert not {'numpy', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_classifying_continues_after_invalid_files(tmp_path, run_cli, class_directories):
    (tmp_path / "classes" / "smooth" / "broken.png").write_text("no picture")
    save_image(tmp_path / "classes" / "smooth" / "tiny.png", np.zeros((3, 3), np.uint8))
    for command in (
        "train classes -o model",
        "predict model classes -o out",
        "evaluate model classes -o s.csv",
    ):
        errors = [line for line in run_cli(command, 1).splitlines() if "error" in line]
        assert len(errors) == 2 and "broken.png" in errors[0] and "tiny.png" in errors[1]
    table = pd.read_csv("out/predictions.csv")
    images = [read_image(f"classes/{name.lstrip(chr(39))}") for name in table["image"]]
    assert table["class"].tolist() == ["'=rough"] * 6 + ["smooth"] * 6
    assert_allclose(
        table[["p_=rough", "p_smooth"]], load_model("model").predict_proba(images), atol=1e-5
    )
    assert pd.read_csv("s.csv").filter(regex="^as_").to_numpy().tolist() == [[6, 0], [0, 6]]


def test_train_predict_and_evaluate_in_fresh_processes(tmp_path, scene):
    def run_process(command):
        arguments = [sys.executable, "-m", "sktexture", *command.split()]
        process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0 and "warning" not in process.stderr, process.stderr
        return process.stdout

    image, truth = scene
    strokes = np.where(np.arange(64)[:, None] % 16 < 2, truth + 1, 0).astype(np.uint8)
    save_image(tmp_path / "strokes" / "a_mask.png", strokes)
    save_image(tmp_path / "truth" / "a.png", (truth + 1).astype(np.uint8))
    run_process("train images --labels strokes --unlabeled 0 -o model")
    run_process("predict model images -o out --class-names ore,rock")
    segmenter = make_texture_segmenter().set_params(unlabeled=0).fit([image], [strokes])
    (expected,) = segmenter.predict([image])
    assert_array_equal(Image.open(tmp_path / "out/a.png"), expected)
    fractions = pd.read_csv(tmp_path / "out/area_fractions.csv")
    assert fractions["rock"][0] == pytest.approx(np.mean(expected == 2))
    accuracy = np.mean(expected == truth + 1)
    assert f"accuracy: {accuracy:.4f}" in run_process("evaluate model images --labels truth")


def test_polygons_give_a_georeferenced_map_of_names(
    tmp_path, run_cli, scene, segmenter, monkeypatch
):
    monkeypatch.setattr(recipes, "make_texture_segmenter", lambda: segmenter)
    image, truth = scene[0].copy(), scene[1]
    image[:5] = 0
    save_scene("bay.tif", image)
    features = [
        {
            "type": "Feature",
            "geometry": geometry,
            "properties": {"id": 1, "cover": "ab"[int(value)]},
        }
        for geometry, value in shapes(truth.astype(np.uint8), transform=GEOREFERENCE["transform"])
    ]
    (tmp_path / "f.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    assert "--field" in run_cli("train bay.tif --labels f.geojson -o model", 1)
    run_cli("train bay.tif --labels f.geojson --field cover -o model")
    run_cli("predict model bay.tif --confidence -o out")
    (expected,) = segmenter.fit([GeoTIFF("bay.tif")], [np.array(["a", "b"])[truth]]).predict(
        [GeoTIFF("bay.tif")]
    )
    assert_array_equal(read_labels("out/bay.tif").filled(""), expected)
    with rasterio.open("out/bay_confidence.tif") as file:
        assert (file.crs, file.transform) == tuple(GEOREFERENCE.values())


def test_a_slide_gets_a_tiff_map(run_cli, scene, model):
    Image.fromarray(scene[0]).save("slide.svs", "TIFF")
    run_cli("predict model slide.svs -o out")
    assert_array_equal(read_labels("out/slide.tif"), model.predict([scene[0]])[0])


def test_color_labels_are_predicted_as_colors(run_cli, scene, segmenter):
    painted = np.uint8([[200, 0, 0], [0, 90, 0]])[scene[1]]
    save_model(segmenter.fit([scene[0]], [painted]), "model")
    run_cli("predict model images/a.png -o out")
    assert_array_equal(Image.open("out/a.png"), segmenter.predict([scene[0]])[0])


def test_existing_files_and_inputs_are_not_replaced(tmp_path, run_cli, scene, model):
    save_image(tmp_path / "out" / "a.png", np.zeros((2, 2), np.uint8))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "--overwrite" in run_cli("predict model images -o out", 1)
    assert "--overwrite" in run_cli("train images --labels out -o model", 1)
    assert "input" in run_cli("predict model images -o images --overwrite", 1)
    assert "input" in run_cli("evaluate model images --labels out -o model --overwrite", 1)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    run_cli("predict model images -o out --overwrite")
    assert read_image("out/a.png").shape == (64, 64)


def test_jobs_mirror_subdirectories_and_skip_collisions_and_earlier_outputs(
    tmp_path, run_cli, scene, model
):
    for name in ("A.jpg", "x/a.png", "x/b.v2.png", "y/a.tif", "z.png"):
        save_image(tmp_path / "images" / name, scene[0])
    save_image(tmp_path / "images" / "colour.png", np.dstack([scene[0], ~scene[0], scene[0]]))
    for _ in range(2):
        collision, colour = run_cli(
            "predict model images -o images/out -j 2 --overwrite", 1
        ).splitlines()
    assert "A.jpg" in collision and "a.png" in collision and "colour.png' has 3 channel" in colour
    names = ["x/a.png", "x/b.v2.png", "y/a.tif", "z.png"]
    assert pd.read_csv("images/out/area_fractions.csv")["image"].tolist() == names
    assert len(list(tmp_path.glob("images/out/**/[!.]*.*"))) == 5
    for name in names:
        assert_array_equal(read_image(f"images/out/{name}"), model.predict([scene[0]])[0])


def test_features_as_rows_and_as_bands(run_cli, scene):
    save_scene("bay.tif", scene[0])
    run_cli("features images bay.tif -o rows.csv")
    expected = CooccurrenceFeatures(value_range=(0, 255), pooling="mean").fit_transform([scene[0]])
    assert_allclose(pd.read_csv("rows.csv").filter(like="cooccurrence"), expected.repeat(2, axis=0))
    run_cli("features bay.tif --set lbp --window 9 --bands *pattern[12]* -o bands")
    bands = GeoTIFF("bands/bay.tif")
    assert [name.split("pattern")[1][0] for name in bands.band_names] == ["1", "2"]
    assert bands.georeference.crs == GEOREFERENCE["crs"]


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        ("train absent -o new", "'absent': No such file"),
        ("train images -o new", "--labels"),
        ("train images --unlabeled 0 -o new", "--unlabeled applies only with --labels"),
        ("train images --labels images -o new", "no label files"),
        ("predict images/a.png images -o out", "is not a sktexture model"),
        ("predict model images -o model", "is a file"),
        ("predict model images -o out --class-names a", "each of the classes [0, 1]"),
        ("evaluate model images", "--labels"),
        ("features images --window 9 --bands absent -o out", "No feature is named 'absent'"),
    ],
)
def test_a_usage_error_prints_one_line(run_cli, model, command, expected_text):
    (line,) = run_cli(command, 1).splitlines()
    assert expected_text in line


def test_good_parts_give_heat_maps_verdicts_and_defects(tmp_path, run_cli, rng):
    images = rng.normal(120, 10, (8, 64, 64)).astype(np.uint8)
    images[7, 20:28, 40:48] -= 60
    for index, image in enumerate(images[:7]):
        save_image(tmp_path / "parts" / "good" / f"{index}.png", image)
    (tmp_path / "parts" / "bad").mkdir()
    save_scene("parts/bad/7.tif", images[7])
    assert "defective parts too" in run_cli("train parts --defects -o model", 1)
    run_cli("train parts/good --defects --false-alarm-rate 0.2 -o model")
    run_cli("predict model parts -o out")
    detector, order = load_model("model"), [7, *range(7)]
    assert_array_equal(read_image("out/bad/7.tif"), detector.anomaly_maps([images[7]])[0])
    verdicts, defects = pd.read_csv("out/verdicts.csv"), pd.read_csv("out/defects.csv")
    assert_array_equal(verdicts["verdict"] == "good", detector.predict(images[order]) == 1)
    expected = [defect for group in detector.find_defects(images[order]) for defect in group]
    assert_allclose(defects[list(Defect._fields)], expected)
    first = defects.iloc[0]
    assert first["score"] == verdicts["peak"][0]
    assert first["image"] == "bad/7.tif" and 20 <= first["row"] < 28 and 40 <= first["column"] < 48
    assert (first["x"], first["y"]) == (
        500_005 + 10 * first["column"],
        4_199_995 - 10 * first["row"],
    )
    assert "auroc: 1.0000" in run_cli("evaluate model parts")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "predict model images -o images/day2",
        "predict model images/a.png -o link",
        "features images --window 9 -o images/day2",
        "features images -o images/b.tif.aux.xml",
        "train images --labels labels -o labels/a.png",
        "train images --labels labels -o labels/b.json",
        "train images --labels labels -o link/day2/a.png",
        "train images --labels fields.shp -o fields.dbf",
        "evaluate model images --labels labels -o labels/a.png",
        "evaluate model images --labels labels -o images/a.png",
        "evaluate model images --labels labels -o images/b.tif.aux.xml",
    ],
)
def test_overwrite_never_replaces_a_file_that_is_read(tmp_path, run_cli, scene, model, command):
    for name in ("images/day2/a.png", "labels/a.png", "images/b.tif", "images/day2/b.tif"):
        save_image(tmp_path / name, scene[0])
    for name in ("labels/b.json", "fields.shp", "fields.dbf", "images/b.tif.aux.xml"):
        (tmp_path / name).write_text("{}")
    (tmp_path / "link").symlink_to("images")
    before = read_files(tmp_path)
    assert "destroy the input" in run_cli(f"{command} --overwrite", 1)
    assert read_files(tmp_path) == before


def test_an_edited_output_among_the_images_is_an_input(tmp_path, run_cli, scene, model):
    run_cli("predict model images -o images/out")
    save_image(tmp_path / "images/out/a.png", scene[0])
    assert "destroy the input" in run_cli("predict model images -o images/out --overwrite", 1)


@pytest.fixture
def segmented_names(tmp_path, run_cli, scene, model, monkeypatch):
    """Interrupt predict after a.png, and between the two outputs of b.png. Log later calls."""
    for name, image in (("b", scene[0].T), ("c", scene[0][::-1])):
        save_image(tmp_path / "images" / f"{name}.png", image)
    names, segment_geotiff = [], _inference.segment_geotiff

    def segment_and_log(segmenter, image, **settings):
        names.append(image.path.stem)
        if names == ["a", "b"] and not (tmp_path / "out/b.png").exists():
            segment_geotiff(segmenter, image, settings["destination"])
            raise KeyboardInterrupt
        return segment_geotiff(segmenter, image, **settings)

    monkeypatch.setattr(_inference, "segment_geotiff", segment_and_log)
    run_cli("predict model images -o out --confidence -j 1", 130)
    names.clear()
    return names


RESUME = "predict model images -o out --confidence -j 1 --resume"


@pytest.mark.parametrize("is_killed", [False, True])
def test_resume_gives_the_outputs_of_a_full_run(tmp_path, run_cli, segmented_names, is_killed):
    if is_killed:  # The record that b.png was written is cut off.
        manifest = tmp_path / "out/.sktexture.jsonl"
        manifest.write_text(manifest.read_text().rpartition('\n["b.png"')[0] + '\n["b.p')
    assert "--resume" in run_cli("predict model images -o out --confidence", 1)
    for _ in range(2):
        run_cli(RESUME)
        assert segmented_names == ["b", "c"]
    run_cli("predict model images -o full --confidence")
    paths = list(tmp_path.glob("full/[!.]*"))
    assert len(paths) == 7
    for path in paths:
        assert (tmp_path / "out" / path.name).read_bytes() == path.read_bytes()


def test_the_table_reports_novelty(tmp_path, run_cli, scene, model):
    images = [scene[0], scene[0] // 16]
    save_image(tmp_path / "images/b.png", images[1])
    run_cli("predict model images -o out --class-names novelty,rock")
    table = pd.read_csv("out/area_fractions.csv").to_numpy()[:, 1:].astype(float)
    assert_allclose(table[:, :2].sum(axis=1), 1)
    assert_allclose(table[:, 2], -model.score_samples(images), rtol=1e-4)
    model.novelty_model_ = None  # As in a file of format 1 or 2.
    save_model(model, "old_model")
    for options in ("", "--resume"):
        run_cli(f"predict old_model images -o old {options}")
        assert pd.read_csv("old/area_fractions.csv")["novelty"].isna().tolist() == [True, True]


@pytest.mark.parametrize("change", ["model", "input", "output", "options"])
def test_resume_does_not_reuse_a_stale_output(tmp_path, run_cli, model, segmented_names, change):
    command = f"{RESUME} --class-names x,y" if change == "options" else RESUME
    if change == "model":
        save_model(model.set_params(tile_size=256), "model", overwrite=True)
    elif change != "options":
        shutil.copy("images/c.png", {"input": "images/a.png", "output": "out/a.png"}[change])
    before = (tmp_path / "out/a.png").read_bytes()
    assert "--overwrite" in run_cli(command, 1)
    assert (tmp_path / "out/a.png").read_bytes() == before
    run_cli(f"{command} --overwrite")
    assert segmented_names.count("a") == 1
    assert pd.read_csv("out/area_fractions.csv")["image"].tolist() == ["a.png", "b.png", "c.png"]


@pytest.mark.parametrize(
    ("command", "output"),
    [("predict model images -o out", "out/a.png"), ("features images -o f.csv", "f.csv")],
)
def test_a_write_error_names_the_output(run_cli, model, monkeypatch, command, output):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    assert f"'{output}': No space left" in run_cli(command, 1)


def test_wrapped_segmenters_are_applied(tmp_path, run_cli, scene, model):
    image, truth = scene
    search = GridSearchCV(model, {"max_samples": [500]}, cv=2).fit([image] * 2, [truth] * 2)
    save_image(tmp_path / "truth/a.png", truth.astype(np.uint8))
    for index, wrapper in enumerate([search, FrozenEstimator(model), make_pipeline(search)]):
        save_model(wrapper, f"model{index}")
        run_cli(f"predict model{index} images -o out{index}")
        (expected,) = wrapper.predict([image])
        assert_array_equal(read_labels(f"out{index}/a.png"), expected)
        output = run_cli(f"evaluate model{index} images --labels truth")
        assert f"accuracy: {np.mean(expected == truth):.4f}" in output
    for unusable, expected_text in [
        (make_pipeline(FunctionTransformer(), search), "steps before its segmenter"),
        (clone(search), "not fitted"),
        ({"model": model}, "cannot predict"),
    ]:
        save_model(unusable, "model", overwrite=True)
        assert expected_text in run_cli("predict model images -o out", 1)


def test_the_advice_for_an_untrusted_type_works(run_cli, scene, segmenter):
    segmenter.set_params(estimator__clf=DecisionTreeClassifier(max_depth=2)).fit(*zip(scene))
    save_model(segmenter, "model")
    advice = run_cli("predict model images -o out", 1).rpartition("pass ")[2].rstrip(".\n")
    run_cli(f"predict model images -o out {advice}")
    assert_array_equal(read_labels("out/a.png"), segmenter.predict([scene[0]])[0])


def test_one_labeled_class_suggests_background(tmp_path, run_cli, scene):
    save_image(tmp_path / "labels/a.png", scene[1].astype(np.uint8))
    assert "--background" in run_cli("train images --labels labels --unlabeled 0 -o model", 1)


def test_file_names_that_resemble_parameters_are_not_rewritten(tmp_path, run_cli, model):
    (tmp_path / "images/page=2 image 0.png").write_text("not an image")
    assert "page=2 image 0.png" in run_cli("predict model images -o out", 1)
