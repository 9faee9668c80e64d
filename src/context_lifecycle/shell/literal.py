"""Recognising a command that is exactly what it says, with nothing riding along."""

from __future__ import annotations

from context_lifecycle.shell.syntax import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from context_lifecycle.shell.syntax import Node, Part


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
