"""Storing a patch that a person may apply."""

from vibegit.engine.changes.secret_scan import without_new_secrets
from vibegit.engine.run import Run
from vibegit.git.objects import blob_id
from vibegit.process.secrets import MARK


def save_patch(run: Run, name: str, patch: str) -> None:
    """Unlike a document, it keeps the secrets that the code already holds. A change to it is announced."""
    stored = without_new_secrets(run.repo.objects, run.store.code, patch, run.project.secrets)
    files = run.repo.objects.walk(run.store.view.folder)
    if blob_id(stored.encode()) in {entry.oid for path, entry in files if path.endswith(".patch")}:
        return  # a hook makes its change again at each validation, and a patch applies only once
    run.store.write_bytes(name, stored.encode())
    if stored != patch:
        run.warn(f"The patch {name} has {MARK} in place of a secret. Fill it in after applying it.")
