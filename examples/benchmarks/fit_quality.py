"""Which law fits contourlet bands best? Writes fit_quality.png."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import report
import tasks

from sktexture import ContourletBank
from sktexture.plot import plot_distances
from sktexture.stats import compare_distributions

data = report.parser(__doc__).parse_args().data
radar = tasks.read(data / "sf_airsar" / "SF-AIRSAR-Pauli.bmp", "RGB")
collections = {
    "Brodatz": tasks.album(data),
    "VisTex": tasks.read_folder(data / "vistex_128")[0],
    "KTH-TIPS2": tasks.read_folder(data / "kth_tips2")[0],
    "San Francisco": list(np.moveaxis(radar, 2, 0)),
}

figure, axes = plt.subplots(2, 2, figsize=(12, 8), sharex=True, layout="constrained")
rows = {}
for ax, (name, images) in zip(axes.flat, collections.items(), strict=True):
    table = pd.DataFrame(compare_distributions(images, ContourletBank(subsampled=True)))
    plot_distances(table, ax=ax).set(title=name, yscale="log", ylim=(0.002, 1))
    ax.get_legend().remove()
    lowpass = table.band == "ch0_lowpass"
    details = table[~lowpass].pivot(index=["image", "band"], columns="law", values="distance")
    wins = details.idxmin(axis=1).value_counts(normalize=True)
    for law in table.law.unique():
        low = table[lowpass & (table.law == law)].distance.mean()
        cell = f"{details[law].mean():.3f} ± {details[law].std():.3f} ({wins.get(law, 0):.0%}); {low:.3f}"
        rows.setdefault(law, []).append(cell)
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=7)
figure.savefig("fit_quality.png", dpi=80)

print("Detail bands: mean ± deviation (share in which the law is best); then the lowpass mean")
report.print_header("Law", *collections)
for law, cells in rows.items():
    report.print_row(law, *cells)
