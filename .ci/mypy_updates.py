"""A mypy plugin that checks `record.but(field=value)` against the record's fields.

pydantic checks nothing in `model_copy`, so a misspelt field or a wrong type would be stored.
It also refuses a change to a `RunState` from outside `flow/`, where the property tests cannot reach it.
"""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, TypeInfo, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import CallableType, Instance, Type, get_proper_type

_RECORD = "vibegit.models.Frozen"
_RUN_STATE = "vibegit.flow.state.RunState"
_UPDATED = {
    "but": None,
    "tracking_with": "vibegit.flow.pull_state.Tracking",
    "respins_with": "vibegit.flow.pull_state.Respins",
}
"""For each method that updates a record: the class that has the fields, if it is not the record's own."""


class UpdatesPlugin(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], CallableType] | None:
        method = fullname.rpartition(".")[2]
        if method not in _UPDATED:
            return None
        return lambda context: self._signature(context, _UPDATED[method])

    def _signature(self, context: MethodSigContext, updated: str | None) -> CallableType:
        record = get_proper_type(context.type)
        if not isinstance(record, Instance) or not record.type.has_base(_RECORD):
            return context.default_signature
        if record.type.has_base(_RUN_STATE) and "vibegit/flow/" not in context.api.path:
            context.api.fail("Change a RunState through a function in vibegit.flow", context.context)
        fields = _fields(self._class(updated) if updated else record.type)
        return context.default_signature.copy_modified(
            arg_names=list(fields), arg_types=list(fields.values()), arg_kinds=[ARG_NAMED_OPT] * len(fields)
        )

    def _class(self, fullname: str) -> TypeInfo:
        symbol = self.lookup_fully_qualified(fullname)
        assert symbol and isinstance(symbol.node, TypeInfo), fullname
        return symbol.node


def _fields(record: TypeInfo) -> dict[str, Type]:
    fields = {}
    for base in reversed(record.mro):
        if base.has_base(_RECORD):
            for name, symbol in base.names.items():
                if isinstance(symbol.node, Var) and symbol.node.type and not symbol.node.is_classvar:
                    fields[name] = symbol.node.type
    return fields


def plugin(_version: str) -> type[Plugin]:
    return UpdatesPlugin
