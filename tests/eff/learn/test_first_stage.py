import numpy as np
import pytest

from hepeff.eff.learn.first_stage import FirstStage
from hepeff.eff.learn.methods import Settings, learn
from hepeff.eff.parts import Layer, Network
from hepeff.eff.table import Sample, build_table


def fit_on(toy, slopes):
    """Fit ε = exp(0.4 x − 0.5), after a first stage that claims these slopes in x and y."""
    samples = toy.samples(4000, efficiency=lambda events: np.exp(0.4 * events["x"] - 0.5))
    table = build_table(*(Sample("any", s, None, None) for s in samples), None, toy.variables, [])
    trusts = []

    def stage(table, features, problem, _seed):
        weights = np.linalg.lstsq(problem.x.T, table.inputs.T - table.inputs.mean(axis=1))[0].T

        def linear(rows):
            layer = Layer(weights=rows @ weights, bias=np.zeros(1), activation="linear")
            return Network(inputs=features.registers, layers=(layer,))

        return FirstStage((linear(np.array([slopes])),), linear(np.eye(2)[:1] / 100), trusts.append)

    settings = Settings("auto", toy.variables, [], False, None, False, None, 0, stage)
    return learn(table, settings, 1, lambda *_: None)[0], *trusts


def test_a_right_first_stage_is_the_whole_model(toy):
    fields, trust = fit_on(toy, [0.4, 0.0])
    assert trust == pytest.approx(1)
    assert len(fields["members"]) == 1


def test_a_wrong_first_stage_is_not_trusted(toy):
    fields, trust = fit_on(toy, [0.0, 0.4])
    assert trust < 0.25
    assert len(fields["members"]) > 1
