"""Values that one step exports and others consume: how they are written, checked and linked."""

import re
from typing import Any

import msgspec

from ...common.config.loading import explain_type_fault
from ...common.data.spelling import as_arguments, with_plain_booleans
from ...common.errors import TronaError, suggestion
from ...common.states.controls import listed
from ...common.states.linking import Linker
from ...common.states.model import State

RETURN = "return"
_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_EXPORTERS = ("salt.state", "salt.function", "salt.runner")
_ONLY = "A step can only export a value, consume it, or require it."


class Source(msgspec.Struct, forbid_unknown_fields=True):
    """Where a value comes from."""

    value: Any = msgspec.UNSET
    from_: str = msgspec.field(default="", name="from")  # `return`, or a function to run on the step's hosts
    arg: list[Any] = []
    kwarg: dict[str, Any] = {}
    path: str | int = ""
    each: bool = False  # a map by host, where otherwise all hosts must give the same


def source_of(written: Any) -> Source:
    if not isinstance(written, dict):
        return Source(with_plain_booleans(written))
    try:
        path = {"path": as_arguments(written.get("path", ""))}
        source = msgspec.convert(with_plain_booleans(written) | path, Source)
    except msgspec.ValidationError as error:
        raise TronaError(f"{explain_type_fault(error)}. To export a map as it is, put it under `value:`.") from None
    if ("value" in written and len(written) > 1) or not ("value" in written or source.from_):
        raise TronaError("give either `value:` alone, or `from:`.")
    if source.from_ == RETURN and (source.arg or source.kwarg):
        raise TronaError("`from: return` takes no arguments.")
    if source.from_ not in ("", RETURN) and "." not in source.from_:
        raise TronaError(f"`from` is `return` or a function such as grains.get, not '{source.from_}'.")
    return source


def exports_of(step: State) -> dict[str, Source]:
    """For a step that has been checked."""
    return {name: source_of(written) for name, written in (step.args.get("export") or {}).items()}


class ValueLinker(Linker):
    """A step that consumes a value, or requires it, requires the step that exports it."""

    def link(self) -> None:
        self._exporters: dict[str, State] = {}
        for step in self._states:
            self._take_exports(step)
        exportless = [step for step in self._states if "export" not in step.args]
        super().link()
        for step in exportless:
            step.args.pop("export", None)  # `use` has copied it
        for step in self._states:
            self._link_consumer(step)
            for key in {"export_in", "consume_in", "export_any", "consume_any"} & step.args.keys():
                self.faults.append(step.fault(f"there is no `{key}`. {_ONLY}", key))
                del step.args[key]

    def _take_exports(self, step: State) -> None:
        if (written := step.args.get("export")) is None:
            return
        if step.function not in _EXPORTERS:
            self.faults.append(step.fault(f"only {', '.join(_EXPORTERS)} can export.", "export"))
        for name, source in written.items() if isinstance(written, dict) else ():  # binding refuses any other type
            try:
                self._take_export(step, name, source)
            except TronaError as fault:
                place = step.origins["export"].at(name)
                self.faults.append(f"{place}: {step.id} ({step.function}): export '{name}': {step.reason(fault)}")

    def _take_export(self, step: State, name: Any, written: Any) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise TronaError("a value's name has letters, digits, _ and -, and starts with a letter.")
        if (other := self._exporters.setdefault(name, step)) is not step:
            raise TronaError(f"'{other.id}' exports it too, at {other.origins['export'].at(name)}. Rename one of them.")
        source = source_of(written)
        if step.function == "salt.runner" and (source.each or source.from_ not in ("", RETURN)):
            raise TronaError("a runner has no hosts. Export a literal, or `from: return`.")

    def _link_consumer(self, step: State) -> None:
        names = listed(step.args.get("consume"))
        if names and step.function != "salt.state":
            advice = "To wait for a value, write `require: [value: NAME]`."
            self.faults.append(step.fault(f"only salt.state has a pillar to consume values into. {advice}", "consume"))
        pillar = step.args.get("pillar")
        for name in (name for name in names if isinstance(name, str)):
            if isinstance(pillar, dict) and name in pillar:
                self.faults.append(step.fault(f"'{name}' is both consumed and set in its pillar.", "consume"))
            step.links.setdefault("require", []).extend(self._exporter(step, "consume", name))

    def _resolve(self, state: State, kind: str, module: str, name: str) -> list[State]:
        if module != "value":
            return super()._resolve(state, kind, module, name)
        if kind == "require":
            return self._exporter(state, kind, name)
        self.faults.append(state.fault(f"{kind} names the value '{name}'. {_ONLY}", kind))
        return []

    def _exporter(self, asker: State, key: str, name: str) -> list[State]:
        if name in self._exporters:
            return [self._exporters[name]]
        if not self._loaded.may_have_missed(name, asker):
            self.faults.append(asker.fault(f"no step exports '{name}'.{suggestion(name, self._exporters)}", key))
        return []
