"""Reading one word: quotes, escapes and expansions."""

from __future__ import annotations

import os

from context_lifecycle.shell.syntax import Node, Part, Word, check_depth

_ENDS_WORD = " \t\n;&|<>()"
# What ends a run of plain text: in a word, between double quotes, and between brackets.
_BARE = frozenset(_ENDS_WORD + "'\"\\$`")
_QUOTED = frozenset('"\\$`')
_INSIDE = frozenset("(){}'\"\\$`")
# zsh: `src/(a|b).py`, `*.log(.om[1])`, `${(f)lines}` and `$file:h`.
_CHOICES = r"\([^\s()]*\|[^\s()]*\)"
_QUALIFIERS = r"\([^\s()|$`]+\)(?![^\s;&|)])"
_FLAGS = r"\([^()]*\)|[=~^]+"
_MODIFIERS = r"(?::[htreaA](?!\w))+"
_ARITHMETIC_LOOKAHEAD = 1000


def unescape(text: str) -> str:
    """Backslash escapes as `$'...'`, `printf` and `echo -e` read them."""
    if "\\" not in text:
        return text

    import re

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return _byte(int(code, 8) & 0xFF)
        if code[0] == "x" and len(code) > 1:
            return _byte(int(code[1:], 16))
        if len(code) > 1:
            return chr(min(int(code[1:], 16), 0xD7FF) or 10)
        return {"n": "\n", "t": "\t", "r": "\r"}.get(code, code if code in "\\'\"" else match[0])

    escape = r"(?s)\\([0-7]{1,3}|x[\da-fA-F]{1,2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)"
    return os.fsdecode(os.fsencode(re.sub(escape, character, text)))


def _byte(value: int) -> str:
    return os.fsdecode(bytes([value or 10]))


class WordReader:
    """A position in the text. The subclass reads the commands inside a substitution."""

    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.broken = False

    def script(self, *, in_parentheses: bool = False) -> Node:
        raise NotImplementedError

    def nest(self, levels: int) -> None:
        self.depth += levels
        check_depth(self.depth)

    def up_to(self, stops: frozenset[str]) -> str:
        text, start = self.text, self.at
        end = start
        while end < len(text) and text[end] not in stops:
            end += 1
        self.at = end
        return text[start:end]

    def name(self) -> str:
        """Letters, digits and underscores."""
        start = self.at
        while (one := self.peek()).isascii() and (one.isalnum() or one == "_"):
            self.at += 1
        return self.text[start : self.at]

    def take(self, pattern: str) -> str:
        """For the rarer syntax only, since loading `re` would slow every call of the hook."""
        import re

        match = re.compile(pattern).match(self.text, self.at)
        if match is None:
            return ""
        self.at = match.end()
        return match[0]

    def peek(self, characters: int = 1) -> str:
        return self.text[self.at : self.at + characters]

    def skip(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        self.at += len(expected) * found
        return found

    def until(self, end: str) -> str:
        """The text up to `end`, which is left unread."""
        start, found = self.at, self.text.find(end, self.at)
        self.at = len(self.text) if found < 0 else found
        return self.text[start : self.at]

    def close(self, closer: str) -> None:
        if not self.skip(closer):
            self.broken = True

    def word(self) -> Word:
        parts: Word = []
        pieces: list[str] = []  # bare text, which a line continuation does not interrupt
        while True:
            if bare := self.up_to(_BARE):
                pieces.append(bare)
            if self.skip("\\\n"):
                continue
            if pieces:
                parts.append(Part("text", "".join(pieces)))
                pieces = []
            character = self.peek()
            if character == "(" and bare == "=" and len(parts) == 1:  # zsh's `=(command)`
                self.at += 1
                parts[0] = Part("process", "<", script=self._nested())
            elif character == "(" and bare[-1:] == "=":
                parts.append(self._array())
            elif character == "(" and bare[-1:] in tuple("?*+@!") and self.peek(2) != "()":
                self.at += 1  # an extended glob, read as the widest that it could be
                parts[-1].text = parts[-1].text[:-1] + "*"
                parts.append(Part("arithmetic", "glob", words=[self._inside("(", ")")]))
            elif character == "(" and bare[-1:] == "/" and self.take(_CHOICES):
                parts[-1].text += "*"
            elif character == "(" and set(bare) & set("*/.") and self.take(_QUALIFIERS):
                continue  # they only narrow the glob
            elif self.peek(2) in ("<(", ">("):
                self.at += 2
                parts.append(Part("process", character, script=self._nested()))
            elif character in _ENDS_WORD:
                return parts
            else:
                self._special(parts)

    def _special(self, parts: Word) -> None:
        if self.skip("\\"):
            parts.append(Part("text", self.peek(), True))
            self.at += len(self.peek())
        elif self.skip("'"):
            parts.append(Part("text", self.until("'"), True))
            self.close("'")
        elif self.skip("$'"):
            parts.append(Part("text", unescape(self.take(r"(?s)(?:[^'\\]++|\\.)*+")), True))
            self.close("'")
        elif self.skip('"') or self.skip('$"'):
            parts += self.quoted('"')
        else:
            parts.append(self._expansion(quoted=False))

    def quoted(self, closer: str) -> Word:
        """The inside of double quotes, or with no closer the body of a heredoc."""
        parts: Word = []
        pieces: list[str] = []
        while True:
            pieces.append(self.up_to(_QUOTED))
            character = self.peek()
            if character == "\\":
                escaped = self.peek(2)[1:]
                self.at += 1 + len(escaped)
                if escaped != "\n":
                    pieces.append(escaped if escaped in "$`\\" + closer else "\\" + escaped)
                continue
            if character == '"' and not closer:
                self.at += 1
                pieces.append('"')
                continue
            text, pieces = "".join(pieces), []
            ended = character in ('"', "")
            if text or (ended and not parts):
                parts.append(Part("text", text, True))
            if ended:
                self.close(closer)
                return parts
            parts.append(self._expansion(quoted=True))

    def _expansion(self, *, quoted: bool) -> Part:
        if self.skip("`"):
            code = self._backticks()
            self.close("`")
            check_depth(self.depth + 1)
            return Part("output", "", quoted, script=type(self)(code, self.depth + 1).script())
        self.at += 1
        if arithmetic := self.arithmetic():
            return arithmetic
        if self.skip("("):
            return Part("output", "", quoted, script=self._nested())
        if self.peek() == "[" and self.take(r"\[[^\[\]$`\n]*+\]"):  # the old form of arithmetic
            return Part("text", "0", True)
        if self.skip("{"):
            if self.peek() in "(=~^":
                self.take(_FLAGS)
            name = self.name() or self.take(r"[#!]?(?:\w+|[@*])")
            return Part("parameter", name, quoted, [self._inside("{", "}", quoted=quoted)])
        if self.peek() in tuple("0123456789@*#?$!-"):
            name, self.at = self.peek(), self.at + 1
        else:
            name = self.name()
        if name and self.peek() == ":" and (modifiers := self.take(_MODIFIERS)):
            return Part("parameter", name, quoted, [[Part("text", modifiers)]])
        return Part("parameter", name, quoted) if name else Part("text", "$", True)

    def _backticks(self) -> str:
        import re

        return re.sub(r"\\([$`\\])", r"\1", self.take(r"(?s)(?:[^`\\]++|\\.)*+"))

    def arithmetic(self) -> Part | None:
        """`((...))`, unless it is one subshell that starts with another."""
        if self.peek(2) != "((":
            return None
        ahead, open_count = self.peek(_ARITHMETIC_LOOKAHEAD), 0
        for index, character in enumerate(ahead, 1):
            open_count += (character == "(") - (character == ")")
            if open_count == 1 and character == ")":
                if ahead[index : index + 1] != ")":
                    return None
                self.at += 1
                return Part("arithmetic", words=[self._inside("(", ")")])
        return None

    def _inside(self, opener: str, closer: str, *, quoted: bool = False) -> Word:
        """Up to the bracket that closes one already read."""
        self.nest(1)
        parts: Word = []
        open_count = 1
        while open_count:
            if text := self.up_to(_INSIDE):
                parts.append(Part("text", text))
            character = self.peek()
            if not character:
                self.broken = True
                break
            if character in "(){}" or (quoted and character == "'"):
                self.at += 1
                open_count += (character == opener == "(") - (character == closer)
                if open_count:
                    parts.append(Part("text", character))
            else:
                self._special(parts)
        self.nest(-1)
        return parts

    def _array(self) -> Part:
        self.at += 1
        self.nest(1)
        words = []
        while True:
            self.take(r"(?:[ \t\n]|\\\n|#.*)*+")
            if not (word := self.word()):
                break
            words.append(word)
        self.close(")")
        self.nest(-1)
        return Part("array", words=words)

    def _nested(self) -> Node:
        depth = self.depth
        self.nest(1)
        script = self.script(in_parentheses=True)
        self.depth = depth
        return script
