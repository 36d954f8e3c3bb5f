"""Distinguishing classes from data splits, and images from masks, by name and content."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..exceptions import Argument, InputError, PythonHint
from ..maps import is_label_image
from ._listing import normalize_unicode

_SPLIT_WORDS = {"train", "training", "test", "testing", "holdout"}
_SPLIT_WORDS |= {"val", "valid", "validation", "dev", "eval"}
_IMAGE_WORDS = {"image", "images", "img", "imgs", "photo", "photos", "pictures", "raw"}
_MASK_WORDS = {"mask", "masks", "label", "labels", "lbl", "gt", "truth", "groundtruth", "targets"}
_MASK_WORDS |= {"seg", "segmentation", "segmentations", "annotation", "annotations", "ann"}
_MASK_WORDS |= {"strokes", "scribbles"}
# Words that accompany those above without changing their meaning.
_STOP_WORDS = {"set", "data", "dataset", "split", "ground", "class", "dir", "jpeg"}
_ROLE_WORDS = _IMAGE_WORDS | _MASK_WORDS | _STOP_WORDS


def _split_words(name: str) -> list[str]:
    """Split a name into lowercase words at separators, digits and camel-case boundaries."""
    words = re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])|\d+", normalize_unicode(name))
    return [word.lower() for word in words]


def _has_role(directory_name: str, role_words: set[str]) -> bool:
    """Return whether a name has one of `role_words`, and no word that could be a class name."""
    words = {word for word in _split_words(directory_name) if not word.isdigit()}
    return bool(words & role_words) and words <= _SPLIT_WORDS | _ROLE_WORDS


def find_mask_words(path: Path) -> set[str]:
    """Return the words in a relative path that mark the file as a mask."""
    directories = [name for name in path.parts[:-1] if _has_role(name, _MASK_WORDS)]
    return {word for name in (*directories, path.stem) for word in _split_words(name)} & _MASK_WORDS


def strip_role_affix(name: str) -> str:
    """Return a case-folded name without a prefix or suffix such as "mask" or "image"."""
    word = f"(?:{'|'.join(_MASK_WORDS | _IMAGE_WORDS)})"
    return re.sub(rf"^{word}[-_. ]|[-_. ]{word}$", "", name.casefold())


def _remove_role_words(name: str) -> tuple[str, ...]:
    return tuple(word for word in _split_words(name) if word not in _ROLE_WORDS)


def get_sample_key(name: str) -> tuple[str, ...]:
    """Return the words that an image's name and its mask's have in common, without leading zeros."""
    return tuple(str(int(word)) if word.isdecimal() else word for word in _remove_role_words(name))


def _make_paired_error(root: Path, directories: Iterable[str]) -> InputError:
    return InputError(
        t"The subdirectories {sorted(directories)} of '{root}' appear to contain images and their "
        t"label masks, not classes. Pass the masks as {Argument('labels')}"
        t"{PythonHint(' to load_labeled_images')}; if they are classes, rename them."
    )


def check_class_directories(paths: list[Path], root: Path) -> None:
    """Reject subdirectories that are data splits, or images and masks. `paths` are relative."""
    directories = {path.parts[0] for path in paths}
    nested = {path.parts[0] for path in paths if len(path.parts) > 2}
    splits, images, masks = (
        {name for name in directories if _has_role(name, words)}
        for words in (_SPLIT_WORDS, _IMAGE_WORDS, _MASK_WORDS)
    )
    if images - masks and masks:
        raise _make_paired_error(root, images | masks)
    # A single "train" among other names, such as "bus", is a class.
    is_split = (
        len(splits) > 1 or splits == directories or (splits & nested and nested != directories)
    )
    if names := sorted(splits if is_split else images if images == directories else ()):
        raise ValueError(
            f"The subdirectories {names} of '{root}' appear to be parts of a data set, such as train "
            f"and test, not classes. Load each separately, as in '{root / names[0]}'; if they "
            "are classes, rename them."
        )


def find_masks(paths: list[Path], images: list[Any], root: Path) -> set[int]:
    """Return the indices of the files that are masks of other files. `paths` are relative to `root`."""
    has_mask_name = [
        bool(_MASK_WORDS & set(_split_words(path.stem)) - set(_split_words(path.parts[0])))
        or any(_has_role(name, _MASK_WORDS) for name in path.parts[1:-1])
        for path in paths
    ]
    keys = [
        (path.parts[0], _remove_role_words(path.stem), image.shape[:2])
        for path, image in zip(paths, images, strict=True)
    ]
    images_by_key, indices_by_directory = defaultdict(list), defaultdict(list)
    for index, key in enumerate(keys):
        indices_by_directory[key[0]].append(index)
        if not has_mask_name[index]:
            images_by_key[key].append(index)

    def is_mask(index: int) -> bool:
        if has_mask_name[index]:
            return keys[index] in images_by_key or is_label_image(images[index])
        # Such as 7.png or 7_b.png next to 7.jpg.
        directory, words, size = keys[index]
        siblings = [
            other
            for prefix in {words, words[:-1]} - {()}
            for other in images_by_key.get((directory, prefix, size), ())
            if other != index and paths[other].parent == paths[index].parent
        ]
        has_photograph = any(not is_label_image(images[other]) for other in siblings)
        return has_photograph and is_label_image(images[index])

    masks = set(filter(is_mask, range(len(paths))))
    for name, indices in indices_by_directory.items():
        is_mask_directory = _MASK_WORDS & set(_split_words(name)) and all(
            is_label_image(images[index]) for index in indices
        )
        if is_mask_directory or masks.issuperset(indices):
            raise _make_paired_error(root, indices_by_directory)
    return masks
