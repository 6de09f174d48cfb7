"""A project's files as detection reads them, with no repository."""

from pathlib import PurePosixPath

from vibegit.detect.folder import Folder


def folder_of(files):
    data = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}

    def names(folder):
        inside = (
            PurePosixPath(path) for path in data if PurePosixPath(folder) in PurePosixPath(path).parents
        )
        return {path.relative_to(folder).parts[0] for path in inside}

    return Folder(data.get, names)
