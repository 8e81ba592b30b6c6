import heapq

import numpy as np
import pytest

from streamw2v.model.tree import Tree
from tests.support import reference
from tests.support.learning import new_model, purity, reopened, stored, topic_lines


def total_probability(model, word):
    inner = model._model
    inputs, _, nodes = inner.weights.matrices
    rights = 1 / (1 + np.exp(-nodes[: inner.tree.nodes_made] @ inputs[stored(model).row(word)]))
    paths = (reference.path(inner.tree.links.parents, row) for row in range(len(inner.rows)))
    return sum(np.where(sides, rights[path], 1 - rights[path]).prod() for path, sides in paths)


def huffman_cost(weights):
    heap, cost = sorted(weights), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, merged)
        cost += merged
    return cost


def test_paths_stay_near_huffmans_as_words_come_go_and_change_weight():
    rng, tree, size = np.random.default_rng(0), Tree(2000), 2000
    rows = np.arange(size, dtype=np.int32)
    for some in np.split(rows, 20):
        tree.attach(some, np.full(len(some), 5.0))
    for _ in range(3):
        weights = rng.permutation(1e5 / np.arange(1, size + 1))
        evicted = rng.choice(rows, 300, replace=False)
        tree.detach(evicted)
        tree.attach(evicted, weights[evicted])
        for _ in range(3):
            tree.rebalance(weights)
        depths = [len(reference.path(tree.links.parents, row)[0]) for row in rows]
        assert sum(0.5**depth for depth in depths) == 1
        assert depths @ weights < 1.08 * huffman_cost(weights)
    assert tree.nodes_made == size - 1


@pytest.mark.usefixtures("brief_youth")
def test_doubling_the_vocabulary_after_a_resume_keeps_a_distribution_and_old_neighbours(tmp_path):
    model = reopened(new_model(loss="hs").train(topic_lines(3000)), tmp_path)
    model.train(topic_lines(3000, ("sky", "gem", "pie", "oak")))
    model.forget("skyl", "catl")
    assert len(model) == 94
    assert total_probability(model, "cata") == pytest.approx(1, abs=1e-4)
    assert purity(model) > 0.95
    assert purity(model, ("sky", "gem")) > 0.95


def test_the_tree_can_lose_every_word_and_grow_again(tmp_path):
    model = new_model(loss="hs", min_count=1).train(["a b"])
    model.forget("a", "b")
    model = reopened(model, tmp_path).train(["c d e a"])
    assert total_probability(model, "c") == pytest.approx(1, abs=1e-4)
    assert sorted(model.wv) == ["c", "d", "e"]
