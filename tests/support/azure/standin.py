"""The stand-in as a test sees it: its people, its addresses and its CI."""

import functools

from tests.support.azure.organization import BUILD_SERVICE, ORGANIZATION, Organization
from tests.support.azure.people import Person
from tests.support.azure.server import GIT_PATH, Handler
from tests.support.github.front import Served

RESULTS = {"success": "succeeded", "failure": "failed", "cancelled": "canceled", "in_progress": None}
STATES = {"success": "succeeded", "failure": "failed"}


class StandIn(Organization, Served):
    def __init__(self, root, default_branch="trunk"):
        super().__init__(root, default_branch)
        self.repository.git("config", "receive.advertiseAtomic", "false")  # as Azure Repos has it
        self.listen(Handler)
        self.root = f"{self.url}/{ORGANIZATION}"
        self.clone_url = self.url + GIT_PATH
        self.token = self.token_for(BUILD_SERVICE)
        """A pipeline's own."""
        self.slow_down = 0
        """The `Retry-After` of the next success."""
        self.merges = functools.cache(self.repository.merged_tree)
        everyone = [Person(self, name) for name in ("admin", "maintainer", "writer", "reader", "outsider")]
        self.admin, self.maintainer, self.writer, self.reader, self.outsider = everyone
        self.people = {person.login for person in everyone}
        self.admin.push(default_branch, {"README.md": "# Project\n"}, "Start the project")

    def env(self, token=None):
        """A pipeline's variables or, with a token, a person's."""
        if token:
            return {"AZURE_DEVOPS_URL": self.root, "VIBE_AZURE_TOKEN": token}
        return {"SYSTEM_COLLECTIONURI": f"{self.root}/", "SYSTEM_ACCESSTOKEN": self.token}

    def check(self, commit, name, result, log=None):
        """A build of the pull request that has this head, as a branch policy starts it."""
        with self.lock:
            (pull,) = (pull.number for pull in self.pulls.values() if pull.head == commit)
            build = {"id": len(self.builds) + 1, "name": name, "commit": commit, "pull": pull}
            self.builds.append(build | {"result": RESULTS[result], "at": self.now(), "log": log})

    def status(self, on, name, state, **more):
        """From another service, on a commit or on the pull request with that number."""
        with self.lock:
            status = {
                "state": STATES.get(state, state),
                "context": {"name": name},
                "creationDate": self.now(),
            }
            self.statuses.setdefault(on, []).append(status | more)

    def resolved(self, said):
        return said.thread["status"] != "active"

    def revoke(self):
        del self.tokens[self.token]
