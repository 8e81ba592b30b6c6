"""A near-Huffman tree that follows the vocabulary by small edits, so trained nodes stay useful."""

from numpy import uint64

from streamw2v.arrays import Array
from streamw2v.model.layout import MOST_DEPTH, SLOTS, Links, Paths
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import address

ROTATE_ABOVE = 1.3  # slack, so that near-equal branches do not swap back and forth


@compiled
def trace(links: Links, nodes: Array, rows: Array, paths: Paths) -> None:
    """Finds the first rows' paths. All climb a level at a time, so their cache misses overlap."""
    stride, n = nodes.shape[1], min(len(rows), len(paths.depths))
    climbing = 0
    for i in range(n):
        link = links.parents[uint64(2 * max(rows[i], 0))]
        paths.depths[i] = paths.sides[i] = 0
        paths.climbers[uint64(climbing), 0], paths.climbers[uint64(climbing), 1] = i, link
        climbing += (rows[i] >= 0) & (link >= 0)
    for level in range(MOST_DEPTH):
        still = 0
        for k in range(climbing):
            at, link = uint64(paths.climbers[k, 0]), paths.climbers[k, 1]
            place = max(paths.places[uint64(link >> 1)], link >> 1)
            paths.nodes[at, level] = address(nodes, place * stride)
            paths.sides[at] |= (link & 1) << level
            paths.depths[at] = level + 1
            link = links.parents[uint64(link | 1)]
            paths.climbers[uint64(still), 0], paths.climbers[uint64(still), 1] = at, link
            still += link >= 0
        climbing = still
    for i in range(n):
        for level in range(SLOTS):
            paths.nodes[i, uint64(paths.depths[i] + level)] = address(paths.filler, 0)


@compiled
def _hang(links: Links, vertex: int, link: int) -> None:
    links.parents[vertex] = link
    if link < 0:
        links.root[0] = vertex
    else:
        links.children[link] = vertex


@compiled
def _join(links: Links, node: int, old: int, new: int) -> int:
    """Makes `node` the parent of two vertices, and returns its own vertex."""
    links.masses[2 * node + 1] = links.masses[old] + links.masses[new]
    _hang(links, new, 2 * node + 1)
    _hang(links, old, 2 * node)
    return 2 * node + 1


@compiled
def attach(links: Links, rows: Array, nodes: Array, masses: Array, stack: Array) -> int:
    """Makes the rows one branch, and hangs it beside the first light branch that matches its mass.

    Words that arrive together are mostly of one topic. Kept together, they share nodes that can
    learn it. `nodes` are unused ones: one for each row, or one fewer for an empty tree.
    """
    height = used = 0
    for i in range(len(rows)):
        branch = 2 * rows[i]
        links.masses[branch] = masses[i]
        is_last = i == len(rows) - 1
        while height and (
            is_last or links.masses[stack[height - 1]] <= ROTATE_ABOVE * links.masses[branch]
        ):
            branch = _join(links, nodes[used], stack[height - 1], branch)
            height, used = height - 1, used + 1
        stack[height] = branch
        height += 1
    branch, sibling = stack[0], links.root[0]
    if sibling < 0:
        _hang(links, branch, -1)
        return 0
    while sibling & 1 and links.masses[sibling] > links.masses[branch]:
        links.masses[sibling] += links.masses[branch]
        left, right = links.children[sibling - 1], links.children[sibling]
        sibling = left if links.masses[left] <= links.masses[right] else right
    _hang(links, 2 * nodes[used] + 1, links.parents[sibling])  # first: other threads are climbing
    _join(links, nodes[used], sibling, branch)
    return 0


@compiled
def detach(links: Links, rows: Array, freed: Array) -> int:
    """Removes rows. `freed` gets the node that each hung from, or -1 for the tree's last row."""
    for i in range(len(rows)):
        link = links.parents[2 * rows[i]]
        freed[i] = link >> 1
        if link < 0:
            links.root[0] = -1
        else:
            _hang(links, links.children[link ^ 1], links.parents[link | 1])
    return 0


@compiled
def rebalance(links: Links, masses: Array, order: Array) -> int:
    """Lifts each branch that outweighs its uncle, and returns how many were lifted.

    The two nodes swap places but keep their questions: the lower still tells the branch from its
    sibling, and the upper still tells the sibling from the uncle.
    """
    order[0], n, seen = links.root[0], 1, 0
    while seen < n:
        vertex = order[seen]
        seen += 1
        if vertex & 1:
            order[n], order[n + 1] = links.children[vertex - 1], links.children[vertex]
            n += 2
    mass = links.masses
    for i in range(n - 1, -1, -1):
        vertex = order[i]
        if vertex & 1:
            mass[vertex] = mass[links.children[vertex - 1]] + mass[links.children[vertex]]
        else:
            mass[vertex] = masses[vertex >> 1]
    lifted = 0
    for i in range(n - 1, -1, -1):
        vertex = order[i]
        link = links.parents[vertex]
        if link < 0 or links.parents[link | 1] < 0:
            continue
        parent = link | 1
        upper_link = links.parents[parent]
        grandparent, uncle = upper_link | 1, links.children[upper_link ^ 1]
        if mass[vertex] > ROTATE_ABOVE * mass[uncle]:
            sibling = links.children[link ^ 1]
            _hang(links, parent, links.parents[grandparent])
            _hang(links, grandparent, link ^ 1)
            _hang(links, sibling, upper_link)
            mass[parent], mass[grandparent] = mass[grandparent], mass[sibling] + mass[uncle]
            lifted += 1
    return lifted
