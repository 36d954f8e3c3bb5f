"""COCO JSON files as label maps."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pycocotools import mask as coco_mask

from sktexture.datasets import load_labeled_images
from sktexture.io import read_labels, read_polygons, write_image

SHAPE = (40, 60)
CATEGORIES = [
    {"id": 7, "name": "rust", "supercategory": "damage"},
    {"id": 3, "name": "crack", "supercategory": "damage"},
]


def make_box(left, top, right, bottom):
    return [left, top, right, top, right, bottom, left, bottom]


def encode_mask(mask, is_compressed=True):
    if is_compressed:
        counts = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    else:
        changes = np.flatnonzero(np.diff(mask.ravel("F").astype(int), prepend=0))
        counts = np.diff([0, *changes, mask.size]).tolist()
    return {"size": mask.shape, "counts": counts}


def write_coco(path, annotations, file_names=("a.png",)):
    """Write (image index, category ID, segmentation) triples. Annotation IDs start at 100."""
    content = {
        "images": [
            {"id": index, "file_name": name, "height": SHAPE[0], "width": SHAPE[1]}
            for index, name in enumerate(file_names)
        ],
        "categories": CATEGORIES,
        "annotations": [
            {
                "id": key,
                "image_id": image_id,
                "category_id": category_id,
                "segmentation": segmentation,
                "iscrowd": int(isinstance(segmentation, dict)),
            }
            for key, (image_id, category_id, segmentation) in enumerate(annotations, 100)
        ],
    }
    path.write_text(json.dumps(content))
    return path


def write_images(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_image(root / name, np.zeros(SHAPE, np.uint8))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("density", [0.002, 0.5, 0.998, 1])
def test_rle_masks_are_decoded_exactly(tmp_path, rng, is_compressed, density):
    mask = rng.random(SHAPE) < density
    path = write_coco(tmp_path / "a.json", [(0, 7, encode_mask(mask, is_compressed))])
    labels = pickle.loads(pickle.dumps(read_labels(path, background="steel", lazy=True)))
    assert_array_equal(labels[:], np.where(mask, "rust", "steel"))
    assert_array_equal(labels[5:9, 7:30], np.where(mask, "rust", "steel")[5:9, 7:30])


def test_islands_take_precedence_and_other_overlaps_are_unlabeled(tmp_path):
    annotations = [
        (0, 3, [make_box(5, 5, 10, 10)]),
        (0, 7, [make_box(0, 0, 30, 30), make_box(50, 30, 60, 40)]),
        (0, 3, [make_box(25, 0, 40, 10)]),
        (0, 3, [make_box(38, 0, 45, 10)]),
    ]
    path = write_coco(tmp_path / "a.json", annotations)
    expected = np.zeros(SHAPE, int)
    expected[:30, :30] = expected[30:, 50:] = 7
    expected[5:10, 5:10] = expected[:10, 25:45] = 3
    expected[:10, 25:30] = -1
    with pytest.warns(UserWarning, match=r"1 pair.*id \(101, 102\)"):
        labels = read_polygons(path, np.zeros(SHAPE), field="id", background=0)
    assert_array_equal(labels[:].filled(-1), expected)


VALID_RLE = encode_mask(np.tri(*SHAPE, dtype=bool))


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ((0, 3, VALID_RLE | {"counts": VALID_RLE["counts"][:9]}), "malformed"),
        ((0, 3, VALID_RLE | {"counts": "é?P"}), "malformed"),
        ((0, 3, VALID_RLE | {"counts": [2500, -100]}), "malformed"),
        ((0, 3, VALID_RLE | {"size": SHAPE[::-1]}), "malformed"),
        ((0, 3, [[30, 5, 50, 5, 50]]), "malformed"),
        ((0, 3, [make_box(30, 5, float("nan"), 20)]), "non-finite"),
        ((0, 3, [[30, 5, 50, 25]]), "degenerate"),
        ((0, 3, encode_mask(np.zeros(SHAPE, bool))), "degenerate"),
        ((0, 3, [make_box(130, 5, 150, 20)]), "outside"),
        ((0, 3, []), "without a polygon"),
        ((0, 4, [make_box(30, 5, 50, 20)]), "without a class"),
        ((9, 3, [make_box(30, 5, 50, 20)]), "images that were not found"),
    ],
)
def test_invalid_annotations_are_skipped_with_a_warning(tmp_path, annotation, message):
    path = write_coco(tmp_path / "a.json", [(0, 7, [make_box(0, 0, 9, 9)]), annotation])
    with pytest.warns(UserWarning, match=f"1 annotation.*{message}.*id 101"):
        assert read_labels(path).compressed().tolist() == ["rust"] * 81


@pytest.mark.parametrize("labels", ["images/coco.json", "images", None])
def test_one_file_labels_many_images(tmp_path, labels):
    write_images(tmp_path / "images", ["x/1.png", "x/2.png", "y/1.png", "y/2.png", "y/é.tif"])
    names = ["C:\\data\\y\\1.png", "x/1.png", "e\u0301.jpg", "x/2.png", "absent.png"]
    annotations = [(index, 7, [make_box(0, 0, 10, index + 1)]) for index in (0, 1, 2, 4)]
    write_coco(tmp_path / "images/coco.json", annotations, names)
    with (
        pytest.warns(UserWarning, match="not found.*id 103"),
        pytest.warns(UserWarning, match=r"No labels.*2\.png"),
    ):
        _, maps = load_labeled_images(
            tmp_path / "images", labels and tmp_path / labels, background="steel"
        )
    assert [np.sum(m.filled("") == "rust") for m in maps] == [20, 0, 10, 0, 30]
    assert [m.count() for m in maps] == [2400, 2400, 2400, 0, 2400]


@pytest.mark.filterwarnings("error")
def test_read_labels_selects_an_image_by_name(tmp_path):
    annotations = [(0, 7, [make_box(0, 0, 9, 9)]), (1, 3, [make_box(0, 0, 5, 5)])]
    path = write_coco(tmp_path / "a.json", annotations, ["a.png", "b.png"])
    assert read_labels(path, image="b.png").compressed().tolist() == ["crack"] * 25
    with pytest.raises(ValueError, match="describes 2 images"):
        read_labels(path)


@pytest.mark.parametrize(
    ("image_names", "file_names", "segmentation", "message"),
    [
        (["x/a.png", "y/a.png"], ["a.png"], VALID_RLE, "ambiguous"),
        (["a.png"], ["x/a.png", "y/a.png"], VALID_RLE, "ambiguous"),
        (["a.png"], ["b.png"], VALID_RLE, r"none of its file names, such as 'b\.png'"),
        (["a.png"], ["a.png"], [], "none of its annotations.*without a polygon"),
    ],
)
def test_unusable_files_are_rejected(tmp_path, image_names, file_names, segmentation, message):
    write_images(tmp_path, image_names)
    path = write_coco(tmp_path / "coco.json", [(0, 7, segmentation)], file_names)
    with pytest.raises(ValueError, match=message):
        load_labeled_images(tmp_path, path)


def test_a_resized_image_is_rejected(tmp_path):
    with pytest.raises(ValueError, match=r"shape \(40, 60\), but the image has \(20, 30\)"):
        read_polygons(write_coco(tmp_path / "a.json", [(0, 7, VALID_RLE)]), np.zeros((20, 30)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks_and_mixed_id_types_are_read(tmp_path, encoding):
    path = write_coco(tmp_path / "a.json", [(0.0, "7", [make_box(0, 0, 9, 9)])])
    path.write_text(path.read_text(), encoding)
    assert read_labels(path).compressed().tolist() == ["rust"] * 81
