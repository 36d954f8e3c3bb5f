"""Matching label files to images by their names."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import product
from pathlib import Path

from ..io import IMAGE_SUFFIXES, ImageFile, detect_label_format
from ..maps import is_label_image
from ._file_roles import find_mask_words, get_sample_key, strip_role_affix
from ._listing import iter_files, list_files, list_images, normalize_unicode

# Visualizations that labelme's export writes next to label.png.
_PREVIEW_STEMS = ("label_viz", "label_vis")
_NAMING_HINT = "Name them as in a.tif with a.png, a_mask.png or a.json, or give one COCO file."


def _detect_format(path: Path) -> str | None:
    try:
        return detect_label_format(path)
    except OSError, ValueError:
        return "unreadable"  # Paired like any label file, so that its reader reports the error.


def _get_stem(path: Path) -> str:
    """Return the file name without any image extension, as in a.ome.tif or a.jpg_mask.png."""
    first, *segments = normalize_unicode(path.stem).split(".")
    for index, segment in enumerate(segments):
        word, separator, tail = segment.partition("_")
        is_extension = word.lower() == "ome" or f".{word.lower()}" in IMAGE_SUFFIXES
        segments[index] = separator + tail if is_extension else f".{segment}"
    return "".join([first, *segments])


def _get_directory_key(path: Path) -> tuple[str, ...]:
    return tuple(word for name in path.parts[:-1] for word in get_sample_key(name))


def _get_file_key(path: Path) -> tuple[str, ...]:
    return get_sample_key(_get_stem(path))


# Functions of an image's path and a label file's, whose equality makes a match, from strictest to
# loosest.
_KeyFunction = Callable[[Path], Hashable]
_KEY_FUNCTIONS: list[tuple[_KeyFunction, _KeyFunction]] = [
    (lambda image: image.name, lambda label: label.stem),
    (lambda path: path.stem,) * 2,
    (lambda path: _get_stem(path).casefold(),) * 2,
    (lambda path: strip_role_affix(_get_stem(path)),) * 2,
    (_get_file_key,) * 2,
]


def _match_keys(images: list[Path], labels: list[Path]) -> dict[Path, list[Path]]:
    """Return the images that match each label file most strictly. Paths are relative."""
    # Files in different subdirectories match only if one side has no subdirectories.
    is_flat = any(len(set(map(_get_directory_key, side))) == 1 for side in (images, labels))
    are_nested = all(any(map(_get_directory_key, side)) for side in (images, labels))
    scopes: list[_KeyFunction] = [_get_directory_key]
    if is_flat and not are_nested:
        scopes.append(lambda path: ())
    matches: dict[Path, list[Path]] = {}
    for get_scope, (get_image_key, get_label_key) in product(scopes, _KEY_FUNCTIONS):
        index = defaultdict(list)
        for image in images:
            index[get_scope(image), get_image_key(image)].append(image)
        for label in labels:
            if label not in matches and (key := (get_scope(label), get_label_key(label))) in index:
                matches[label] = index[key]
    return matches


def _strip_common_suffix(paths: list[Path]) -> dict[Path, Path]:
    """Map each path to itself without the words that end every stem, such as _Simple Segmentation."""
    keys, length = list(map(_get_file_key, paths)), 0
    while min(map(len, keys)) > length + 1 and len({key[-length - 1] for key in keys}) == 1:
        length += 1
    # A number that starts the suffix identifies the image. The one in _manual1 does not.
    while length and keys[0][-length].isdecimal():
        length -= 1
    return {
        path: path.with_name("_".join(key[: len(key) - length]) + path.suffix)
        for path, key in zip(paths, keys, strict=True)
    }


def _match_names(images: list[Path], labels: list[Path]) -> dict[Path, list[Path]]:
    """Return `_match_keys`, or if that is empty, the matches without the common suffixes."""
    if matches := _match_keys(images, labels):
        return matches
    short_labels = _strip_common_suffix(labels)
    for short_images in ({path: path for path in images}, _strip_common_suffix(images)):
        originals = defaultdict(list)
        for image, short_path in short_images.items():
            originals[short_path].append(image)
        if matches := _match_keys(list(originals), list(short_labels.values())):
            return {
                label: [image for match in matches[short_path] for image in originals[match]]
                for label, short_path in short_labels.items()
                if short_path in matches
            }
    return {}


def _join_paths(paths: list[Path]) -> str:
    return " and ".join(f"'{path}'" for path in paths)


def _partition_directory(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the images and the label images of a directory that contains both."""
    files = [path for path in list_images(directory) if path.stem not in _PREVIEW_STEMS]
    words = {path: find_mask_words(path.relative_to(directory)) for path in files}
    common_words = set.intersection(*words.values())
    labels = {path for path in files if words[path] - common_words}
    files_by_stem = defaultdict(list)
    for path in files:
        if path not in labels:
            files_by_stem[path.parent, _get_stem(path).casefold()].append(path)
    # Such as 7.png next to 7.jpg.
    for group in (group for group in files_by_stem.values() if len(group) > 1):
        label_images = [path for path in group if is_label_image(ImageFile(path))]
        if len(label_images) == len(group):
            raise ValueError(
                f"Cannot determine which of {_join_paths(group)} contains the labels. Add _mask to its "
                "name, or move the labels to a separate directory."
            )
        labels.update(label_images)
    return [p for p in files if p not in labels], [p for p in files if p in labels]


def _list_raster_files(images: Path, labels: Path) -> tuple[list[Path], list[Path]]:
    """Return the image files and the label images. Either directory may contain the other."""
    image_root, label_root = images.resolve(), labels.resolve()
    if image_root == label_root:
        image_files, label_files = _partition_directory(images)
        return image_files, [labels / path.relative_to(images) for path in label_files]
    image_files = list_images(images)
    label_files = [path for path in list_files(labels)[0] if path.stem not in _PREVIEW_STEMS]
    if label_root.is_relative_to(image_root):
        excluded = images / label_root.relative_to(image_root)
        image_files = [path for path in image_files if not path.is_relative_to(excluded)]
    elif image_root.is_relative_to(label_root):
        excluded = labels / image_root.relative_to(label_root)
        label_files = [path for path in label_files if not path.is_relative_to(excluded)]
    return image_files, label_files


def find_pairs(images: Path, labels: Path) -> tuple[dict[Path, Path | None], list[Path]]:
    """Return the label file or None for every image, and the label files without an image.

    Each argument is a file or a directory. One COCO or GIS file may label all the images.
    """
    labels.stat()
    if not labels.is_dir() and (
        not images.is_dir() or _detect_format(labels) not in (None, "labelme")
    ):
        return dict.fromkeys(list_images(images), labels), []
    image_files, label_files = _list_raster_files(images, labels)
    formats = {path: _detect_format(path) for path in iter_files(labels) if path.name[0] != "."}
    label_files += [path for path, name in formats.items() if name not in (None, "coco")]
    # Data sets often provide a COCO file in addition to their masks, so it is the last choice.
    coco_files = [path for path, name in formats.items() if name == "coco"]
    label_files = label_files or coco_files
    if not image_files:
        raise ValueError(f"'{images}' contains only labels. {_NAMING_HINT}")
    if not label_files:
        raise ValueError(f"'{labels}' contains no label files. {_NAMING_HINT}")

    image_root, label_root = (path if path.is_dir() else path.parent for path in (images, labels))
    matches = _match_names(
        [path.relative_to(image_root) for path in image_files],
        [path.relative_to(label_root) for path in label_files],
    )
    if len(coco_files) == 1 and (label_files == coco_files or not matches):
        return dict.fromkeys(image_files, coco_files[0]), []
    if not matches:
        raise ValueError(
            f"No label file is named after an image: the first are '{image_files[0]}' and "
            f"'{label_files[0]}'. {_NAMING_HINT}"
        )
    pairs: dict[Path, Path | None] = dict.fromkeys(image_files)
    for name, image_names in matches.items():
        label, candidates = label_root / name, [image_root / path for path in image_names]
        if len(candidates) > 1:
            raise ValueError(
                f"The label file '{label}' matches each of {_join_paths(candidates)}. Rename the "
                "files, or move one to another directory."
            )
        if previous := pairs[candidates[0]]:
            raise ValueError(
                f"'{candidates[0]}' has two label files, {_join_paths([previous, label])}. Remove one, "
                "or give a directory that contains only the correct ones."
            )
        pairs[candidates[0]] = label
    unmatched = [path for path in label_files if path.relative_to(label_root) not in matches]
    return pairs, unmatched if images.is_dir() else []
