"""How words become arguments."""

import pytest


def call(fleet, fun, *words):
    return fleet.client.cmd("web1", fun, words, words=True)["web1"]


@pytest.mark.parametrize("text", ["21:45", "3.10", "0042", "no", "None", "[a, b]", "'q'", "a=b", "", " é\udcff "])
def test_text_reaches_a_str_parameter_unchanged(shared, text):
    assert call(shared, "test.echo", text) == text
    assert call(shared, "test.echo", f"text={text}") == text


def test_an_untyped_word_is_typed_only_when_nothing_is_lost(shared):
    typed = {"1": 1, "-1.5": -1.5, "no": False, "None": None, "'1'": "1", "{a: [1, 007]}": {"a": [1, "007"]}}
    kept = ["3.10", "0042", "21:45", "1e3", "nan", "2024-01-01", "a: b", "#x", "[a", "{{x}}", "a==b"]
    parsed = call(shared, "test.arg", *typed, *kept, "port=80")
    assert parsed == {"args": [*typed.values(), *kept], "kwargs": {"port": 80}}


def test_a_command_that_looks_like_a_keyword_is_the_command(shared):
    assert shared.trona("web1", "cmd.run", "TONE=low; echo $TONE", check=0).stdout == "web1:\n    low\n"
    assert call(shared, "cmd.run", "cwd=/usr", "A=1;pwd") == "/usr"
    assert call(shared, "cmd.run", "env=1 printenv env") == "1"


def test_words_after_two_dashes_are_not_options(shared):
    assert shared.trona("--out=json", "web1", "test.echo", "--", "--async", check=0).json == {"web1": "--async"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["test.pnig"], "Did you mean 'test.ping'?"),
        (["tset.ping"], "Did you mean 'test.ping'?"),
        (["cmd.run", "true", "timout=3"], "Did you mean 'timeout'?"),
        (["cmd.run", "timeout=3"], "'cmd' is missing"),
        (["test.ping", "x"], "one argument too many"),
        (["test.sleep", "soon"], "must be a number"),
        (["test.echo", "a", "text=b"], "given twice"),
    ],
)
def test_a_mistake_fails_with_a_remedy(shared, words, said):
    assert said in shared.trona("web1", *words, check=1).stdout


def test_the_manual_comes_from_the_function(shared):
    assert call(shared, "sys.doc", "test.echo")["test.echo"].endswith("unchanged.\n\nUsage: test.echo TEXT")
    names = call(shared, "sys.list_functions", "cmd", "grains.se*")
    assert {"cmd.run_all", "grains.setval"} <= set(names)
    assert "grains.get" not in names
    assert not [name for name, manual in call(shared, "sys.doc").items() if manual.startswith("Usage")]
