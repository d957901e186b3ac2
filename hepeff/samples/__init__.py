"""The simulated decays and selections of B. Viaud, arXiv:1602.03758, in GeV.

The cases are "d0" (D0 → K− π+ π+ π−), "d0_tight" (the same with the paper's tighter selection)
and "b0" (B0 → K*0 μ+ μ−). Their efficiency is known at every point, which makes them a test bed.
"""

from hepeff.samples.generator import CASES, Samples, TrueEfficiency, generate, true_efficiency

__all__ = ["CASES", "Samples", "TrueEfficiency", "generate", "true_efficiency"]
