"""Reading each environment's top file, and merging them into one."""

from collections.abc import Callable, Iterator
from typing import Any

from ..errors import TronaError
from ..functions.context import Context
from ..rendering.renderer import renderer_for
from ..targeting.population import OneHost
from ..trees.top import Assignment, as_name, assignments, environments_in, sls_matching, stanzas_in
from ..trees.tree import SCHEME, TopRules
from .controls import listed

Top = dict[str, dict[str, Any]]  # targets, by environment


def top_assignments(
    context: Context,
    only_saltenv: str | None,
    top_file: str | None = None,
    warn: Callable[[str], None] = lambda warning: None,
) -> list[Assignment]:
    files, merged = context.files, Top()
    rules = files.top_rules()
    name = (rules.state_top if top_file is None else top_file).removeprefix(SCHEME).lstrip("/")
    if not name.strip():
        raise TronaError("The name of the top file is blank.")
    tops = {saltenv: _read(context, saltenv, name, warn) for saltenv in _environments(context, rules, only_saltenv)}
    for section, targets in _sections(tops, rules):
        if only_saltenv in (None, section):
            for tgt, body in targets.items():
                known = merged.setdefault(section, {})
                known[tgt] = [*listed(known[tgt]), *listed(body)] if tgt in known else body
    host = OneHost(context.options["id"], context.grains, lambda: context.pillar)
    stanzas = stanzas_in(merged, name)
    for stanza in stanzas:
        if stanza.lacks_match(context.grains):
            warn(stanza.describe("it is compared with the minion's id. For a grain, add `- match: grain`"))
        if stanza.order:
            warn(stanza.describe("as in Salt, order counts only in the pillar's top file"))
    return assignments(stanzas, host, files.nodegroups())


def _environments(context: Context, rules: TopRules, only_saltenv: str | None) -> list[str]:
    """Those whose top files are read."""
    if chosen := only_saltenv or rules.state_top_saltenv:
        return [chosen]
    known = context.files.environments()
    if rules.env_order:
        return [saltenv for saltenv in rules.env_order if saltenv in known]
    return sorted(known, key=lambda saltenv: saltenv != "base")


def _sections(tops: dict[str, Top], rules: TopRules) -> Iterator[tuple[str, dict[str, Any]]]:
    """The sections that count, by the merging strategy."""
    if rules.top_file_merging_strategy == "merge_all":
        for top in tops.values():
            yield from top.items()
    elif rules.top_file_merging_strategy == "same":
        for saltenv, top in tops.items():
            yield saltenv, (top or tops.get(rules.default_top, {})).get(saltenv, {})
    else:
        yield from (base := tops.get("base", {})).items()
        yield from ((saltenv, top.get(saltenv, {})) for saltenv, top in tops.items() if saltenv not in base)


def _read(context: Context, saltenv: str, top_file: str, warn: Callable[[str], None]) -> Top:
    tree, names, merged = context.files.get(saltenv), [top_file], Top()
    for name in names:
        source = tree.read(name)
        # With `places`, a target or an SLS that is called `no` or `on` stays as typed.
        top = renderer_for(context, tree).data(name, source, places={}) if source else {}
        for section, targets in environments_in(top, name).items():
            known = merged.setdefault(section, {})
            for tgt in [tgt for tgt in targets if known.get(tgt, targets[tgt]) != targets[tgt]]:
                warn(f"{name}: the target '{tgt}' replaces the one in an earlier top file, whose SLS are left out.")
            known |= targets
        for pattern in map(as_name, listed((top or {}).get("include"))):
            found = [tree.sls_file(sls) or "" for sls in sls_matching(tree, pattern)]
            if not found:
                raise TronaError(f"{name}: no SLS matches the include '{pattern}'.")
            names += [other for other in found if other not in names]
    return merged
