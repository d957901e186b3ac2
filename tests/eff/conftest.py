from functools import cache

import numpy as np
import pytest

from hepeff import eff


class Toy:
    """Events in a square, denser towards large x, and a smooth efficiency."""

    variables = ("x", "y")

    @staticmethod
    def efficiency(events):
        return 0.55 + 0.25 * events["x"] * events["y"] + 0.15 * events["x"]

    @staticmethod
    def draw(size, rng):
        return {"x": 2 * rng.power(1.3, size) - 1, "y": rng.uniform(-1, 1, size)}

    @staticmethod
    def take(events, rows):
        return {name: values[rows] for name, values in events.items()}

    def samples(self, size, seed=0, efficiency=None, draw=None, selected_from=None):
        """An original sample of `size` events, and a selection from twice as many others."""
        rng, draw = np.random.default_rng(seed), draw or self.draw
        pool = draw(selected_from or 2 * size, rng)
        chance = (efficiency or self.efficiency)(pool)
        return draw(size, rng), self.take(pool, rng.random(len(pool["x"])) < chance)

    def probes(self):
        return self.draw(1000, np.random.default_rng(99))

    def errors(self, model, efficiency=None):
        """The RMS error over the mean efficiency, and the RMS pull, of a relative model."""
        truth = (efficiency or self.efficiency)(self.probes())
        prediction = model(self.probes())
        difference = prediction.eff - truth * (prediction.eff.mean() / truth.mean())
        return np.sqrt(np.mean(difference**2)), np.sqrt(
            np.mean((difference / prediction.eff_err) ** 2)
        )

    @cache  # noqa: B019
    def model(self, method="auto"):
        return eff.fit(*self.samples(8000), variables=self.variables, method=method)


@pytest.fixture(scope="session")
def toy():
    return Toy()
