"""The command that a tester, a reviewer or a verifier gives for an acceptance criterion."""

from vibegit.flow.documents.answer import Answer, Text

CRITERIA = (
    '"criteria": [{"criterion": "its number in the spec, or those that share the command: 1-3, 5", '
    '"command": "a shell line"}]'
)


class Criterion(Answer):
    criterion: Text
    command: Text = ""
