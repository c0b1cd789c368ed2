"""From a script's text to commands, one complete command at a time, as a shell reads it.

tree-sitter-bash parses the grammar, but is not given the words: version 0.25 splits
`export A=$B/$C/x` in two, joins adjacent backquotes, and attaches a redirection to a whole list,
all without an error. So each word is read here and replaced by a placeholder, such as `w12`.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from linkaudit.records import NamedTuple
from linkaudit.shell.words import Literal, Word, WordReader

if TYPE_CHECKING:
    import tree_sitter


class Command(NamedTuple):
    kind: str  # a node type of tree-sitter-bash, `!`, `&` or `>`
    words: tuple[Word, ...] = ()
    children: tuple[Command, ...] = ()
    operators: tuple[str, ...] = ()


_BLANK = re.compile(r"(?:[ \t]|\\\n)*+(?:#.*)?")
_REDIRECTION = re.compile(r"(?:\d*|\{\w+\})(?:<<<|<<-?|<[&>]|>[>&|]|[<>](?!\())|&>>?")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|\([ \t]*\)|[;&|()\n]")
_TEST_OPERATOR = re.compile(r"&&|\|\||[()<>\n]")
_REGEX_OPERAND = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*+"|'[^']*'|\([^()\n]*\)|\S)++""")
_CLOSERS = {"if": "fi", "case": "esac", "{": "}", "(": ")"}
_CLOSERS |= dict.fromkeys(("for", "select", "while", "until"), "done")
_ENDS = frozenset(_CLOSERS.values())
_KEYWORDS = {*_CLOSERS, *_ENDS, "then", "elif", "else", "do", "function"}
_CASE_TERMINATORS = (";;", ";&", ";;&")
_NO_NEWLINE_AFTER = {"", "\n", "&", "&&", "||", "|", "()", "then", "else", "do", *_CLOSERS}
_BLOCKS = {"program", "compound_statement", "subshell", "do_group", "else_clause"}


def is_output_redirection(word: Word) -> bool:
    return word.redirection.startswith((">", "1>", "&>"))


@cache
def _get_parser() -> tree_sitter.Parser:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


class _Skeleton:
    """One complete command, with placeholders for its words."""

    def __init__(self) -> None:
        self.tokens = [""]
        self.length = 0
        self.words: list[Word] = []
        self.negated_offsets: set[int] = set()  # where a pipeline starts
        self.redirected_offsets: set[int] = set()  # where a compound command ends

    def add_token(self, token: str) -> None:
        self.tokens.append(token)
        self.length += len(token) + 1

    def add_word(self, word: Word) -> None:
        self.add_token(f"w{len(self.words)}")
        self.words.append(word)

    def end_statement(self) -> None:
        if self.tokens[-1] not in _NO_NEWLINE_AFTER:
            self.add_token("\n")

    def get_words(self, nodes: list[tree_sitter.Node]) -> tuple[Word, ...]:
        return tuple(self.words[int((node.text or b"")[1:])] for node in nodes)

    def convert_block(self, nodes: list[tree_sitter.Node], kind: str = "program") -> Command:
        commands: list[Command] = []
        for node in nodes:
            if node.is_named:
                commands.append(self.convert_node(node))
            elif node.type == "&":
                commands[-1] = Command("&", (), (commands[-1],))
        return Command(kind, (), tuple(commands))

    def convert_node(self, node: tree_sitter.Node) -> Command:
        kind, children = node.type, node.children
        if kind in ("list", "pipeline"):
            return self._convert_list(node)
        if node.start_byte in self.negated_offsets and kind != "program":
            self.negated_offsets.remove(node.start_byte)
            return Command("!", (), (self.convert_node(node),))
        if kind not in ("program", "function_definition", "else_clause", "elif_clause") and (
            node.end_byte in self.redirected_offsets
        ):
            self.redirected_offsets.remove(node.end_byte)
            return Command(">", (), (self.convert_node(node),))
        if kind == "command":
            return Command(kind, self.get_words(children))
        if kind in _BLOCKS:
            return self.convert_block(children, "subshell" if kind == "subshell" else "program")
        if kind == "if_statement":  # children: condition, body, condition, body, ..., else
            blocks: list[list[tree_sitter.Node]] = []
            for child in children:
                for item in child.children if child.type.endswith("_clause") else [child]:
                    if item.type in ("if", "then", "elif", "else"):
                        blocks.append([])
                    blocks[-1].append(item)
            return Command(kind, (), tuple(map(self.convert_block, blocks)))
        if kind == "while_statement":
            loop = self.convert_block(children[:-1]), self.convert_node(children[-1])
            return Command(kind, (), loop, (children[0].type,))
        keywords = tuple(child.type for child in children if not child.is_named)
        is_word = {"word", "variable_name", "extglob_pattern"}.__contains__
        words = self.get_words([child for child in children if is_word(child.type)])
        body = self.convert_block([child for child in children if not is_word(child.type)])
        if kind not in ("for_statement", "case_statement", "case_item", "function_definition"):
            raise ValueError(kind)
        return Command(kind, words, body.children, keywords)

    def _convert_list(self, node: tree_sitter.Node) -> Command:
        """Flatten `a | b && c`, whose tree is as deep as the list is long."""
        pending, operators = [node], []
        pipelines: list[list[tree_sitter.Node]] = [[]]
        while pending:
            node = pending.pop()
            if node.type in ("list", "pipeline"):
                pending += node.children[::-1]
            elif node.is_named:
                pipelines[-1].append(node)
            elif node.type != "|":
                operators.append(node.type)
                pipelines.append([])
        commands = []
        for stages in pipelines:
            is_negated = stages[0].start_byte in self.negated_offsets
            self.negated_offsets.discard(stages[0].start_byte)
            command = Command("pipeline", (), tuple(map(self.convert_node, stages)))
            command = command if len(stages) > 1 else command.children[0]
            commands.append(Command("!", (), (command,)) if is_negated else command)
        return Command("list", (), tuple(commands), tuple(operators))


class ScriptParser(WordReader):
    def parse_commands(self) -> Iterator[Command]:
        """Text after the last command that runs is not read: it may be in another language."""
        while self.position < len(self.text):
            skeleton = self._scan_command(is_substitution=False)
            if len(skeleton.tokens) == 1:
                continue
            if len(skeleton.tokens) == len(skeleton.words) + 1 and not skeleton.negated_offsets:
                yield Command("command", tuple(skeleton.words))
                continue
            tree = _get_parser().parse((" ".join(skeleton.tokens[1:]) + "\n").encode())
            try:
                if tree.root_node.has_error:
                    raise ValueError
                command = skeleton.convert_node(tree.root_node)
            except ValueError, IndexError:  # also a keyword where a placeholder is required
                line = skeleton.words[0].line if skeleton.words else 0
                self.raise_syntax_error("invalid or unsupported command", line)
            yield command

    def skip_substitution(self) -> None:
        self._scan_command(is_substitution=True)

    def _scan_command(self, is_substitution: bool) -> _Skeleton:
        skeleton, first_line = _Skeleton(), self.get_line()
        tokens = skeleton.tokens
        closers = [")"] if is_substitution else []
        here_documents: list[Word] = []
        is_command_start, is_pattern = True, False
        while self.accept_pattern(_BLANK) and self.position < len(self.text):
            self.budget.check_nesting(self.depth + len(closers))
            self.budget.consume_steps()
            if match := self.accept_pattern(_REDIRECTION):
                self.accept_pattern(_BLANK)
                word = self.read_word(match[0])
                if match[0].lstrip("0123456789") in ("<<", "<<-"):
                    here_documents.append(word := word._replace(document=[]))
                if tokens[-1] not in _ENDS:
                    skeleton.add_word(word)
                    is_command_start = False
                elif is_output_redirection(word):
                    skeleton.redirected_offsets.add(skeleton.length - 1)
            elif (is_command_start or tokens[-1] == "for") and (
                arithmetic := self.read_arithmetic()
            ):
                skeleton.add_word(Word((Literal("let", False),), "((", self.get_line()))
                if tokens[-2] == "for":
                    skeleton.add_token("in")
                skeleton.add_word(Word((Literal("", True), *arithmetic.expression), "", 0))
                is_command_start = True
            elif match := self.accept_pattern(_OPERATOR):
                token = "|" if match[0] == "|&" else "".join(match[0].split()) or "\n"
                is_command_start = not is_pattern
                if token == "\n":
                    self._read_here_documents(here_documents)
                    is_continued = (
                        tokens[-1] in ("&&", "||", "|", "()") or "function" in tokens[-2:]
                    )
                    if not closers and not is_continued:
                        return skeleton
                    if (
                        not is_pattern
                        and "function" not in tokens[-2:]
                        and "case" not in tokens[-2:]
                    ):
                        skeleton.end_statement()
                elif token == ";":
                    skeleton.end_statement()
                elif is_pattern:
                    if token != "(":
                        skeleton.add_token(token)
                    if token == ")":
                        skeleton.add_token("\n")
                        is_command_start, is_pattern = True, False
                elif token in _CASE_TERMINATORS:
                    skeleton.add_token(token)
                    is_command_start, is_pattern = False, True
                else:
                    self._add_keyword(skeleton, closers, token)
                    if is_substitution and not closers:
                        return skeleton
            else:
                word = self.read_word()
                if word.text == "in" and tokens[-2:-1] in (["for"], ["select"], ["case"]):
                    is_command_start, is_pattern = False, tokens[-2] == "case"
                    skeleton.add_token("in")
                elif word.text == "esac" and is_pattern and tokens[-1] != "|":
                    if tokens[-1] in (";&", ";;&"):  # the grammar rejects these in the last item
                        tokens[-1] = ";;".ljust(len(tokens[-1]))
                    self._add_keyword(skeleton, closers, "esac")
                    is_command_start, is_pattern = True, False
                elif is_command_start and word.text in _KEYWORDS:
                    self._add_keyword(skeleton, closers, word.text)
                    is_command_start = word.text not in ("for", "select", "case", "function")
                elif is_command_start and word.text == "!":
                    skeleton.negated_offsets ^= {skeleton.length}
                elif is_command_start and word.text == "time" and self._is_before_compound():
                    continue
                else:
                    skeleton.add_word(word)
                    if is_command_start and word.text == "[[":
                        self._scan_test(skeleton)
                    else:
                        is_command_start = tokens[-2] in ("for", "select", "function")
        if closers:
            self.raise_syntax_error(f"missing `{closers[-1]}`", first_line)
        return skeleton

    def _is_before_compound(self) -> bool:
        following = self.text[self.position : self.position + 16].split()
        return bool(following) and (following[0] in _CLOSERS or following[0][0] == "(")

    def _add_keyword(self, skeleton: _Skeleton, closers: list[str], token: str) -> None:
        if token in _CLOSERS:
            closers.append(_CLOSERS[token])
        elif token in _ENDS and (not closers or closers.pop() != token):
            self.raise_syntax_error(f"unexpected `{token}`")
        if token in _ENDS or token in ("then", "elif", "else", "do"):
            skeleton.end_statement()
        skeleton.add_token(token)

    def _scan_test(self, skeleton: _Skeleton) -> None:
        """Between `[[` and `]]`, operators are words."""
        while skeleton.words[-1].text != "]]":
            self.budget.consume_steps()
            self.accept_pattern(_BLANK)
            is_regex = skeleton.words[-1].text == "=~"
            match = self.accept_pattern(_REGEX_OPERAND if is_regex else _TEST_OPERATOR)
            if not match:
                skeleton.add_word(self.read_word())
            elif match[0] != "\n":
                skeleton.add_word(Word((Literal(match[0], True),), match[0], self.get_line()))

    def _read_here_documents(self, delimiters: list[Word]) -> None:
        for word in delimiters:
            delimiter = re.sub(r"""["'\\]""", "", word.text)
            indentation = "\t" if word.redirection.endswith("-") else ""
            while self.position < len(self.text):
                start, end = self.position, self.text.find("\n", self.position)
                self.position = end + 1 or len(self.text)
                line = self.text[start : self.position].lstrip(indentation)
                if line.rstrip("\n") == delimiter:
                    break
                if word.document is not None:
                    word.document.append(line)
        delimiters.clear()
