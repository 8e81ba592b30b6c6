"""word2vec's loss and gradient in plain numpy, for the kernel to be checked against."""

import numpy as np


def loss(inputs, targets, labels, offsets, shares):
    """Each input row predicts each target's label: 1 for the true word, 0 for noise."""
    scores = inputs @ targets.T - offsets
    return (shares * np.logaddexp(0, np.where(labels, -scores, scores))).sum()


def gradients(inputs, targets, labels, offsets, shares):
    errors = shares * (1 / (1 + np.exp(offsets - inputs @ targets.T)) - labels)
    return errors @ targets, errors.T @ inputs


def step(inputs, context, boosts, signs, rate, outputs, targets, labels, offsets, shares):
    """One prediction, and its loss. As in the C tool, each word gets the mean's whole change."""
    row, labels = inputs[context].mean(axis=0, keepdims=True) * signs, np.array(labels)
    by_input, by_target = gradients(row, outputs[targets], labels, offsets, shares)
    before = loss(row, outputs[targets], labels, offsets, shares)
    np.subtract.at(inputs, context, rate * boosts[:, None] * by_input * signs)
    np.subtract.at(outputs, targets, rate * by_target)
    return before


def path(parents, row):
    """The nodes above a row in the tree, and the side taken at each."""
    nodes, sides, link = [], [], parents[2 * row]
    while link >= 0:
        nodes.append(link >> 1)
        sides.append(link & 1)
        link = parents[link | 1]
    return nodes, sides
