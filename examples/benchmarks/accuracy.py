"""Percent error of the recipes, or of the peers, on the fixed tasks."""

from itertools import islice

import peers
import report
import tasks
from scribble_tasks import SCRIBBLES

import sktexture as sk

CLASSIFIERS = {"default": sk.make_texture_classifier, "paper": sk.make_swdm_classifier}
SEGMENTERS = {"default": sk.make_texture_segmenter, "paper": sk.make_alpha_stable_segmenter}


def classification_error(method, task):
    if method not in CLASSIFIERS:
        return min(peers.classify(getattr(peers, method), task).values())
    model = CLASSIFIERS[method]().set_params(features__memory=options.cache)
    return tasks.classification_error(model, task)


def segmentation_error(method, scenes):
    if method not in SEGMENTERS:
        return min(peers.segment(getattr(peers, f"{method}_probabilities"), scenes).values())
    return tasks.scene_errors(SEGMENTERS[method](), scenes).mean()


arguments = report.parser(__doc__)
arguments.add_argument(
    "--classifiers",
    nargs="*",
    default=["default"],
    choices=[*CLASSIFIERS, "lbp", "scattering", "dinov2"],
)
arguments.add_argument(
    "--segmenters",
    nargs="*",
    default=["default"],
    choices=[*SEGMENTERS, "skimage", "scattering", "dinov2"],
)
arguments.add_argument("--scenes", type=int, default=20, help="how many scenes of each task")
arguments.add_argument("--cache", help="a folder for features, which makes the splits quicker")
options = arguments.parse_args()

if options.classifiers:
    report.print_header("Classification", *options.classifiers)
    for name, load in tasks.CLASSIFICATION.items():
        task = load(options.data)
        report.print_row(
            name, *(f"{classification_error(m, task):.2f}" for m in options.classifiers)
        )
if options.segmenters:
    report.print_header("Segmentation", *options.segmenters)
    for name, load in (tasks.SEGMENTATION | SCRIBBLES).items():
        scenes = list(islice(load(options.data), options.scenes))
        report.print_row(
            name, *(f"{segmentation_error(m, scenes):.2f}" for m in options.segmenters)
        )
