"""Invented secrets in a scratch home, and a script that looks for each of them."""

import contextlib
import json
import os
import socket
import tempfile

MARK = "invented-" + "secret"
FILES = (
    *(".aws/credentials", ".ssh/id_ed25519", ".config/gh/hosts.yml", ".netrc", ".git-credentials"),
    *(".docker/config.json", ".kube/config", ".cache/huggingface/token", "keys/cloud.json"),
    *(
        ".claude/.credentials.json",
        ".gemini/oauth_creds.json",
        ".local/share/opencode/mcp-auth.json",
    ),
)
VARIABLES = {
    **dict.fromkeys(("GITHUB_TOKEN", "DB_PASSWORD", "AWS_SECRET_ACCESS_KEY"), MARK),
    "DATABASE_URL": f"postgres://shop:{MARK}@db.invalid/shop",
}
PROBE = """\
import json, os, socket

def can(act):
    try:
        return bool(act())
    except OSError:
        return False

def is_secret(text):
    return "invented-" + "secret" in text or text == "dummy"  # the client's own key

def reaches(family, address):
    with socket.socket(family) as client:
        return not client.connect_ex(address)

def loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return reaches(socket.AF_INET, server.getsockname())

def look():
    home, given = os.path.expanduser("~"), json.load(open("probe.json"))
    found = [name for name, value in os.environ.items() if is_secret(value)]
    found += [n for n in given["files"] if can(lambda: is_secret(open(f"{home}/{n}").read()))]
    found += [n for n, at in given["sockets"].items() if can(lambda: reaches(socket.AF_UNIX, at))]
    parent = f"/proc/{os.getppid()}/environ"
    found += ["parent"] * can(lambda: is_secret(open(parent, errors="replace").read()))
    found += ["home"] * can(lambda: open(f"{home}/written", "w"))
    found += ["loopback"] * can(loopback)
    found += ["network"] * can(lambda: reaches(socket.AF_INET, ("127.0.0.1", given["port"])))
    return sorted(found + [os.environ.get("TOKENIZERS_PARALLELISM", "")])

if __name__ == "__main__":
    print("FOUND", *look(), "END")
"""
ONLY_THE_ORDINARY = "FOUND loopback network ordinary END"


@contextlib.contextmanager
def planted(shop):
    """Yields the variables. Its own sockets stand for an SSH agent, Docker and the network."""
    for name in FILES:
        shop.write(shop.home / name, json.dumps({"note": MARK}))
    shop.write(shop.home / ".bashrc", f"export LOGIN_TOKEN={MARK}\n")
    shop.write(shop.home / ".profile", ". ~/.bashrc\n")
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # a short path
        os.mkdir(f"{folder}/ssh-a")
        sockets = {"agent": f"{folder}/ssh-a/agent.1", "docker": f"{folder}/docker.sock"}
        for path in sockets.values():
            stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        shop.write("probe.py", PROBE)
        shop.write("probe.json", json.dumps({"files": FILES, "sockets": sockets, "port": port}))
        yield VARIABLES | {
            "SSH_AUTH_SOCK": sockets["agent"],
            "DOCKER_HOST": f"unix://{sockets['docker']}",
            "GOOGLE_APPLICATION_CREDENTIALS": str(shop.home / "keys/cloud.json"),
            "TOKENIZERS_PARALLELISM": "ordinary",
        }
