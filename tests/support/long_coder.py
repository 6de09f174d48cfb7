"""A coder on a loopback model that edits files for many turns, and the stops that can be put in its way."""

import shutil

from tests.support.model_server import Failure, use
from vibegit.process import worktree_folder

LIMIT = Failure(429, "Slow down", headers={"retry-after": "7200"})
PLAN = {"subtasks": [{"title": "work"}]}
APPROVED = {"verdict": "approved"}
SPEC = {"summary": "Add a greeting.", "requirements": ["It greets."], "acceptance": ["One.", "Two."]}
TURNS = "refs/vibe/turns/"
CONFINED = {"security": {"sandbox": "required"}}
DONE = {"status": "done", "summary": "All is written."}


def is_coder(request):
    return request.role in ("coder", "coder_recovery", "fixer", "resolver", "tester")


def coder_turns(turns):
    """Not all of them can be done twice, and some need what an earlier one did."""
    script = []
    for number in range(1, turns):
        before = f"notes/{number - 3}.txt"
        if number % 8 == 4:
            script.append(use("edit", path=before, old_string="first", new_string="first and more"))
        elif number % 8 == 0:
            script.append(
                use("shell", command=f"echo {number} >> log; chmod +x log; mv {before} moved{number}")
            )
        else:
            script.append(use("write", path=f"notes/{number}.txt", content=f"first {number}\n"))
    return [*script, DONE]


def other_role(request):
    return PLAN if '"subtasks"' in request.said[-1] else APPROVED


def other_role_for_two_coders(request):
    if '"subtasks"' in request.said[-1]:
        subtasks = [{"title": "alpha"}, {"title": "omega"}]
        return {"phases": [{"name": "All", "parallel": True, "subtasks": subtasks}]}
    return APPROVED if is_reviewer(request) else SPEC


def settings(server, kind="anthropic", **more):
    provider = {"kind": kind, "base_url": server.url, "max_retries": 0}
    return {"model": "local/model", "providers": {"local": provider}, **more}


def delete_worktrees():
    shutil.rmtree(worktree_folder.current())


class Coder:
    """Plays `turns`. Each of `stops` is given once, in place of the turn with that number."""

    def __init__(self, turns, stops=None):
        self.turns, self.stops, self.requests = turns, dict(stops or {}), []

    def __call__(self, request):
        if not is_coder(request):
            return other_role(request)
        self.requests.append(request)
        return self.stops.pop(request.turn, None) or self.turns[request.turn - 1]

    @property
    def asked(self):
        return [request.turn for request in self.requests]


def refs(repo):
    return repo.git("for-each-ref", "--format=%(refname)", TURNS).split()


def stored_text(repo):
    blobs = repo.git("rev-list", "--objects", "--filter=object:type=blob", "--no-object-names", *refs(repo))
    return "\n".join(repo.git("cat-file", "-p", oid) for oid in blobs.split())


def write(path, content="x\n"):
    return use("write", path=path, content=content)


def shell(command):
    return use("shell", command=command)


def on_remote(scratch):
    return stored_text(scratch.origin) if refs(scratch.origin) else ""


def is_reviewer(request):
    return request.role == "reviewer"
