"""Seeded random merges: an ancestor and two sides, each a dict of path to (mode, content)."""

import random
from posixpath import basename, dirname, join

FILE, PROGRAM, LINK, SUBMODULE = b"100644", b"100755", b"120000", b"160000"

# In a tree, `tool.md` and `tool-x` sort between the file `tool` and the folder `tool/`.
NAMES = [b"tool", b"tool.md", b"tool-x", b"a", b"a.py", b"b.py", b"c.txt", b"lib", b"lib.rs", b"news.log"]
NAMES += [b"caf\xe9", b"two words", b"data.lock", b"main.c"]
FOLDERS = [b"", b"", b"", b"src", b"src", b"src/deep", b"lib", b"tool", b"docs", b"docs/a", b"d\xff"]
COMMON_LINES = [b"", b"", b"}", b"}", b"    return", b"else:", b"# caf\xe9"]
ATTRIBUTES = b"*.log merge=union\n*.lock -merge\n"


def random_merge(seed):
    dice = random.Random(seed)
    if dice.random() < 0.15:
        return edits_of_one_file(dice)
    ancestor = Tree(dice, {}, [])
    for _ in range(dice.randint(3, 14)):
        ancestor.add()
    if dice.random() < 0.3:
        ancestor.copy()
    favourites = dice.sample(sorted(ancestor.files), min(2, len(ancestor.files)))
    shared = Tree(dice, ancestor.files, favourites)
    if dice.random() < 0.15:  # as after a cherry-pick
        shared.change()
    sides = [Tree(dice, shared.files, favourites) for _ in range(2)]
    for side in sides:
        for _ in range(dice.randint(1, 4)):
            side.change()
    return [tree.files for tree in (ancestor, *sides)]


def edits_of_one_file(dice):
    """Changes that lie close together, which are too rare among the others."""
    ancestor = Tree(dice, {}, [])
    ancestor.put(dice.choice([b"a.py", b"news.log"]), ancestor.text())
    sides = [Tree(dice, ancestor.files, []) for _ in range(2)]
    for side in sides:
        for _ in range(dice.randint(1, 4)):
            side.edit()
    return [tree.files for tree in (ancestor, *sides)]


class Tree:
    def __init__(self, dice, files, favourites):
        self.dice = dice
        self.files = dict(files)
        self.favourites = favourites

    def change(self):
        weights = {
            self.edit: 10, self.add: 4, self.delete: 2, self.rename: 3, self.rename_and_edit: 3, self.copy: 1,
            self.move_folder: 2, self.delete_folder: 1, self.add_beside: 2, self.file_to_folder: 1,
            self.folder_to_file: 1, self.change_type: 1, self.change_mode: 1, self.append: 2,
        }  # fmt: skip
        if not self.files:
            self.add()
        self.dice.choices(list(weights), list(weights.values()))[0]()

    def add(self):
        self.put(self.new_path(), self.new_entry())

    def add_beside(self):
        self.put(join(dirname(self.pick()), self.dice.choice(NAMES)), self.new_entry())

    def copy(self):
        self.put(self.new_path(), self.files[self.pick()])

    def delete(self):
        del self.files[self.pick()]

    def edit(self, path=None):
        path = path or self.pick()
        mode, content = self.files[path]
        if mode in (LINK, SUBMODULE):
            self.files[path] = self.pointer(mode)
            return
        lines = content.splitlines(keepends=True)
        newline = b"\r\n" if b"\r\n" in content else b"\n"
        for _ in range(self.dice.choice([1, 1, 1, 2, 3, 8])):
            start = self.dice.randint(0, len(lines))
            end = start + self.dice.choice([0, 0, 1, 1, 2, 4])
            if lines and self.dice.random() < 0.2:
                copied = self.dice.randrange(len(lines))
                lines[start:end] = lines[copied : copied + 3]
            else:
                lines[start:end] = self.lines(self.dice.choice([0, 1, 1, 2, 4]), newline)
        self.files[path] = (mode, b"".join(lines))

    def append(self):
        logs = [path for path in self.files if path.endswith(b".log")]
        path = logs[0] if logs else self.pick()
        mode, content = self.files[path]
        if mode in (FILE, PROGRAM):
            self.files[path] = (mode, content + b"".join(self.lines(self.dice.randint(1, 3), b"\n")))

    def rename(self):
        old = self.pick()
        new = self.dice.choice([self.new_path(), join(self.dice.choice(FOLDERS), basename(old))])
        if not self.put(new, self.files[old]):
            return old
        del self.files[old]
        return new

    def rename_and_edit(self):
        self.edit(self.rename())

    def move_folder(self):
        old, new = self.pick_folder(), self.dice.choice([*FOLDERS, b"moved", b"moved/far"])
        for path, entry in self.remove_folder(old).items():
            moved = join(new, path.removeprefix(old + b"/"))
            if self.put(moved, entry) and self.dice.random() < 0.2:
                self.edit(moved)

    def delete_folder(self):
        self.remove_folder(self.pick_folder())

    def file_to_folder(self):
        path = self.pick()
        entry = self.files.pop(path)
        self.put(join(path, self.dice.choice(NAMES)), self.dice.choice([entry, self.new_entry()]))

    def folder_to_file(self):
        folder = self.pick_folder()
        self.put(folder, self.dice.choice([self.new_entry(), *self.remove_folder(folder).values()]))

    def change_type(self):
        path = self.pick()
        self.files[path] = self.text() if self.files[path][0] == LINK else self.pointer(LINK)

    def change_mode(self):
        path = self.pick()
        mode, content = self.files[path]
        self.files[path] = ({FILE: PROGRAM, PROGRAM: FILE}.get(mode, mode), content)

    def pick(self):
        favourites = [path for path in self.favourites if path in self.files]
        return self.dice.choice(favourites if favourites and self.dice.random() < 0.4 else sorted(self.files))

    def pick_folder(self):
        folder = dirname(self.pick()) or b"src"
        return self.dice.choice([folder, folder.split(b"/")[0]])

    def remove_folder(self, folder):
        return {path: self.files.pop(path) for path in sorted(self.files) if path.startswith(folder + b"/")}

    def put(self, path, entry):
        """Adds a file, unless something is in its way."""
        for other in self.files:
            if other == path or other.startswith(path + b"/") or path.startswith(other + b"/"):
                return False
        self.files[path] = entry
        return True

    def new_path(self):
        return join(self.dice.choice(FOLDERS), self.dice.choice(NAMES))

    def new_entry(self):
        roll = self.dice.random()
        if roll < 0.07:
            return self.pointer(LINK)
        if roll < 0.09:
            return self.pointer(SUBMODULE)
        if roll < 0.15:
            return (FILE, b"")
        if roll < 0.21:
            return (FILE, b"\0" + self.dice.randbytes(300))
        return self.text()

    def pointer(self, mode):
        if mode == SUBMODULE:
            return (mode, self.dice.randbytes(20).hex().encode())
        return (mode, self.dice.choice(NAMES))

    def text(self):
        newline = b"\r\n" if self.dice.random() < 0.1 else b"\n"
        content = b"".join(self.lines(self.dice.choice([1, 3, 8, 20, 20, 40]), newline))
        if self.dice.random() < 0.1:
            content = content.removesuffix(newline)
        return (PROGRAM if self.dice.random() < 0.1 else FILE, content)

    def lines(self, count, newline):
        """As in code, many lines repeat, so that there is more than one way to line up two versions."""
        return [self.line() + newline for _ in range(count)]

    def line(self):
        if self.dice.random() < 0.35:
            return self.dice.choice(COMMON_LINES)
        return b"value_%d = %d" % (self.dice.randrange(1000), self.dice.randrange(1000))
