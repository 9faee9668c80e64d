"""Splits a script into words, simple commands, and the keywords and operators around them.

tree-sitter-bash reads the structure, from an outline with one letter for each simple command. It
is not given the words, because it misreads some without reporting an error (a line that starts
with a backslash, two backtick substitutions in a row, a pipe after a heredoc's redirect) and takes
quadratic time on heredocs.
"""

from __future__ import annotations

import os

from context_lifecycle.shell.outline import Outline
from context_lifecycle.shell.syntax import Node, Part, Redirect, Word, check_depth, plain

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
_REDIRECTS = ("<<<", "<<-", "&>>", ">>&", "<<", ">>", "<&", ">&", "<>", "&>", "<", ">")
_OPERATORS = {";;&": ";;", ";;": ";;", ";&": ";;", "&&": "&&", "||": "||", "|&": "|", "|": "|"}
_OPENERS = ("if", "while", "until", "{")
_CLOSERS = ("fi", "done", "}", "esac")
_MIDDLES = ("then", "elif", "else", "do")


def unescape(text: str) -> str:
    """Reads backslash escapes as `$'...'`, `printf` and `echo -e` do."""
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
        """Returns letters, digits and underscores."""
        start = self.at
        while (one := self.peek()).isascii() and (one.isalnum() or one == "_"):
            self.at += 1
        return self.text[start : self.at]

    def take(self, pattern: str) -> str:
        """Matches a pattern, for rare syntax only, since loading `re` would slow every call."""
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
        """Returns the text up to `end`, which is left unread."""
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
        """Returns the inside of double quotes, or with no closer the body of a heredoc."""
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
        """Reads `((...))`, unless it is one subshell that starts with another."""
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
        """Reads up to the bracket that closes one already read."""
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


def parse(text: str, depth: int = 0) -> Node:
    return _Lexer(text, depth).script()


class _Lexer(WordReader):
    def __init__(self, text: str, depth: int) -> None:
        super().__init__(text, depth)
        self._heredocs: list[Redirect] = []
        self._substitutions = 0
        self._groups = 0  # how many braces are open

    def script(self, *, in_parentheses: bool = False) -> Node:
        outline = Outline()
        floor, subshells = self.depth, 0
        self._substitutions += in_parentheses
        while character := self._next():
            if character == ")":
                self.at += 1
                if in_parentheses and not subshells:
                    break
                subshells = max(subshells - 1, 0)
                self.depth = max(self.depth - 1, floor)
                self._redirects(outline.close(")"))
            elif character == "(" and (arithmetic := self.arithmetic()):
                self._command([[Part("text", ":")], [arithmetic]], outline)
            elif self.skip("("):
                subshells += 1
                self.nest(1)
                outline.add("(")
            elif character in "\n;&|" and self.peek(2) != "&>":
                self._operator(outline)
            else:
                self._statement(outline)
                self.depth = max(self.depth, floor)
        else:
            self.broken |= in_parentheses
        self._substitutions -= in_parentheses
        return outline.tree(broken=self.broken)

    def _next(self, *, lines: bool = False) -> str:
        """Returns the next character that is not a blank or in a comment."""
        while True:
            character = self.peek()
            if character in (" ", "\t"):
                self.at += 1
            elif character == "#":
                self.until("\n")
            elif character == "\n" and lines:
                self._new_line()
            elif character != "\\" or not self.skip("\\\n"):
                return character

    def _operator(self, outline: Outline) -> None:
        for spelling, operator in _OPERATORS.items():
            if self.skip(spelling):
                outline.add(operator)
                if operator == ";;":
                    self._case_patterns(outline)
                return
        if self.peek() == "\n":
            self._new_line()
        elif self.skip("&!") or self.skip("&|") or self.skip("&"):  # zsh's two also disown
            outline.add("&")
        else:
            self.at += 1
        outline.end_command()

    def _statement(self, outline: Outline) -> None:
        first = [] if self._at_redirect() else self.word()
        keyword = plain(first)
        self._groups += (keyword == "{") - (keyword == "}")
        if keyword in _OPENERS:
            self.nest(1)
            outline.add(keyword)
        elif keyword in _CLOSERS:
            self.nest(-1)
            self._redirects(outline.close(keyword))
        elif keyword in _MIDDLES:
            outline.end_command()
            outline.add(keyword)
        elif keyword == "always" and self._next() == "{":
            outline.end_command()
        elif keyword in ("for", "select", "foreach"):
            self._for(outline)
        elif keyword == "case":
            self.nest(1)
            self._next()
            outline.add("case w in", self._simple([[Part("text", ":")], self.word()]))
            self._next(lines=True)
            self.close("in")
            self._case_patterns(outline)
        elif keyword == "function":
            self._next()
            self._function(self.word(), outline)
        elif keyword == "[[":
            outline.add("c", test := self._simple([first, *self._condition()]))
            self._redirects(test)  # in zsh a command may follow at once
        elif keyword in ("!", "time"):
            self._next()
            self.skip("-p ")
        elif first and self._next() == "(" and self.take(r"\([ \t]*\)"):
            self._function(first, outline)
        else:
            self._command([first] if first else [], outline)

    def _simple(self, words: list[Word]) -> Node:
        node = Node("simple")
        node.words = words
        return node

    def _command(self, words: list[Word], outline: Outline) -> None:
        node = self._simple(words)
        while True:
            self._redirects(node)
            if not (word := self.word()):
                break
            if self._groups > 0 and plain(word) == "}":  # zsh needs no `;` before it
                self.at -= 1
                break
            words.append(word)
        outline.add("c", node)

    def _function(self, name: Word, outline: Outline) -> None:
        self.take(r"[ \t]*\([ \t]*\)")
        outline.add("f()", self._simple([name]))

    def _for(self, outline: Outline) -> None:
        self.nest(1)
        self._next()
        arithmetic = self.arithmetic()
        words = [[Part("text", "_")], [arithmetic]] if arithmetic else [self.word()]
        self._next(lines=True)
        in_parentheses = self.skip("(")  # zsh's form
        if in_parentheses or (self.peek(3).rstrip(" \t\n;") == "in" and self.skip("in")):
            while self._next() and (word := self.word()):
                words.append(word)
            if in_parentheses:
                self.close(")")
        elif not arithmetic:
            words.append([Part("parameter", "@", True)])
        outline.add("for v in w ;", self._simple(words))
        if self._next() == ";":
            self.at += 1
        if self._next(lines=True) not in ("{", "") and self.peek(2) != "do":  # zsh's short form
            outline.add("do")
            self._statement(outline)
            outline.close("done")
            self.nest(-1)

    def _case_patterns(self, outline: Outline) -> None:
        if not self._next(lines=True) or self.peek(4) == "esac":
            return
        self.skip("(")
        patterns = [[Part("text", ":")]]
        while self._next() and (word := self.word()):
            patterns.append(word)
            self._next()
            self.skip("|")
        self.close(")")
        outline.add("p )")
        outline.add("c", self._simple(patterns))
        outline.end_command()

    def _condition(self) -> list[Word]:
        """Inside `[[ ]]`, angle brackets compare and parentheses group."""
        words: list[Word] = []
        while self._next(lines=True):
            if not (word := self.word()):
                self.at += 1
            elif plain(word) == "]]":
                return words
            else:
                words.append(word)
        self.broken = True
        return words

    def _at_redirect(self) -> bool:
        ahead = self.peek(6).lstrip("0123456789")
        return ahead.startswith(_REDIRECTS) and ahead[1:2] != "("

    def _redirects(self, node: Node) -> None:
        while self._next() and self._at_redirect():
            descriptor = self.up_to(frozenset("<>&"))
            operator = next(filter(self.skip, _REDIRECTS))
            if ">" in operator and self.peek() in ("|", "!"):  # either overrides `noclobber` in zsh
                self.at += 1
            self._next()
            redirect = Redirect(descriptor, operator, self.word())
            self.broken |= not redirect.word
            node.redirects.append(redirect)
            if operator in ("<<", "<<-"):
                self._heredocs.append(redirect)

    def _new_line(self) -> None:
        self.at += 1
        heredocs, self._heredocs = self._heredocs, []
        for redirect in heredocs:
            delimiter = "".join("$" * (p.kind != "text") + p.text for p in redirect.word)
            body = self._heredoc_body(delimiter, strip_tabs=redirect.operator == "<<-")
            if any(part.quoted for part in redirect.word):
                redirect.word = [Part("text", body, True)]
            else:
                self.nest(1)
                redirect.word = _Lexer(body, self.depth).quoted("")
                self.nest(-1)

    def _heredoc_body(self, delimiter: str, *, strip_tabs: bool) -> str:
        lines = []
        while self.peek():
            line = self.until("\n")
            line = line.lstrip("\t") if strip_tabs else line
            if self._substitutions and line.startswith(delimiter + ")"):
                self.at -= len(line) - len(delimiter)
                break
            self.skip("\n")
            if line == delimiter:
                break
            lines.append(line + "\n")
        return "".join(lines)
