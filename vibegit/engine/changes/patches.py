"""Storing a patch that a person may apply."""

from vibegit.engine.changes.secret_scan import without_new_secrets
from vibegit.engine.run import Run
from vibegit.process.secrets import MARK


def save_patch(run: Run, name: str, patch: str) -> None:
    """Unlike a document, it keeps the secrets that the code already holds. A change to it is announced."""
    stored = without_new_secrets(run.repo.objects, run.store.code, patch, run.project.secrets)
    run.store.write_bytes(name, stored.encode())
    if stored != patch:
        run.warn(f"The patch {name} has {MARK} in place of a secret. Fill it in after applying it.")
