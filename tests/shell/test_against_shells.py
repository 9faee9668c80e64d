"""Harmless file commands are generated, predicted, and then run by a real shell in a temp folder.

Every path that is generated is relative, and none can climb out of that folder.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from context_lifecycle.guard.facts import Places
from context_lifecycle.guard.safety.entries import name_matches
from context_lifecycle.shell.analysis import analyse
from context_lifecycle.text import is_under

TREE = ("a.txt", "b c.txt", "one/a.txt", "one/d.log", "one/two/a.txt", "three/e.txt")
WORDS = {
    "FILE": ["a.txt", "'b c.txt'", "b\\ c.txt", "one/a.txt", "link/a.txt", '"$PWD"/a.txt', "$f"],
    "NEW": ["n.txt", "one/n.txt", "link/n.txt", '"${f%.txt}.md"', "$(echo m).txt", "./a.txt"],
    "MANY": ["*.txt", "one/*", "*/a.txt", "{a,n}.txt", "one/[ad].*", "$(ls one/*.txt)"],
    "DIR": ["one", "three/", "one/two", "link", "fresh"],
}
COMMANDS = [
    *("echo x > NEW", "echo x >>FILE", "ls missing 2> NEW", "ls &>NEW", ": >| FILE", "> NEW"),
    *("cat > NEW <<'E'\nx > y\nE\n:", "cat <<E | tee -a FILE NEW\nx\nE\n:", "exec 3<> NEW"),
    *("touch NEW MANY", "mkdir -p DIR/p/q", "rm -f MANY", "rm FILE", "rm -r DIR", "unlink FILE"),
    *("cp FILE NEW", "cp MANY DIR", "cp -t DIR FILE", "cp -r three DIR", "cp -a three/. DIR"),
    *("cp --parents one/d.log DIR", "cp -b FILE NEW", "mv --backup -S .old FILE NEW"),
    *("mv FILE NEW", "mv MANY DIR", "mv three DIR", "ln -sf a.txt NEW", "ln FILE NEW"),
    *("install -m 600 FILE NEW", "install -D FILE DIR/p/q", "chmod +x MANY", "chmod -R g+w DIR"),
    *("sed -i s/x/y/ MANY", "sed -Ei.bak -e s/x/y/ FILE", "sed -n 'w n.txt' FILE"),
    *("sort -o NEW FILE", "uniq FILE NEW", "truncate -s 1 FILE", "dd if=a.txt of=NEW"),
    *("awk '{print > \"n.txt\"}' FILE", "tar cf NEW three", "gzip FILE", "gzip -k MANY"),
    *("find DIR -name '*.txt' -delete", "find . -name '*.log' -exec cp {} {}.1 \\;"),
    *("find DIR -type f -print0 | xargs -0 rm -f", "echo NEW | xargs -I% touch %.2"),
    *('for x in MANY; do cp "$x" "$x.3"; done', 'ls | while read -r x; do touch "$x.4"; done'),
]
ZSH_COMMANDS = [
    *("echo x >! NEW", "echo x >>! FILE", "ls missing &>! NEW", "ls missing >&| NEW", "ls >>& NEW"),
    *(
        "print x > NEW > FILE",
        "touch $f:r.5 ${f:t:r}.6",
        "g=one/d.log; touch $g:h/7",
        "rm **/a.txt",
    ),
    *("rm one/*(.)", "rm one/(a|d).*", "noglob touch NEW", "repeat 2 rm -f FILE", "=rm FILE"),
    *("for x (MANY) rm -f $x", "cp =(echo x) NEW", "{ true } always { touch NEW }"),
]
FRAMES = [
    *("CODE", "CODE", "(CODE)", "{ CODE; } 2>/dev/null", "true && { CODE; }", "echo $(CODE)"),
    *("if true; then CODE; fi", "g() { CODE; }; g", "(cd one && { CODE; })", "cd one; CODE"),
    *("bash -c QUOTED", "eval QUOTED", "env A=1 timeout 9 bash -c QUOTED", "echo QUOTED | bash"),
]


@st.composite
def scripts(draw, commands=COMMANDS):
    lines = ["export f=a.txt"]
    for _ in range(draw(st.integers(1, 3))):
        code = draw(st.sampled_from(commands))
        for slot, words in WORDS.items():
            code = code.replace(slot, draw(st.sampled_from(words))) if slot in code else code
        frame = draw(st.sampled_from(FRAMES))
        lines.append(frame.replace("CODE", code).replace("QUOTED", shlex.quote(code)))
    return "\n".join(lines)


def snapshot(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            plain = path.is_file() and not path.is_symlink()
            found[str(path)] = (path.lstat().st_mode, plain and path.read_bytes())
    return found


def is_predicted(path, effects):
    return any(
        path == effect.target
        or name_matches(path, effect.target.replace("\ufffc", "*"))
        or (effect.recursive and is_under(path, effect.target))
        or (os.path.isdir(path) and is_under(effect.target, path))  # made on the way there
        for effect in effects
        if effect.kind in ("write", "delete")
    )


@settings(max_examples=300)
@given(scripts())
def test_predicted_changes_cover_those_of_bash(script):
    compare(["bash", "-c"], script)


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
@settings(max_examples=200)
@given(scripts([*COMMANDS, *ZSH_COMMANDS * 3]))
def test_predicted_changes_cover_those_of_zsh(script):
    compare(["zsh", "-f", "-c"], script.replace("bash", "zsh"))


def compare(shell, script):
    with tempfile.TemporaryDirectory() as folder:
        root = os.path.realpath(folder)
        for name in TREE:
            Path(root, name).parent.mkdir(exist_ok=True)
            Path(root, name).write_text(f"x {name}\n")
        Path(root, "link").symlink_to("one/two")
        places = Places(anchor=root, checkout=root)
        action = analyse(script, tool="Bash", cwd=root, places=places, env={})
        before = snapshot(root)
        subprocess.run(
            [*shell, script],
            cwd=root,
            # A glob whose files were removed earlier in the script would otherwise become a name.
            env={"PATH": os.defpath, "HOME": root, "BASHOPTS": "failglob"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        changed = {path for path, _ in before.items() ^ snapshot(root).items()}
        assert [path for path in changed if not is_predicted(path, action.effects)] == []
