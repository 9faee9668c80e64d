"""Files that an edit left unparsable are reported, and dialects are not."""

import pytest

from context_lifecycle.changes.unparsable import MAX_BYTES, syntax_error
from tests.workplace import project as project

BROKEN = [
    ("a.json", '{"a": 1,\n "b": }', "JSON: line 2"),
    ("package.json", '{"a": 1,}', "JSON: line 1"),
    ("a.json", '{"url": "http://x/y", "a": [1, 2}', "JSON: line 1"),
    ("tsconfig.json", '{\n/* two\nlines */\n"a": 1 "b": 2}', "JSON: line 4"),
    ("a.json", '{"greeting": "Hi {{name}}" "b": 2}', "JSON: line 1"),
    ("a.json", '{"a": 1}\n}', "JSON: line 2"),
    ("A.JSON", "{", "JSON"),
    ("a.yaml", "a: 1\n b: 2\n", "YAML: line 2"),
    ("a.yml", "a: [1, 2\nb: 3\n", "YAML"),
    ("a.yaml", "a:\n\t- tab\n", "YAML: line 2"),
    ("ci.yml", "run: ${{ matrix.os }}\n  bad: indent\n", "YAML: line 2"),
    ("play.yml", '- name: "{{ item }}"\n   bad: indent\n', "YAML: line 2"),
    ("a.toml", "[a\nb = 1\n", "TOML"),
    ("a.toml", "a = 1\na = 2\n", "TOML"),
    ("a.toml", 'a = "open\n', "TOML"),
    ("a.py", "def f(:\n    pass\n", "Python: line 1"),
    ("a.py", "if x:\npass\n", "Python: line 2"),
    ("a.py", 'print(f"{x}"\n', "Python: line 1"),
    ("a.py", 'if x == f"{y}"\n    pass\n', "Python: line 1"),
    ("a.py", 'if x == "\\t"\n    pass\n', "Python: line 1"),
    ("a.py", 'x = f"{{literal}}"\ndef f(\n', "Python: line 2"),
    ("a.py", "<<<<<<< HEAD\nx = 1\n", "Python: line 1"),
]
SOUND = [
    ("a.json", '\ufeff{"a": 1}\r\n'),
    ("a.json", ""),
    ("a.json", '{\n  // why\n  "url": "http://x", /* and */ "b": [1,],\n}'),
    ("tsconfig.base.json", '{"a": [1,],}'),
    (".vscode/settings.json", '{"a": 1,}'),
    ("lines.json", '{"a": "\u2028"}\n{"a": 2}\n'),
    ("a.json", '{"port": {{ port }}}'),
    ("a.json", '{"port": ${PORT}}'),
    ("a.json", '{"a": "{{ x | default("y") }}"}'),
    ("a.json", '{"a": 1}'.encode("utf-16")),
    ("helm.yaml", "{{- if .Values.on }}\na: {{ .Values.a | quote }}\n{{- end }}\n"),
    ("helm.yaml", 'image: "{{ .Values.tag | default "latest" }}"\n'),
    ("salt.yaml", "{% for a in b %}\n- {{ a }}\n{% endfor %}\n"),
    ("database.yml", "<% if x %>\npool: <%= ENV.fetch('N') { 5 } %>\n<% end %>\n"),
    ("stack.yaml", "a: !Ref b\nc: !!python/name:os.system\nd: *elsewhere\n"),
    ("many.yaml", "---\na: 1\n---\nb: 2\n"),
    ("tabs.yaml", "a:\tb\t# why\n"),
    ("a.toml", "[a]\nb = {\n  c = 1,\n}\n"),
    ("a.toml", "[project]\nversion = {{ version }}\n"),
    ("a.py", "type Pair[T] = tuple[T, T]\n"),
    ("a.py", "def first[T](items: list[T]) -> T: ...\n"),
    ("a.py", 'x = f"{row["name"]}"\n'),
    ("a.py", 'x = f"{", ".join(names)}"\n'),
    ("a.py", 'x = (f"{\'\\n\'.join(a)}"\n     "more"\n)\n'),
    ("a.py", 'x = f"{\n    value\n}"\n'),
    ("a.py", 'x = t"{name}"\n'),
    ("a.py", "class {{ cookiecutter.name }}:\n    pass\n"),
    ("a.py", "# coding: latin-1\nx = 'é'\n".encode("latin-1")),
    ("a.txt", "{"),
    ("big.json", "[" + " " * MAX_BYTES),
    ("deep.json", "[" * 100_000 + "]" * 100_000),
]


def error_in(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return syntax_error(str(path))


@pytest.mark.parametrize(("name", "content", "where"), BROKEN)
def test_a_broken_file_is_reported_with_its_line(tmp_path, name, content, where):
    assert f"does not parse as {where}" in error_in(tmp_path, name, content)


@pytest.mark.parametrize(("name", "content"), SOUND, ids=lambda value: ascii(value[:30]))
def test_a_dialect_raises_no_alarm(tmp_path, name, content):
    assert error_in(tmp_path, name, content) == ""


def test_the_model_hears_of_it_with_no_configuration(host, project):
    assert "conf/a.json does not parse as JSON: line 1" in host.write("conf/a.json", "{").context
    assert host.write("conf/a.json", "{}").raw == {}
    host.bash("echo 'def f(' > b.py; false")
    project.write("b.py", "def f(\n")
    assert "b.py does not parse as Python" in host.finish("Exit code 1", failed=True).context
    host.bash("rm b.py")
    (project.root / "b.py").unlink()
    assert host.finish().raw == {}
