"""Upgrades of the defect detector, which format 2 introduced."""

CLASS_RENAMES = {
    "HeatModel": "AnomalyScoreModel",
    "Inspector": "ResolutionModel",
    "Networks": "NetworkEnsemble",
    "GoodPatches": "PatchMemoryBank",
}
ATTRIBUTE_RENAMES = {
    "AnomalyScoreModel": {"inspectors": "levels", "looks": "statistics"},
    "ResolutionModel": {
        "least_contrasts": "min_contrasts",
        "networks": "ensemble",
        "good_patches": "memory_bank",
        "usual_odds": "baseline_logits",
        "usual_novelty": "baseline_novelty",
        "novelty_spread": "novelty_std",
    },
    "NetworkEnsemble": {
        "centre": "center",
        "reaches": "max_distances",
        "beyond_margin": "outlier_margin",
        "beyond_gain": "outlier_gain",
    },
    "PatchMemoryBank": {"centre": "center", "known": "embeddings"},
    "DefectTuning": {
        "fade": "taper_width",
        "least_contrast": "min_contrast_ratio",
        "centring": "median_centering",
        "smoothing": "logit_sigma",
        "patch": "patch_sigma",
        "quiet": "softplus_margin",
    },
}
