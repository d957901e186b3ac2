"""Gradient-boosted trees (XGBoost) for each member, stopped by the held-out folds together."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Trees

DEPTH = 4


def boost(problem: Problem, axes: Sequence[int]) -> list[Trees]:
    """Return trees for each member, or none at all.

    Member k never learns from fold k. The trees must lower the loss summed over the held-out
    folds.
    """
    import xgboost  # Slow to import, and not needed to apply a model.

    scores = np.zeros((problem.folds, len(problem)))
    rate, max_trees, patience = 0.15, 400, 12
    data = xgboost.QuantileDMatrix(problem.x[list(axes)].T, max_bin=512, nthread=1)
    settings = {
        "max_depth": DEPTH,
        "eta": rate,
        "max_bin": 512,
        "base_score": 0.0,
        "max_delta_step": 2.0,
        "min_child_weight": float(np.clip(problem.information / 2000, 5, 50)),
        "lambda": 10.0,
        # No split for less than two standard deviations.
        "gamma": 4.0,
        "nthread": 1,
    }
    boosters = [xgboost.Booster(settings, [data]) for _ in scores]
    held_out = [np.flatnonzero(problem.fold == k) for k in range(len(scores))]
    tests = [problem.take(rows) for rows in held_out]

    def loss() -> float:
        parts = zip(tests, scores, held_out, strict=True)
        return sum(float(test.losses(score[rows]).sum()) for test, score, rows in parts)

    losses = [loss()]
    while len(losses) <= max_trees and len(losses) - np.argmin(losses) <= patience:
        for k, booster in enumerate(boosters):
            # Our own derivatives, because XGBoost refuses negative weights.
            gradient, hessian = problem.derivatives(scores[k])
            gradient[held_out[k]] = hessian[held_out[k]] = 0.0
            booster.boost(data, len(losses) - 1, grad=gradient, hess=hessian)
            scores[k] = booster.predict(data, output_margin=True)
        losses.append(loss())
    count = int(np.argmin(losses))
    if count == 0:
        return []
    registers = [problem.registers[axis] for axis in axes]
    return [_complete_trees(booster, count, registers) for booster in boosters]


def _complete_trees(booster: Any, count: int, registers: list[int]) -> Trees:
    """Copy the first trees of a booster, repeating a leaf wherever a branch ends early."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    features = np.full((count, 2**DEPTH - 1), registers[0])
    thresholds, leaves = np.zeros(features.shape), np.zeros((count, 2**DEPTH))
    for row, tree in enumerate(trees[:count]):
        nodes = [0]
        for position in range(features.shape[1]):
            node = nodes[position]
            if tree["left_children"][node] < 0:
                nodes += [node, node]
                continue
            nodes += [tree["left_children"][node], tree["right_children"][node]]
            features[row, position] = registers[tree["split_indices"][node]]
            # XGBoost cuts at a value of the data rounded to single precision, which the exact
            # value may lie just below.
            cut = np.float32(tree["split_conditions"][node])
            thresholds[row, position] = np.nextafter(cut, np.float32(-np.inf))
        leaves[row] = [tree["split_conditions"][node] for node in nodes[features.shape[1] :]]
    return Trees(features=features, thresholds=thresholds, leaves=leaves)
