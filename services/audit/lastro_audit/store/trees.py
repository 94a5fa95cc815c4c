"""Each partition's Merkle tree, and the paths through it."""

from collections.abc import Mapping, Sequence

from lastro.audit.errors import CopyDamaged
from lastro.audit.merkle import Frontier, Node, Range, join, node_hash, peaks_of
from lastro_audit.domain.replay import TILE_HEIGHT
from lastro_runtime.db.pool import Connection, columns

Tree = tuple[str, int]
"""A service, and a partition of its log."""


async def read_sizes(db: Connection) -> dict[Tree, int]:
    rows = await db.fetch("SELECT service, partition, size FROM trees ORDER BY 1, 2")
    return {(service, partition): size for service, partition, size in rows}


async def read_frontiers(db: Connection, service: str) -> dict[int, Frontier]:
    rows = await db.fetch("SELECT partition, size, peaks FROM trees WHERE service = $1", service)
    return {
        partition: Frontier(size, (peaks[i : i + 32] for i in range(0, len(peaks), 32)))
        for partition, size, peaks in rows
    }


async def save(
    db: Connection, service: str, grown: Mapping[int, tuple[Frontier, Mapping[Node, bytes]]]
) -> None:
    await db.execute(
        """INSERT INTO trees SELECT $1, * FROM unnest($2::smallint[], $3::bigint[], $4::bytea[])
           ON CONFLICT (service, partition)
           DO UPDATE SET size = excluded.size, peaks = excluded.peaks""",
        service,
        *columns((p, tree.size, b"".join(tree.peaks)) for p, (tree, _) in grown.items()),
    )
    if rows := [(*node, p, h) for p, (_, nodes) in grown.items() for node, h in nodes.items()]:
        await db.execute(
            """INSERT INTO nodes (service, position, height, partition, hash)
               SELECT $1, *
               FROM unnest($2::bigint[], $3::smallint[], $4::smallint[], $5::bytea[])""",
            service,
            *columns(rows),
        )


async def read_nodes(db: Connection, tree: Tree, first: int, last: int) -> dict[Node, bytes]:
    """The stored nodes that these positions completed."""
    rows = await db.fetch(
        """SELECT position, height, hash FROM nodes
           WHERE service = $1 AND partition = $2 AND position BETWEEN $3 AND $4""",
        *(*tree, first, last),
    )
    return {Node(end, height): stored for end, height, stored in rows}


async def read_paths(
    db: Connection, tree: Tree, paths: Sequence[Sequence[Range]]
) -> list[list[bytes]]:
    """The root of each range, in two queries however many paths there are."""
    peaks = {span: list(peaks_of(*span)) for span in {span for path in paths for span in path}}
    needed = {node for nodes in peaks.values() for node in nodes}
    tall = {node.end for node in needed if node.height >= TILE_HEIGHT}
    leaves = {
        position
        for end, height in needed
        if height < TILE_HEIGHT
        for position in range(end - (1 << height) + 1, end + 1)
    }
    asked = "WHERE service = $1 AND partition = $2 AND position = any($3)"
    rows = await db.fetch(f"SELECT position, height, hash FROM nodes {asked}", *tree, tall)
    known: dict[Node, bytes] = {Node(end, height): stored for end, height, stored in rows}
    rows = await db.fetch(f"SELECT position, hash FROM copies {asked}", *tree, leaves)
    known |= {Node(position, 0): stored for position, stored in rows}

    def root(node: Node) -> bytes:
        if node not in known:
            if not 0 < node.height < TILE_HEIGHT:
                raise CopyDamaged(service=tree[0], partition=tree[1])
            below = node.height - 1
            left, right = Node(node.end - (1 << below), below), Node(node.end, below)
            known[node] = node_hash(root(left), root(right))
        return known[node]

    return [[join(map(root, peaks[span])) for span in path] for path in paths]
