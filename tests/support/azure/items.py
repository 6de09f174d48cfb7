"""The stand-in's work items: revisions, tags, links and comments."""

import re

from tests.support.azure.organization import PROJECT, identity
from tests.support.github.state import Refused

TAGS = "System.Tags"
STATES = {"New": "Proposed", "Active": "InProgress", "Shipped": "Completed", "Dropped": "Removed"}
"""A process of its own, so that no state can be known by its name."""


def split_tags(text):
    return [tag.strip() for tag in text.split(";") if tag.strip()]


class Item:
    def __init__(self, hub, by, fields):
        self.hub = hub
        self.number = len(hub.items) + 1
        self.fields, self.formats = {}, {}
        self.relations, self.updates, self.comments = [], [], []
        hub.items[self.number] = self
        usual = {"System.WorkItemType": "User Story", "System.State": "New", "System.AreaPath": PROJECT}
        self.revise(by, usual | {"System.CreatedBy": identity(by), "System.CreatedDate": hub.now()} | fields)

    @property
    def tags(self):
        return split_tags(self.fields.get(TAGS, ""))

    def shown(self, wanted=None):
        fields = {name: value for name, value in self.fields.items() if not wanted or name in wanted}
        more = {} if wanted else {"relations": self.relations, "multilineFieldsFormat": self.formats}
        whole = {"id": self.number, "rev": len(self.updates), "fields": fields}
        return whole | {name: value for name, value in more.items() if value}

    def revise(self, by, fields, added=()):
        """An empty field is absent. A revision's `revisedDate` is when the next one replaced it."""
        at = self.hub.now()
        fields = fields | {"System.ChangedDate": at, "System.AuthorizedDate": at}
        changes = {
            name: ({"oldValue": self.fields[name]} if name in self.fields else {}) | {"newValue": value}
            for name, value in fields.items()
            if value != self.fields.get(name, "")
        }
        self.fields = {name: value for name, value in (self.fields | fields).items() if value}
        self.relations += added
        if self.updates:
            self.updates[-1]["revisedDate"] = at
        number = len(self.updates) + 1
        update = {
            "id": number,
            "rev": number,
            "revisedBy": identity(by),
            "revisedDate": "9999-01-01T00:00:00Z",
        }
        self.updates.append(update | {"fields": changes} | ({"relations": {"added": added}} if added else {}))

    def patch(self, by, operations):
        fields, added = {}, []
        for step in operations:
            name, value = step["path"].removeprefix("/fields/"), step["value"]
            if step["path"] == "/relations/-":
                if any(relation["url"] == value["url"] for relation in self.relations):
                    raise Refused(400, "Relation already exists.")
                added.append(value)
            elif name == TAGS:
                kept = self.tags if step["op"] == "add" else []  # only `replace` removes one
                fields[TAGS] = "; ".join(sorted({*kept, *split_tags(value)}))
            else:
                fields[name] = value
        self.revise(by, fields, added)

    def comment(self, by, text, kind):
        at = self.hub.now()
        comment = {"id": 7_000 + len(self.comments), "workItemId": self.number, "version": 0}
        self.comments.append(comment | {"createdBy": identity(by), "createdDate": at})
        return self.rewrite(by, self.comments[-1], text, kind, at)

    def rewrite(self, by, comment, text, kind, at=None):
        """HTML comments are stripped."""
        comment |= {
            "text": re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL).strip(),
            "format": kind,
            "version": comment["version"] + 1,
            "modifiedBy": identity(by),
            "modifiedDate": at or self.hub.now(),
        }
        self.revise(by, {"System.History": comment["text"]})
        return comment
