"""Splitting a script into simple commands and the keywords and operators around them.

tree-sitter-bash reads the structure, from an outline with one letter for each simple command. It
is not given the words, because it misreads some without reporting an error (a line that starts
with a backslash, two backtick substitutions in a row, a pipe after a heredoc's redirect) and takes
quadratic time on heredocs.
"""

from __future__ import annotations

from context_lifecycle.shell.outline import Outline
from context_lifecycle.shell.syntax import Node, Part, Redirect, Word, plain
from context_lifecycle.shell.words import WordReader

_REDIRECTS = ("<<<", "<<-", "&>>", ">>&", "<<", ">>", "<&", ">&", "<>", "&>", "<", ">")
_OPERATORS = {";;&": ";;", ";;": ";;", ";&": ";;", "&&": "&&", "||": "||", "|&": "|", "|": "|"}
_OPENERS = ("if", "while", "until", "{")
_CLOSERS = ("fi", "done", "}", "esac")
_MIDDLES = ("then", "elif", "else", "do")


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
        """The next character that is not a blank or in a comment."""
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
        elif keyword in ("!", "time", "coproc"):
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
