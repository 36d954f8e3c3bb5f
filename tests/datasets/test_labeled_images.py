import json
import pickle
import tracemalloc

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sktexture import DistributionFeatures, OGDFBank
from sktexture.datasets import list_images, load_image_folder, load_labeled_images
from sktexture.io import write_image


def save_image(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path)


def write_dataset(root, images, labels):
    """Write images and maps. Image k is 16 + k pixels wide, and its map is constantly k."""
    rng = np.random.default_rng(0)
    for k, name in enumerate(images.split(",")):
        save_image(root / name, rng.integers(0, 256, (16, 16 + k), np.uint8))
    for k, name in enumerate(labels.split(",")):
        save_image(root / name, np.full((16, 16 + k), k, np.uint8))
    for directory in {(root / name).parent for name in f"{images},{labels}".split(",")}:
        for sidecar in (".DS_Store", "Thumbs.db", "._a.png", "a.tif.aux.xml", "a.json"):
            (directory / sidecar).write_text('{"exposure": 1}')


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("a.tif,b.jpg", "a.png,b.png"),
        ("a.TIF,B.tif", "A_Mask.PNG,b-label.tif"),
        ("a.tif,a_1.tif", "a.tif.png,a_1.tif_mask.png"),
        ("a.ome.tif,b.v2.tif", "mask_a.png,b.v2_gt.png"),
        ("c1.05.png,c1.5.png", "c1.05_mask.png,c1.5_mask.png"),
        ("t+5.png,t-5.png", "t+5_mask.png,t-5_mask.png"),
        ("img_1.png,img_10.png", "mask_001.png,mask_010.png"),
        ("a.png,a_b.png", "a_Simple Segmentation.tif,a_b_Simple Segmentation.tif"),
        ("21_training.tif,22_training.tif", "21_manual1.png,22_manual1.png"),
        ("x/1.png,y/1.png", "x/1_mask.png,y/1_mask.png"),
        ("x/1.png,y/2.png", "1.png,2.png"),
        ("é.png,試料.png", "e\u0301.png,試料_mask.png"),
    ],
)
def test_two_directories_are_paired_by_name(tmp_path, images, labels):
    write_dataset(tmp_path, "i/" + images.replace(",", ",i/"), "l/" + labels.replace(",", ",l/"))
    loaded, maps = load_labeled_images(tmp_path / "i", tmp_path / "l")
    assert sorted(int(labels.max()) for labels in maps) == [0, 1]
    assert [16 + labels.max() for labels in maps] == [image.shape[1] for image in loaded]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("images", "labels", "directory"),
    [
        ("a.png,b.png", "a_mask.png,b_mask.png", None),
        ("a.jpg,b.tif", "a.png,b.png", "."),
        ("seg_1.png,seg_2.png", "seg_1_labels.png,seg_2_labels.png", None),
        ("images/a.png,images/b.png", "masks/a.png,masks/b.png", None),
        ("a/img.png,b/img.png", "a/label.png,b/label.png", None),
        ("a.png,b.png", "drawn/a.png,drawn/b.png", "drawn"),
    ],
)
def test_one_directory_contains_images_and_labels(tmp_path, images, labels, directory):
    write_dataset(tmp_path, images, labels)
    _, maps, paths = load_labeled_images(
        tmp_path, directory and tmp_path / directory, return_paths=True
    )
    assert paths == [tmp_path / name for name in images.split(",")]
    assert [labels.max() for labels in maps] == [0, 1]


def test_unmatched_files_give_warnings(tmp_path):
    write_dataset(tmp_path, "i/a.png,i/b.png", "l/a.png,l/b_2.png")
    with pytest.warns(UserWarning) as records:
        _, maps = load_labeled_images(tmp_path / "i", tmp_path / "l")
    assert ["'b_2.png'" in str(records[0].message), "'b.png'" in str(records[1].message)] == [1, 1]
    assert [np.ma.count(labels) for labels in maps] == [256, 0]


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        ("i/a.png", "l/a.png,l/a_mask.png", r"two label files.*a\.png.*a_mask\.png"),
        ("i/a.png,i/a.tif", "l/a.png", r"matches each of.*a\.png.*a\.tif"),
        ("i/x/1.png,i/y/1.png", "l/1.png", "matches each"),
        ("i/x/1.png", "l/y/1.png", "No label file is named after"),
        ("i/a_1.png", "l/a_2.png", "No label file is named after"),
        ("i/a.png,i/b.png", "l/b.png,l/a.png", r"a\.png' have 17 x 16"),
    ],
)
def test_ambiguous_pairs_are_rejected(tmp_path, images, labels, message):
    write_dataset(tmp_path, images, labels)
    with pytest.raises(ValueError, match=message):
        load_labeled_images(tmp_path / "i", tmp_path / "l")


def make_palette_image(indices, colors):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colors).tolist())
    return image


HALVES = np.arange(256).reshape(16, 16) // 128
RED_BLUE, BLACK_WHITE = np.uint8([[255, 0, 0], [0, 0, 255]]), np.uint8([[0] * 3, [255] * 3])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (make_palette_image(HALVES, RED_BLUE), make_palette_image(HALVES, RED_BLUE), HALVES),
        (make_palette_image(HALVES, RED_BLUE), HALVES.astype(np.uint8), HALVES),
        (
            make_palette_image(HALVES, RED_BLUE),
            make_palette_image(1 - HALVES, RED_BLUE[::-1]),
            RED_BLUE[HALVES],
        ),
        (make_palette_image(HALVES, RED_BLUE), RED_BLUE[HALVES], RED_BLUE[HALVES]),
        (make_palette_image(HALVES, BLACK_WHITE), BLACK_WHITE[HALVES, 0], 255 * HALVES),
        (BLACK_WHITE[HALVES], BLACK_WHITE[HALVES, 0], 255 * HALVES),
    ],
)
def test_a_class_has_one_label_in_every_file_encoding(tmp_path, first, second, expected):
    for name, labels in (("a", first), ("b", second)):
        save_image(tmp_path / f"{name}.png", np.zeros((16, 16), np.uint8))
        save_image(tmp_path / f"{name}_mask.png", labels)
    assert_array_equal(load_labeled_images(tmp_path)[1], [expected] * 2)


def test_labelme_files_next_to_their_images_and_corrupt_files(tmp_path):
    write_dataset(tmp_path, "a.png,b.png,c.png", "other/z.png")
    (tmp_path / "other" / "z.png").unlink()
    shape = {"label": "rust", "shape_type": "rectangle", "points": [[0, 0], [3, 3]]}
    for name in "ac":
        content = {"shapes": [shape], "imagePath": f".\\{name}.png"}
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    (tmp_path / "b.json").write_text('{"shapes": [')
    with pytest.raises(ValueError, match=r"b\.json"):
        load_labeled_images(tmp_path)
    errors = []
    _, maps = load_labeled_images(tmp_path, on_error=errors.append)
    assert [labels.compressed().tolist() for labels in maps] == [["rust"] * 16] * 2
    assert len(errors) == 1


@pytest.mark.filterwarnings("ignore:No labels")
@pytest.mark.parametrize("classes", [[0, 1, 2], ["a", "b", "c"]])
def test_lazy_and_loaded_files_train_the_same_segmenter(tmp_path, segmenter, mosaic, classes):
    image, ground_truth = mosaic[0], np.array(classes)[mosaic[1]]
    for name in ("a.tif", "b.tif"):
        write_image(tmp_path / name, image)
    write_image(tmp_path / "a_mask.png", ground_truth)
    expected = clone(segmenter).fit([image], [ground_truth]).predict_proba([image])[0]
    for lazy in (False, True):
        images, maps = pickle.loads(pickle.dumps(load_labeled_images(tmp_path, lazy=lazy)))
        assert_array_equal(segmenter.fit(images, maps).predict_proba(images)[1], expected)
        assert segmenter.classes_.tolist() == classes


def test_a_lazy_directory_gives_the_same_features_in_little_memory(tmp_path, rng):
    for k in range(40):
        write_image(tmp_path / f"{k}.tif", rng.normal(size=(128, 128)))
        (tmp_path / "ab"[k % 2]).mkdir(exist_ok=True)
        (tmp_path / f"{k}.tif").rename(tmp_path / "ab"[k % 2] / f"{k}.tif")
    pipeline = make_pipeline(
        OGDFBank(scales=(1,), n_orientations=1), DistributionFeatures("gaussian")
    )
    expected = pipeline.fit_transform(load_image_folder(tmp_path)[0])
    tracemalloc.start()
    images, _, paths = load_image_folder(tmp_path, lazy=True, return_paths=True)
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < 10 * 128 * 128 * 8
    assert_array_equal(pipeline.fit_transform(images), expected)
    assert paths == list_images(tmp_path)


def test_qupath_exports_are_paired_by_name(tmp_path):
    for size, name in enumerate(("a", "b"), 3):
        save_image(tmp_path / f"images/{name}.png", np.zeros((16, 16), np.uint8))
        ring = [[0, 0], [size, 0], [size, size], [0, size], [0, 0]]
        feature = {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {"objectType": "annotation", "classification": {"name": "Tumor"}},
        }
        (tmp_path / f"{name}.png.json").write_text(json.dumps([feature]))
    _, maps = load_labeled_images(tmp_path / "images", tmp_path)
    assert [labels.compressed().tolist() for labels in maps] == [["Tumor"] * 9, ["Tumor"] * 16]


def test_directory_names_match_across_unicode_forms(tmp_path):
    write_dataset(tmp_path, "i/caf\u00e9/1.png,i/z/1.png", "l/cafe\u0301/1.png,l/z/1.png")
    assert [labels.max() for labels in load_labeled_images(tmp_path / "i", tmp_path / "l")[1]] == [
        0,
        1,
    ]


def test_the_file_of_a_resampled_lazy_map_is_not_replaced(tmp_path):
    for name, size in (("a.tif", 32), ("a_mask.tif", 16)):
        transform = rasterio.Affine(32 / size, 0, 500_000, 0, -32 / size, 4_200_000)
        options = {"crs": "EPSG:32610", "transform": transform, "dtype": "uint8"}
        with rasterio.open(tmp_path / name, "w", "GTiff", size, size, 1, **options) as file:
            file.write(np.eye(size, dtype=np.uint8), 1)
    _, (labels,) = load_labeled_images(tmp_path, lazy=True)
    with pytest.raises(FileExistsError, match="destroy the input"):
        write_image(tmp_path / "a_mask.tif", labels, overwrite=True)


@pytest.mark.parametrize(("slice_count", "expected"), [(5, 2), (1, 0)])
def test_page_selects_the_slice_of_a_label_stack(tmp_path, slice_count, expected):
    stack = np.indices((5, 20, 20), np.uint8)[0]
    for name, array in (("a.tif", stack + 100), ("a_mask.tif", stack[:slice_count])):
        tifffile.imwrite(tmp_path / name, array, imagej=True, metadata={"axes": "ZYX"})
    (image,), (labels,) = load_labeled_images(tmp_path, page=2)
    assert (image == 102).all()
    assert (labels == expected).all()


@pytest.mark.parametrize("gray_level", [1, 200])
def test_a_gray_file_among_color_files_holds_colors_unless_it_holds_numbers(tmp_path, gray_level):
    mask = np.eye(8, dtype=np.uint8)
    for stem, labels in (("a", mask[..., None] * np.uint8([255, 0, 0])), ("b", mask * gray_level)):
        Image.fromarray(mask).save(tmp_path / f"{stem}.png")
        Image.fromarray(labels).save(tmp_path / f"{stem}_mask.png")
    if gray_level == 1:
        with pytest.raises(ValueError, match="same encoding"):
            load_labeled_images(tmp_path)
    else:
        assert load_labeled_images(tmp_path)[1][1][0, :2].tolist() == [[200] * 3, [0] * 3]
