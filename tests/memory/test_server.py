import anyio
from mcp import Client, StdioServerParameters

from tests.memory.notes import TOKEN, put
from tests.project import CL

NOTE = {"name": "use pnpm", "type": "user", "description": "Installing"}


def talk(repo, conversation, *flags):
    async def main():
        server = StdioServerParameters(
            command=CL, args=["mcp", *flags], env=repo.env, cwd=repo.root
        )
        async with Client(server) as client:
            tools = [tool.name for tool in (await client.list_tools()).tools]
            return tools, [await client.call_tool(*call) for call in conversation]

    return anyio.run(main)


def test_remember_then_recall(repo):
    calls = [
        ("remember", {**NOTE, "aliases": ["installer"], "body": "Not npm."}),
        ("remember", {**NOTE, "body": TOKEN}),
        ("remember", {**NOTE, "name": "../x"}),
        ("recall", {"query": "which installer?"}),
    ]
    tools, (saved, secret, path, answer) = talk(repo, calls)
    assert tools == ["recall", "remember"]
    assert saved.structured_content["path"] == f"{repo.home}/.agents/memory/repo/use-pnpm.md"
    assert secret.is_error and "holds a secret" in secret.content[0].text
    assert path.is_error and "cannot name a note" in path.content[0].text
    assert answer.structured_content["status"] == "match"
    assert answer.structured_content["results"][0]["snippet"] == "Not npm."


def test_read_only(repo, folder):
    file = put(folder, "kiln")
    calls = [("remember", NOTE), ("recall", {"query": "kiln"})]
    tools, (saved, answer) = talk(repo, calls, "--read-only", "--store", str(folder))
    assert tools == ["recall"] and saved.is_error and list(folder.iterdir()) == [file]
    assert answer.structured_content["status"] == "match"
