"""Small trees, each with what Salt 3008.4 does with it."""

from fleet import write_tree

# A state module that has no mod_watch, and one that has.
PLAIN = """
def same(name, **others):
    return {"name": name, "result": True, "changes": {}, "comment": ""}

def change(name, **others):
    return {"name": name, "result": True, "changes": {"new": name}, "comment": ""}

def fail(name, **others):
    return {"name": name, "result": False, "changes": {}, "comment": ""}
"""
REACTING = f"""{PLAIN}
def mod_watch(name, **others):
    return {{"name": name, "result": True, "changes": {{"reacted": name}}, "comment": ""}}
"""

# Each tree is its outcome, its first file, and the others by name. An outcome has the ids in the order that they ran.
# `*` marks one that reacted, `-` one that was skipped, and `!` one that failed or whose requisite did.
TREES = {
    "watch_in_also_means_a_namesake": (
        "/etc/x later restart*",
        """
        /etc/x: {conf.same: [watch_in: [unit: restart]]}
        restart: unit.same
        later: {conf.change: [name: /etc/x]}
        """,
    ),
    "last_moves_up_for_an_sls_requisite": (
        "early cleanup package service",
        """
        include: [.base]
        package: {conf.same: [require: [sls: HERE.base]]}
        service: unit.same
        """,
        {"base": "cleanup: {conf.same: [order: last]}\nearly: conf.same"},
    ),
    "first_moves_up_only_what_it_names": (
        "near plain deep far second",
        """
        plain: conf.same
        deep: conf.same
        far: {conf.same: [require: [deep]]}
        near: conf.same
        second: {conf.same: [order: first, require: [near, far]]}
        """,
    ),
    "numbers_and_words": (
        "first two ten plain huge blank quoted minus last",
        """
        last: {conf.same: [order: last]}
        minus: {conf.same: [order: -1]}
        quoted: {conf.same: [order: '1']}
        blank: {conf.same: [order: ]}
        huge: {conf.same: [order: 50000]}
        plain: conf.same
        ten: {conf.same: [order: 010]}
        two: {conf.same: [order: 2.50]}
        first: {conf.same: [order: first]}
        """,
    ),
    "a_negative_order_sends_its_needs_to_the_start": (
        "needed first plain minus",
        """
        first: {conf.same: [order: first]}
        plain: conf.same
        needed: conf.same
        minus: {conf.same: [order: -1, require: [needed]]}
        """,
    ),
    "a_function_without_a_dot_goes_first": (
        "mixed mixed! dotted! dotted",
        "mixed: {conf.fail: [], unit: [same]}\ndotted: {conf.fail: [], unit.same: []}",
    ),
    "a_bare_id_in_watch_in_is_its_first_function": (
        "cause app app",
        "app: {conf.same: [], unit.same: []}\ncause: {conf.change: [watch_in: [app], order: 1]}",
    ),
    "extend_replaces_watch_in_and_adds_to_watch": (
        "cause quiet old new* both*",
        """
        include: [.b]
        extend: {cause: {conf: [watch_in: [unit: new]]}, both: {unit: [watch: [quiet]]}}
        """,
        {
            "b": """
            cause: {conf.change: [watch_in: [unit: old]]}
            quiet: conf.same
            old: unit.same
            new: unit.same
            both: {unit.same: [watch: [cause]]}
            """
        },
    ),
    "a_module_that_extend_adds_runs_late": (
        "app after app!",
        "include: [.b]\nextend: {app: {unit.fail: []}}\nafter: conf.same",
        {"b": "app: conf.same"},
    ),
    "use_lends_listen_and_the_any_forms": (
        "cause quiet lender- user- ear echo listener_ear* listener_echo*",
        """
        cause: conf.change
        quiet: conf.same
        lender: {conf.same: [onchanges_any: [quiet]]}
        user: {conf.same: [use: [conf: lender]]}
        ear: {unit.same: [listen: [conf: cause], watch: [quiet]]}
        echo: {unit.same: [use: [unit: ear]]}
        """,
    ),
    "an_sls_covers_what_it_was_first_to_include": (
        "shared one two after_one* after_two",
        """
        include: [.one, .two]
        after_one: {unit.same: [watch: [sls: HERE.one]]}
        after_two: {unit.same: [watch: [sls: HERE.two]]}
        """,
        {
            "one": "include: [.shared]\none: conf.same",
            "two": "include: [.shared]\ntwo: conf.same",
            "shared": "shared: conf.change",
        },
    ),
    "watch_outranks_require_only_with_mod_watch": (
        "for_conf early_conf plain for_unit early_unit a b",
        """
        plain: conf.same
        for_conf: conf.same
        for_unit: conf.same
        a: {conf.same: [watch: [for_conf]]}
        b: {unit.same: [watch: [for_unit]]}
        early_conf: {conf.same: [order: 1, require: [for_conf]]}
        early_unit: {conf.same: [order: 2, require: [for_unit]]}
        """,
    ),
    "a_skipped_choice_does_not_make_up_for_a_failed_one": (
        "quiet broken! skipped- one! two",
        """
        quiet: conf.same
        broken: conf.fail
        skipped: {conf.same: [onchanges: [quiet]]}
        one: {conf.same: [require_any: [broken, skipped]]}
        two: {conf.same: [require_any: [broken, quiet]]}
        """,
    ),
    "onchanges_and_its_any_form_are_one_list": (
        "quiet cause both",
        "quiet: conf.same\ncause: conf.change\nboth: {conf.same: [onchanges: [quiet], onchanges_any: [cause]]}",
    ),
    "listeners_react_in_the_order_of_their_listen_in": (
        "quiet a b- for_b for_a listener_b* listener_a*",
        """
        quiet: conf.same
        a: unit.same
        b: {unit.same: [onchanges: [quiet]]}
        for_b: {conf.change: [listen_in: [unit: b]]}
        for_a: {conf.change: [listen_in: [unit: a]]}
        """,
    ),
    "a_prereq_waits_for_what_its_target_needs": (
        "fetch drain deploy idle- kept",
        """
        drain: {conf.same: [prereq: [deploy]]}
        deploy: {test.succeed_with_changes: [require: [fetch]]}
        fetch: conf.same
        idle: {conf.same: [prereq: [kept]]}
        kept: conf.same
        """,
    ),
    "an_in_form_finds_a_state_by_another_argument": (
        "cause clone*",
        "clone: {unit.same: [target: /srv/app]}\ncause: {conf.change: [watch_in: [unit: /srv/app]]}",
    ),
    "a_glob_that_is_also_a_name_still_matches_the_others": (
        "/etc/* /etc/app restart*",
        "/etc/*: conf.same\n/etc/app: conf.change\nrestart: {unit.same: [watch: [conf: /etc/*]]}",
    ),
    "what_only_some_hosts_have_may_be_missing": (
        "alone",
        "alone: {conf.same: [watch_in: [proxy], require_in: [sls: web], use: [conf: defaults], listen: [cache]]}",
    ),
}


def files_of(name):
    _, first, *others = TREES[name]
    return {sls: text.replace("HERE", name) for sls, text in {"init": first, **dict(*others)}.items()}


def outcome(returned):
    def mark(report):
        if report["result"] is False:
            return "!"
        return "-" if report.get("__state_ran__") is False else "*" * ("reacted" in report["changes"])

    if not isinstance(returned, dict):
        return returned
    return " ".join(
        report["__id__"] + mark(report) for report in sorted(returned.values(), key=lambda r: r["__run_num__"])
    )


def test_each_tree_runs_as_in_salt(node):
    write_tree(node.files, {"_states/conf.py": PLAIN, "_states/unit.py": REACTING})
    write_tree(node.files, {f"{name}/{sls}.sls": text for name in TREES for sls, text in files_of(name).items()})
    found = node.evaluate(*(f"state.sls('{name}')" for name in TREES))
    assert dict(zip(TREES, map(outcome, found), strict=True)) == {name: tree[0] for name, tree in TREES.items()}
