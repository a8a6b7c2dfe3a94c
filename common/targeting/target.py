"""Parsing of a target, compound expressions included. Nothing in one is evaluated as code.

either := both ("or" both)*
both   := single (["and"] single)*      "and" may be left out before "not", as in Salt
single := "not" single | "(" either ")" | word
"""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Set
from glob import has_magic

from .. import limits
from ..errors import UsageError, suggestion
from ..secrets import is_secret_key
from . import matchers
from .matchers import Matcher
from .population import Population

_PREFIXES = {"G": "grain", "P": "grain_pcre", "L": "list", "E": "pcre", "S": "ipcidr", "N": "nodegroup"}
_PREFIXES |= {"I": "pillar", "J": "pillar_pcre"}
TARGET_TYPES = ("glob", "compound", *_PREFIXES.values())
_PREFIXED_WORD = re.compile(r"([A-Za-z])(\W?)@(.*)", re.DOTALL)
_OPERATORS = ("and", "or", "not", "(", ")")
_LEADING_OPERATOR = re.compile(r"[()]|(?:and|or|not)(?=[()])")
_BRACKET = re.compile(r"\\.|\[[^][]*\]|([()])")  # group 1: one that is neither escaped nor in a [set]
_MOST_WORDS = 20_000


class Target:
    """Raises UsageError if malformed."""

    def __init__(
        self,
        tgt: str | list[str],
        tgt_type: str,
        nodegroups: Mapping[str, str],
        delimiter: str = ":",
        *,
        exact_pillar: bool = False,
    ) -> None:
        """`exact_pillar` is for a minion's target, whose patterns could spell out another's pillar letter by letter."""
        self.reads_pillar = False
        self._exact_pillar = exact_pillar
        self._nodegroups = nodegroups
        self._open_groups: list[str] = []
        self._depth = 0
        self._is_negated = False  # at the word that is being parsed
        self._assumed: Set[str] = frozenset()  # to have whatever pillar suits the target
        self._budget = matchers.RegexBudget()
        self._words_left = _MOST_WORDS
        self.used_nodegroups: dict[str, str] = {}
        self.named_ids: list[str] = []  # of a list target, to report those that are not enrolled
        if tgt_type == "list":
            self.named_ids = matchers.split_ids(tgt) if isinstance(tgt, str) else tgt
            tgt = ",".join(self.named_ids)
        if not isinstance(tgt, str):
            raise UsageError(f"A {tgt_type} target is text. For a list of ids, use the target type 'list'.")
        self._matcher = self._typed(tgt, tgt_type, delimiter)

    def select(self, population: Population) -> Set[str]:
        self._budget.refill()
        return self._matcher(population)

    def undecided(self, population: Population, without_pillar: Set[str]) -> Set[str]:
        """Those that `select` leaves out only because their pillar is not known."""
        if not (self.reads_pillar and without_pillar):
            return frozenset()
        self._assumed = without_pillar
        try:
            possible = self.select(population)
        finally:
            self._assumed = frozenset()
        return possible - self.select(population)

    def _typed(self, text: str, kind: str, delimiter: str) -> Matcher:
        if not text.strip():
            raise UsageError(f"The {kind} target is empty.")
        match kind:
            case "glob":
                return matchers.glob(text)
            case "list":
                return matchers.id_list(matchers.split_ids(text))
            case "pcre":
                return matchers.pcre(text, self._budget)
            case "grain":
                return matchers.grain(text, delimiter)
            case "grain_pcre":
                return matchers.grain_pcre(text, delimiter, self._budget)
            case "pillar" | "pillar_exact" | "pillar_pcre":
                return self._pillar(text, kind == "pillar_pcre", delimiter)
            case "ipcidr":
                return matchers.ipcidr(text)
            case "nodegroup":
                return self._nodegroup(text)
            case "compound":
                return self._compound(text)
        raise UsageError(f"'{kind}' is not a target type. Use {', '.join(TARGET_TYPES)}.")

    def _pillar(self, text: str, is_regex: bool, delimiter: str) -> Matcher:
        if self._exact_pillar and (is_regex or has_magic(text) or any(map(is_secret_key, text.split(delimiter)[:-1]))):
            raise UsageError("A minion may match others' pillar only by exact value, and not on a secret.")
        self.reads_pillar = True
        matcher = self._typed(text, "grain_pcre" if is_regex else "grain", delimiter)
        if self._is_negated:
            return lambda population: matcher(population.pillars)
        return lambda population: matcher(population.pillars) | self._assumed

    def _nodegroup(self, name: str) -> Matcher:
        if name not in self._nodegroups:
            raise UsageError(f"There is no nodegroup '{name}'.{suggestion(name, self._nodegroups)}")
        if name in self._open_groups:
            raise UsageError(f"The nodegroups refer to each other: {' -> '.join([*self._open_groups, name])}.")
        self.used_nodegroups[name] = self._nodegroups[name]
        self._open_groups.append(name)
        matcher = self._compound(self._nodegroups[name])
        self._open_groups.pop()
        return matcher

    def _compound(self, text: str) -> Matcher:
        words = deque(part for word in text.split() for part in _split_brackets(word))
        try:
            matcher = self._either(words)
            if words:
                raise _SyntaxError("a ')' closes nothing" if words[0] == ")" else _needs_operator(words[0]))
        except _SyntaxError as fault:
            raise UsageError(f"The compound target '{text[:200]}' is malformed: {fault}.") from None
        return matcher

    def _either(self, words: deque[str]) -> Matcher:
        options = [self._both(words)]
        while words and words[0] == "or":
            words.popleft()
            options.append(self._both(words))
        if len(options) == 1:
            return options[0]
        return lambda population: set().union(*(option(population) for option in options))

    def _both(self, words: deque[str]) -> Matcher:
        first, others = self._single(words), []
        while words and words[0] in ("and", "not"):
            if words[0] == "and":
                words.popleft()
            others.append(self._single(words))
        if not others:
            return first
        return lambda population: set(first(population)).intersection(*(other(population) for other in others))

    def _single(self, words: deque[str]) -> Matcher:
        if not words:
            raise _SyntaxError("it ends where a target should follow")
        self._depth += 1
        self._words_left -= 1
        if self._depth > limits.NESTING or self._words_left < 0:
            raise _SyntaxError(f"it is over {limits.NESTING} levels deep or {_MOST_WORDS:,} words long")
        word = words.popleft()
        if word == "not":
            self._is_negated = not self._is_negated
            matcher = _negated(self._single(words))
            self._is_negated = not self._is_negated
        elif word == "(":
            matcher = self._either(words)
            if not words or words[0] != ")":
                raise _SyntaxError(_needs_operator(words[0]) if words else "a '(' is not closed")
            words.popleft()
        else:
            matcher = self._word(word)
        self._depth -= 1
        return matcher

    def _word(self, word: str) -> Matcher:
        if word in _OPERATORS:
            raise _SyntaxError(f"'{word}' stands where a target should")
        if not (prefixed := _PREFIXED_WORD.fullmatch(word)):
            # Such a slip would match nothing, and so everything after a "not".
            if re.search("[(,]", re.sub(r"\[[^][]*\]", "", word)):
                raise _SyntaxError(f"'{word}' is not a glob on ids. Write E@ before a pattern, and L@ before a list")
            return matchers.glob(word)
        letter, delimiter, text = prefixed.groups()
        if letter not in _PREFIXES:
            raise _SyntaxError(f"'{letter}@' is not one of {', '.join(f'{known}@' for known in _PREFIXES)}")
        *path, value = text.split(delimiter := delimiter or ":")
        if self._is_negated and letter in "GI" and path and path[-1] and not value:
            raise _SyntaxError(f"'{word}' has no value, so 'not' would spare no minion")
        return self._typed(text, _PREFIXES[letter], delimiter)


class _SyntaxError(Exception):
    pass


def _negated(matcher: Matcher) -> Matcher:
    return lambda population: population.ids - matcher(population)


def _needs_operator(word: str) -> str:
    return f"'and' or 'or' is missing before '{word}' (write a space in a value as ?)"


def _split_brackets(word: str) -> Iterator[str]:
    """Brackets may touch a word. Those that pair up inside it, as in `E@(a|b)`, are part of it."""
    start = 0
    while start < len(word):
        operator = _LEADING_OPERATOR.match(word, start)
        end = operator.end() if operator else _unpaired_bracket(word, start)
        yield word[start:end]
        start = end


def _unpaired_bracket(word: str, start: int) -> int:
    depth = 0
    for match in _BRACKET.finditer(word, start):
        depth += (match[1] == "(") - (match[1] == ")")
        if depth < 0:
            return match.start()
    return len(word)


def nodegroup_expression(definition: str | list[object]) -> str:
    """A nodegroup is a compound expression, a list of its words, or a list of ids and globs."""
    if isinstance(definition, str):
        return definition
    words = " ".join(map(str, definition)).split()
    return " ".join(words) if any(word in _OPERATORS for word in words) else " or ".join(words)
