"""A file of numbered lines, in which edits far apart merge cleanly, and a record of a checkout to compare."""


def lines(**edits):
    """`lines(l3="mine")` has that text in place of line 3."""
    return "".join(f"{edits.get(f'l{number}', f'line {number}')}\n" for number in range(1, 21))


def everything(repo):
    """The index, byte for byte, and every file."""
    paths = [path for path in repo.path.rglob("*") if ".git" not in path.parts and path.is_file()]
    return {path: path.read_bytes() for path in (*paths, repo.path / ".git/index")}


def status(repo):
    """What git lists as uncommitted, apart from the config: the state of each path."""
    fields = (line.split() for line in repo.git("status", "--porcelain=v2", "--no-renames").splitlines())
    return {words[-1]: words[1] if words[0] == "1" else "??" for words in fields if ".vibe/" not in words[-1]}


def is_stored(repo, path):
    """Whether git has an object with the file's content. Sandboxed commands can read every object."""
    return repo.git("hash-object", path) in repo.git("cat-file", "--batch-all-objects", "--batch-check")
