"""The pieces of a parsed command, and what its shape alone tells."""

from __future__ import annotations

from context_lifecycle.guard.action import UNKNOWN

MOST_BYTES = 1024 * 1024
MOST_LEVELS = 100

# Unknown text whose origin matters.
DOWNLOADED = UNKNOWN + "\ufffb"
UNSET = UNKNOWN + "\ufffa"
CREDENTIAL = UNKNOWN + "\ufff9"
VARIABLES = UNKNOWN + "="  # begins a line that stands for variables of unknown names


def without_origins(text: str) -> str:
    """Outside the analysis, all unknown text is alike."""
    return text.replace(DOWNLOADED[1], "").replace(UNSET[1], "").replace(CREDENTIAL[1], "")


class TooComplex(Exception):
    """The command is past a stated limit. The message says which."""


def check_depth(depth: int) -> None:
    if depth > MOST_LEVELS:
        raise TooComplex(f"it is nested more than {MOST_LEVELS} levels deep")


class Part:
    """A piece of a word.

    text: `text`. parameter: the variable `text`, with `words[0]` holding what follows its name.
    output: `script` in `$(...)`. process: `script` in `<(...)` or `>(...)`. arithmetic, array:
    `words`.
    """

    __slots__ = ("kind", "quoted", "script", "text", "words")

    def __init__(
        self,
        kind: str,
        text: str = "",
        quoted: bool = False,
        words: list[Word] | None = None,
        script: Node | None = None,
    ) -> None:
        self.kind, self.text, self.quoted = kind, text, quoted
        self.words, self.script = words or [], script


Word = list[Part]


class Redirect:
    """For a heredoc, `word` is its body."""

    __slots__ = ("descriptor", "operator", "word")

    def __init__(self, descriptor: str, operator: str, word: Word) -> None:
        self.descriptor, self.operator, self.word = descriptor, operator, word


class Node:
    """A command.

    simple: `words`. for, function: `words` is the header and `children` the body. list, pipeline,
    subshell, background, choice (an if or a case), while: `children`. broken: a list that did not
    parse.
    """

    __slots__ = ("after", "children", "kind", "redirects", "words")

    def __init__(self, kind: str, children: list[Node] | None = None) -> None:
        self.kind = kind
        self.children = children or []
        self.words: list[Word] = []
        self.redirects: list[Redirect] = []
        self.after = ";"  # the operator before it, in a list


def plain(word: Word) -> str:
    """Returns the text of a word with no quoting or expansion, as a keyword is; else nothing."""
    bare = len(word) == 1 and word[0].kind == "text" and not word[0].quoted
    return word[0].text if bare else ""


def literal_argv(script: Node) -> tuple[str, ...]:
    command = _lone_command(script)
    if command is None or not command.words:
        return ()
    first = command.words[0][0]
    if "=" in first.text and not first.quoted:
        return ()
    if any(
        (r.descriptor, r.operator, plain(r.word)) != ("2", ">&", "1") for r in command.redirects
    ):
        return ()
    argv = []
    for word in command.words:
        texts = [_literal(part) for part in word]
        if None in texts:
            return ()
        argv.append("".join(filter(None, texts)))
    return tuple(argv)


def _lone_command(script: Node) -> Node | None:
    alone = script.kind == "list" and len(script.children) == 1
    return script.children[0] if alone and script.children[0].kind == "simple" else None


def _literal(part: Part) -> str | None:
    if part.kind == "text":
        expands = not part.quoted and (part.text[0] == "~" or set(part.text) & set("*?[{"))
        return None if expands else part.text
    # "$(cat <<'EOF' ... EOF)" is how agents quote a long text.
    cat = _lone_command(part.script) if part.script and part.quoted else None
    if cat is None or list(map(plain, cat.words)) != ["cat"] or len(cat.redirects) != 1:
        return None
    heredoc = cat.redirects[0]
    if heredoc.descriptor or heredoc.operator not in ("<<", "<<-"):
        return None
    if any(piece.kind != "text" for piece in heredoc.word):
        return None
    return "".join(piece.text for piece in heredoc.word).rstrip("\n")
