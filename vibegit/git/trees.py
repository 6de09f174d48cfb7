"""Edits trees whose names may be any bytes. pygit2's tree builder takes only UTF-8."""

import os
from collections import defaultdict
from collections.abc import Mapping

from pygit2.enums import ObjectType

from vibegit.git.objects import EMPTY_TREE, Entry, Objects, Oid, subtree, translated


def edit_tree(objects: Objects, root: Oid, changes: Mapping[str, Entry | None]) -> Oid:
    """The tree with each path set or, for None, removed. A folder left empty goes too."""
    before = objects.children(root)
    after: dict[str, Entry | None] = dict(before)
    below: dict[str, dict[str, Entry | None]] = defaultdict(dict)
    for path, entry in changes.items():
        name, deeper, rest = path.partition("/")
        if deeper:
            below[name][rest] = entry
        else:
            after[name] = entry
    for name, inner in below.items():
        old = before.get(name)
        edited = edit_tree(objects, old.oid if old and old.is_tree else EMPTY_TREE, inner)
        if edited != EMPTY_TREE:
            after[name] = subtree(edited)
        elif old and old.is_tree and name not in changes:
            after[name] = None
    return _write(objects, after)


def _write(objects: Objects, entries: Mapping[str, Entry | None]) -> Oid:
    rows = {}
    for name, entry in entries.items():
        if entry:
            raw = os.fsencode(name)
            order = raw + b"/" if entry.is_tree else raw
            rows[order] = b"%o %s\0%s" % (entry.mode, raw, bytes.fromhex(entry.oid))
    with translated("Writing a tree"):
        return str(objects.handle.odb.write(ObjectType.TREE, b"".join(rows[key] for key in sorted(rows))))
