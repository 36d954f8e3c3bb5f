import sys
import unicodedata

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sktexture.datasets import load_image_folder, load_sample_textures, make_mosaic, make_textures


def test_textures_have_zero_mean_and_unit_variance():
    images, labels = make_textures(n_classes=27, n_per_class=2, size=(8, 21), random_state=0)
    assert (images.shape, images.dtype) == ((54, 8, 21), np.float32)
    assert labels.tolist() == sorted(2 * list(range(27)))
    assert_allclose(images.mean(axis=(1, 2)), 0, atol=1e-6)
    assert_allclose(images.std(axis=(1, 2)), 1, rtol=1e-6)


def test_seed_fixes_the_textures():
    first, repeated, other = (make_textures(n_per_class=2, random_state=s)[0] for s in (0, 0, 1))
    assert_array_equal(first, repeated)
    assert len(np.unique(np.concatenate([first, other])[:, 0, 0])) == 16


def compute_features(image):
    """Return rotation-invariant measures of tail weight, scale and directionality."""
    power = np.abs(np.fft.fft2(image)) ** 2
    power /= power.sum()
    frequency = np.fft.fftfreq(64) + 1j * np.fft.fftfreq(64)[:, None]
    harmonics = [abs((power * np.exp(1j * n * np.angle(frequency))).sum()) for n in (2, 4)]
    return [np.abs(image).mean(), np.log((power * np.abs(frequency)).sum()), *harmonics]


def test_all_classes_are_recognized_after_reseeding_and_rotation():
    train, labels = make_textures(n_classes=27, n_per_class=6, random_state=0)
    test, _ = make_textures(n_classes=27, n_per_class=6, random_state=1)
    model = LinearDiscriminantAnalysis().fit([compute_features(image) for image in train], labels)
    assert model.score([compute_features(np.rot90(image)) for image in test], labels) > 0.95


def test_first_classes_have_normal_light_and_heavy_tails():
    images, _ = make_textures(n_classes=3, n_per_class=1, size=256, random_state=0)
    normal, light, heavy = stats.kurtosis(images, axis=(1, 2))
    assert light < -1 and abs(normal) < 0.3 and heavy > 3


@pytest.mark.parametrize(
    "options",
    [{"n_classes": 0}, {"n_classes": 28}, {"n_per_class": 0}, {"size": 7}, {"size": (9, 9, 3)}],
)
def test_bad_texture_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_textures(**options)


@pytest.mark.parametrize("layout", ["voronoi", "patchwork"])
@pytest.mark.parametrize("seed", range(20))
def test_mosaic_takes_each_pixel_from_its_texture(layout, seed):
    rng = np.random.default_rng(seed)
    n_textures, (height, width) = rng.integers(1, 17), rng.integers(4, 40, 2)
    shape = (n_textures, height, width, *[(), (1,), (3,), (9,)][seed % 4])
    textures = rng.uniform(0, 255, shape).astype(["uint8", "int16", "float32"][seed % 3])
    image, label_map = make_mosaic(textures, layout=layout, random_state=seed)
    assert_array_equal(np.unique(label_map), np.arange(n_textures))
    assert_array_equal(image, textures[(label_map, *np.indices((height, width)))], strict=True)
    assert_array_equal(make_mosaic(textures, layout=layout, random_state=seed)[1], label_map)


@pytest.mark.parametrize("layout", ["voronoi", "patchwork"])
@pytest.mark.parametrize("size", [(1, 6), (2, 3)])
def test_every_texture_appears_with_one_pixel_for_each(layout, size):
    _, label_map = make_mosaic(np.zeros((6, 4, 4)), size=size, layout=layout, random_state=0)
    assert sorted(label_map.ravel()) == list(range(6))


@pytest.mark.parametrize("seed", range(5))
def test_voronoi_has_one_large_region_for_each_texture_and_patchwork_more(seed):
    def measure_regions(layout):
        _, label_map = make_mosaic(np.zeros((5, 96, 96)), layout=layout, random_state=seed)
        component_counts = [ndimage.label(label_map == i, np.ones((3, 3)))[1] for i in range(5)]
        return sum(component_counts), np.bincount(label_map.ravel()).min() / label_map.size

    n_regions, min_fraction = measure_regions("voronoi")
    assert n_regions == 5 and min_fraction > 0.04
    assert measure_regions("patchwork")[0] > 8


def test_mosaic_size_defaults_to_what_all_textures_cover_and_repeats_beyond():
    assert make_mosaic([np.zeros((9, 20)), np.zeros((30, 12))])[0].shape == (9, 12)
    texture = np.arange(6).reshape(2, 3)
    assert_array_equal(make_mosaic([texture], size=(4, 9))[0], np.tile(texture, (2, 3)))


def test_mosaic_follows_a_label_map_mixes_gray_with_color_and_keeps_masks():
    gray, color = np.ma.masked_equal([[1, 2], [3, 4]], 4), np.full((2, 2, 3), [7, 8, 9])
    image, label_map = make_mosaic([gray, color], layout=[[1, 0], [0, 0]])
    assert image.tolist() == [[[7, 8, 9], [2, 2, 2]], [[3, 3, 3], [None] * 3]]
    assert label_map.tolist() == [[1, 0], [0, 0]]


@pytest.mark.parametrize(
    ("textures", "options", "message"),
    [
        ([], {}, "empty"),
        (np.zeros((8, 8)), {}, r"Texture 0 has shape \(8,\)"),
        ([np.zeros((8, 8)), np.zeros((8, 8), np.uint8)], {}, "texture 1 is uint8"),
        ([np.zeros((8, 8)), np.zeros((8, 8, 9))], {}, "texture 1 has 9 and texture 0 has 1"),
        (np.zeros((2, 8, 8)), {"layout": "grid"}, "got 'grid'"),
        (np.zeros((2, 8, 8)), {"layout": [[0.0, 1.0]]}, "integer array"),
        (np.zeros((2, 8, 8)), {"layout": [[0, 2]]}, "from 0 to 2.*from 0 to 1"),
        (np.zeros((2, 8, 8)), {"layout": [[-1, 1]]}, "from -1 to 1"),
        (np.zeros((2, 8, 8)), {"layout": [[0, 1]], "size": 8}, "Omit size"),
        (np.zeros((2, 8, 8)), {"size": 1}, "too small for 2"),
    ],
)
def test_bad_mosaic_input_is_rejected(textures, options, message):
    with pytest.raises(ValueError, match=message):
        make_mosaic(textures, **options)


def test_sample_tiles_are_cut_from_the_photographs():
    data = pytest.importorskip("skimage.data")
    photographs, names = load_sample_textures(tile_size=None)
    assert names.tolist() == ["brick", "grass", "gravel"]
    assert_array_equal(photographs, [data.brick(), data.grass(), data.gravel()], strict=True)

    tiles, labels = load_sample_textures(tile_size=(200, 150))
    assert labels.tolist() == ["brick"] * 6 + ["grass"] * 6 + ["gravel"] * 6
    assert_array_equal(tiles[6 + 5], data.grass()[200:400, 300:450])
    assert tiles.flags.writeable
    with pytest.raises(ValueError, match="tile_size == 513"):
        load_sample_textures(tile_size=513)


def test_missing_scikit_image_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.data", None)
    with pytest.raises(ImportError, match=r"sktexture\[samples\]"):
        load_sample_textures()


def write_constant_image(path, value=0, mode="L", size=(6, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, value).save(path)


@pytest.mark.filterwarnings("error")
def test_system_files_case_and_unicode_in_a_class_directory(tmp_path):
    root = tmp_path / ".cache" / "my data [1]"
    crepe = unicodedata.normalize("NFD", "crêpe fin")
    names = [f"{crepe}/a.PNG", f"{crepe}/b é.Tif", "wool/1.bmp", "wool/day.png/0.gif", "wool/z.png"]
    for value, name in reversed(list(enumerate(names))):
        write_constant_image(root / name, value, size=(6 + value, 4))
    for name in ["__MACOSX/wool/1.png", ".trash/1.png", "wool/.ipynb_checkpoints/1.png"]:
        write_constant_image(root / name, 99)
    for name in [".DS_Store", "README.md", "wool/._1.bmp", "wool/Thumbs.db", "wool/README"]:
        (root / name).write_text("not an image")

    images, labels = load_image_folder(str(root))
    assert labels.tolist() == ["crêpe fin"] * 2 + ["wool"] * 3
    for value, image in enumerate(images):
        assert_array_equal(image, np.full((4, 6 + value), value, np.uint8), strict=True)


def test_gray_mixed_with_color_gets_one_channel_count(tmp_path):
    gray = np.arange(48, dtype=np.uint8).reshape(4, 6, 2)[..., ::-1]  # alpha is 0 at one corner
    write_constant_image(tmp_path / "a/color.png", (200, 100, 30), "RGB")
    Image.fromarray(gray).save(tmp_path / "a/gray.png")
    (color, repeated), _ = load_image_folder(tmp_path)
    assert color[0, 0].tolist() == [200, 100, 30]
    assert_array_equal(repeated.data, np.dstack([gray[..., 0]] * 3), strict=True)
    assert np.argwhere(repeated.mask).tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 2]]


def test_as_gray_matches_pillow_and_keeps_the_mask(tmp_path):
    rgba = np.random.default_rng(0).integers(1, 256, (8, 8, 4), np.uint8)
    rgba[2, 3, 3] = 0
    write_constant_image(tmp_path / "a/gray.png", 7)
    Image.fromarray(rgba).save(tmp_path / "a/color.png")
    (converted, gray), _ = load_image_folder(tmp_path, as_gray=True)
    assert converted.dtype == np.uint8 and gray.shape == (4, 6)
    expected = np.where(rgba[..., 3], Image.fromarray(rgba).convert("L"), 0)
    assert_array_equal(converted.filled(0), expected)
    assert np.argwhere(converted.mask).tolist() == [[2, 3]]


def test_mixed_depths_are_rejected_by_name(tmp_path):
    write_constant_image(tmp_path / "a/shallow.png")
    write_constant_image(tmp_path / "b/deep.png", 4000, "I;16")
    with pytest.raises(ValueError, match=r"shallow\.png' is uint8.*deep\.png' is uint16"):
        load_image_folder(tmp_path)


def test_other_channel_counts_are_rejected_by_name(tmp_path):
    write_constant_image(tmp_path / "a/gray.png")
    bands = np.zeros((4, 6, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a/bands.tif", bands, photometric=1, planarconfig="contig")
    for as_gray in (False, True):
        with pytest.raises(ValueError, match=r"bands\.tif' has 9"):
            load_image_folder(tmp_path, as_gray=as_gray)


def test_corrupt_and_multipage_files_are_named(tmp_path):
    write_constant_image(tmp_path / "a/1.png")
    tifffile.imwrite(tmp_path / "a/stack.tif", np.ones((2, 5, 6), np.uint8), photometric=1)
    with pytest.raises(ValueError, match=r"stack\.tif.*page=0"):
        load_image_folder(tmp_path)
    assert load_image_folder(tmp_path, page=0)[0][1].shape == (5, 6)
    (tmp_path / "a/broken.jpg").write_bytes(b"")
    with pytest.raises(ValueError, match=r"broken\.jpg"):
        load_image_folder(tmp_path, page=0)


def test_skipped_entries_give_a_warning(tmp_path):
    write_constant_image(tmp_path / "a/1.png")
    write_constant_image(tmp_path / "loose.png")
    (tmp_path / "a/2.SVG").touch()
    (tmp_path / "empty").mkdir()
    with pytest.warns(UserWarning, match=r"2\.SVG', 'empty', 'loose\.png'"):
        assert load_image_folder(tmp_path)[1].tolist() == ["a"]


def test_absent_empty_and_flat_directories_are_rejected(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_image_folder(tmp_path / "absent")
    with pytest.raises(ValueError, match="contains no images"):
        load_image_folder(tmp_path)
    write_constant_image(tmp_path / "1.png")
    with pytest.raises(ValueError, match="none in a subdirectory"):
        load_image_folder(tmp_path)


def save_photographs(root, names):
    """Write noise images, or binary masks for the names that start with "*"."""
    for name in names:
        noise = np.random.default_rng(0).integers(0, 256, (16, 16), np.uint8)
        path = root / name.lstrip("*")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.tri(16, dtype=np.uint8) * 255 if name[0] == "*" else noise).save(path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/wool/1.png", "test/wool/1.png"], "train and test"),
        (["Training Set/1.png", "val2017/1.png"], "train and test"),
        (["seg_train/wool/1.png", "seg_test/wool/1.png", "other/1.png"], "train and test"),
        (["train/wool/1.png", "train/cork/1.png"], "train and test"),
        (["images/wool/1.png", "images/cork/1.png"], "parts of a data set"),
        (["images/1.png", "*labels/1.png"], "label masks"),
        (["JPEGImages/1.jpg", "*SegmentationClass/1.png"], "label masks"),
        (["steel/1.png", "*ground_truth/1.png"], "label masks"),
        (["steel/1.png", "*steel_masks/1.png"], "label masks"),
    ],
)
def test_splits_and_roles_are_not_classes(tmp_path, names, message):
    save_photographs(tmp_path, names)
    with pytest.raises(ValueError, match=message):
        load_image_folder(tmp_path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "names",
    [
        ["bus/1.png", "train/1.png"],
        ["mask/mask_1.png", "no_mask/1.png"],
        ["cork/sample_a/1.png", "wool/sample_a/1.png"],
        ["*check/1.png", "*check/1_b.png", "wool/1.png", "wool/1_b.png"],
    ],
)
def test_classes_with_suspicious_names_load(tmp_path, names):
    save_photographs(tmp_path, names)
    expected = [name.lstrip("*").split("/")[0] for name in names]
    assert load_image_folder(tmp_path)[1].tolist() == expected


@pytest.mark.parametrize(
    "mask", ["*7_mask.png", "7_GT.png", "*mask7.png", "*masks/7.png", "*7.png", "*7_b.png"]
)
def test_masks_next_to_images_are_skipped(tmp_path, mask):
    save_photographs(tmp_path, ["cork/1.bmp"])
    save_photographs(tmp_path / "wool", ["7.bmp", mask])
    with pytest.warns(UserWarning, match=r"Skipped 'wool.*\.png' in .* masks"):
        images, labels = load_image_folder(tmp_path)
    assert labels.tolist() == ["cork", "wool"]
    assert_array_equal(*images)


@pytest.mark.parametrize("name", ["a/2.czi", "a/2.npy", "a/IM0002", "a/.2.png", "b.dcm"])
def test_unsupported_files_give_a_warning(tmp_path, name):
    write_constant_image(tmp_path / "a/1.png")
    (tmp_path / name).write_bytes(bytes(200))
    with pytest.warns(UserWarning, match=name.split("/")[-1]):
        assert len(load_image_folder(tmp_path)[0]) == 1
