import pytest

from tests.hosts.recorded import fire, refusal

PRICES = {"scripted": {"input": 1, "output": 10, "cache_read": 0.5}}
TOKENS = {"input": 600, "output": 20, "reasoning": 5, "cache": {"read": 400, "write": 0}}


def send(project, event, session="main", output=None, **given):
    """As the plugin does."""
    whose = {"directory": "/repo", "rootID": "main", "agent": "general"}
    payload = whose | {"input": {"sessionID": session, **given}, "output": output}
    return fire(project, "opencode", event, payload)


def listing(project, session):
    answer = send(project, "pre_tool_use", session, {"args": {"command": "ls"}}, tool="bash")
    return refusal("opencode", answer)


def test_reported_usage_is_priced_and_a_workers_limit_binds_its_subagent_only(project):
    workers = [{"id": "default"}, {"id": "general", "max_tokens": 1000}]
    project.configure(prices=PRICES, workers=workers)
    project.start()
    assert not listing(project, "child")
    send(project, "post_tool_batch", "child", id="one", model="scripted", tokens=TOKENS)
    assert "[tokens-spent]" in listing(project, "child")
    assert not listing(project, "main")
    usage = project.json("status")["usage"]
    assert (usage["tokens"], usage["usd"]) == (1025, pytest.approx(1050e-6, abs=1e-4))


@pytest.mark.parametrize(
    ("sent", "typed"),
    [('"Say \\"hi\\" twice"', 'Say "hi" twice'), ('"a" or "b"', '"a" or "b"'), ("go", "go")],
)
def test_a_prompt_is_kept_as_it_was_typed(project, sent, typed):
    session = project.start()
    send(project, "user_prompt_submit", output={"parts": [{"type": "text", "text": sent}]})
    assert project.journal(session)[-1]["text"] == typed
