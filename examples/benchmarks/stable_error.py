"""RMSE of fit_stable beside that of the levy-stable package, on the same samples of 625 draws."""

import levy
import numpy as np
import report
from scipy import stats

from sktexture.stats import fit_stable

stats.levy_stable.parameterization = "S0"
report.print_header("alpha, beta", "alpha", "beta", "scale", "loc")
for alpha, beta in ((0.55, 0), (0.8, -0.5), (0.8, 1), (1.0, 0.3), (1.3, 0.5), (1.6, 0), (1.9, 0.5)):
    draws = stats.levy_stable.rvs(alpha, beta, size=(100, 625), random_state=0)
    theirs = [(p.alpha, p.beta, p.sigma, p.mu) for p in (levy.fit(x).params for x in draws)]
    fits = np.array([np.transpose(fit_stable(draws)), theirs])
    ours, peer = np.sqrt(np.mean((fits - [alpha, beta, 1, 0]) ** 2, axis=1))
    report.print_row(
        f"{alpha}, {beta}", *(f"{a:.3f} / {b:.3f}" for a, b in zip(ours, peer, strict=True))
    )
