"""Over repeated toys: how often a corrected yield's interval covers, and closure's p-values."""

import numpy as np

from hepeff import eff


def sloped(size, rng):
    return {"x": 2 * rng.power(1.3, size) - 1, "y": rng.uniform(-1, 1, size)}


def flat(size, rng):
    return dict(zip("xy", rng.uniform(-1, 1, (2, size)), strict=True))


def efficiency(x, y):
    return (0.6 + 0.25 * x * y + 0.1 * x) * (1 - 0.4 * x**2)


def samples(draw, size, seed):
    """An original sample, and what is selected from twice as many other events."""
    rng = np.random.default_rng(seed)
    pool = draw(2 * size, rng)
    passed = rng.random(2 * size) < efficiency(**pool)
    return draw(size, rng), {name: values[passed] for name, values in pool.items()}


def study(draw, toys):
    data = samples(draw, 20_000, 77)[1]
    x, y = data["x"], data["y"]
    centre, corner = (abs(x) < 0.3) & (abs(y) < 0.4), (x < -0.3) & (y > 0.3)
    regions = [x > 0, x < -0.5, (x > 0) & (y > 0), corner, centre, y < -0.7]
    truth = efficiency(x, y) / efficiency(**draw(2_000_000, np.random.default_rng(5))).mean()
    covered, p_values = [], []
    for seed in range(toys):
        own, new = samples(draw, 8000, seed), samples(draw, 16_000, 1000 + seed)
        model = eff.fit(*own, variables=["x", "y"])
        prediction = model(data, variations=True)
        for region in regions:
            value, error = prediction.total(region)
            covered.append(abs(value - np.sum(region * (prediction.status == 0) / truth)) < error)
        p_values.append([eff.closure(model, *pair).p_value for pair in (own, new)])
    by_region = np.mean(np.reshape(covered, (toys, -1)), axis=0)
    print(f"{draw.__name__}: coverage {by_region.mean():.0%}, by region {by_region.round(2)}")
    for name, values in zip(("own", "new"), np.transpose(p_values), strict=True):
        print(
            f"  {name} samples: mean p {values.mean():.2f}, {np.mean(values < 0.05):.0%} below 0.05"
        )


if __name__ == "__main__":
    study(sloped, 40)
    study(flat, 25)
