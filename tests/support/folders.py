"""A project's files as detection reads them, with no repository."""

import json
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


def workflow(*lines):
    """A CI job with one step for each line."""
    job = {"steps": [{"run": line} for line in lines]}
    return {".github/workflows/ci.yml": json.dumps({"on": "push", "jobs": {"ci": job}})}
