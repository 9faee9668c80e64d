import pytest

from context_lifecycle.watch.evidence import Unreadable, evidence
from tests.workplace import FAILING, PASSING

FIRES = [
    ("r.xml", FAILING % "assert 0 == 1"),
    ("r.xml", FAILING % "0"),
    (
        "r.xml",
        '<testsuite errors="1"><testcase name="a"><error message="x"/></testcase></testsuite>',
    ),
    ("r.xml", '<testsuite name="s" tests="3" failures="2"/>'),
    ("r.xml", '<testsuite xmlns="urn:x"><testcase name="a"><failure/></testcase></testsuite>'),
    ("r.xml", '<TestRun><Counters passed="1" failed="1"/></TestRun>'),
    ("r.json", '{"failures": 2}'),
    ("r.json", '{"failures": 0, "jobs": [{"conclusion": "failure"}]}'),
    ("r.json", '{"numFailedTests": 1}'),
    ("r.json", '{"failures": [{"name": "a"}]}'),
    ("r.json", '{"status": "FAILED"}'),
    ("r.json", '{"Action": "run"}\n{"Action": "fail"}\n'),
    ("r.jsonl", '{"Action": "run"}\n{"Action": "fail"}\n'),
    ("r.yaml", "failures:\n  - disk full\n"),
    ("r.log", "== 1 failed, 0 passed in 0.1s =="),
    ("r.log", "10 failed"),
    ("r.log", "Passed: 0 Failed: 3"),
    ("r.log", "Tests run: 3, Failures: 1, Errors: 0"),
    ("r.log", "errors=0 failed=true"),
    ("r.log", "FAILED: no such file"),
    ("r.log", "failure: 0 != 1"),
    ("r.log", "shard 0 failed"),
    ("r.log", "build stopped on failure of the linker"),
    ("r.log", "invariant_failure: the queue is stuck"),
    ("r.log", "test_failure: the queue is stuck"),
    ("r.log", "--- FAIL: TestSum (0.00s)"),
    ("r.log", "\x1b[31mFAILED\x1b[0m tests/a.py::test_b"),
    ("r.tap", "ok 1 - adds\nnot ok 2 - subtracts"),
    ("failure.txt", ""),
    ("failure-12.log", "the disk is full"),
]
QUIET = [
    ("r.xml", PASSING),
    ("failures.xml", PASSING),
    ("report", PASSING),
    ("r.xml", '<TestRun><Counters passed="2" failed="0"/><Failures/></TestRun>'),
    ("r.json", '{"failures": 0}'),
    ("r.json", '{"failures": "0", "failed": false, "failure": null, "failureMessages": []}'),
    ("r.json", '{"failures": {"count": 0}, "failure_reason": "", "numFailedTestSuites": 0}'),
    ("r.json", '{"tests": [{"name": "reports a failure", "status": "passed"}]}'),
    ("r.json", '{"allow_failure": true, "fail_fast": true, "failure_threshold": 3}'),
    ("r.json", '{"note": "no\\u00a0failures", "log": "\\u001b[32m0\\u001b[0m failed"}'),
    ("failures.json", "[]"),
    ("failures.txt", "0 failures"),
    ("r.jsonl", '{"failures": 0}\n{"failures": 0}\n'),
    ("r.yaml", "failures:\nerrors: []\n"),
    ("r.log", "== 5 passed, 0 failed, 1 xfailed =="),
    ("r.log", "Tests run: 3, Failures: 0, Errors: 0"),
    ("r.log", 'failures="0" errors="0"'),
    ("r.log", "3 examples, 0 failures"),
    ("r.log", "100% tests passed, 0 tests failed out of 4"),
    ("r.log", "Finished with no failures."),
    ("r.log", "tests/test_failure.py::test_handles_failure PASSED"),
    ("r.log", "--- PASS: TestFailure (0.00s)"),
    ("r.log", "OK (expected failures=1)"),
    ("r.md", "| Failures | 0 |"),
    ("r.tap", "ok 1 - survives a failure\n1..1\n# pass 1\n# fail 0"),
    ("r.log", "  Passed Parse_Fails [1 ms]"),
    ("com.shop.CartTest-output.txt", "payment failed, as intended"),
    ("r.html", '<style>.failed {}</style><td class="failed"></td><th># Failed</th>'),
    ("r.log", "t/fails.t .. ok\ntests/failure.py::check PASSED [ 50%]"),
    ("testng-failed.xml", '<suite name="Failed suite [all]"/>'),
    ("r.log", "failover is configured"),
    ("r.log", ""),
    ("r.bin", "\x7fELF\0\0failure"),
]


@pytest.mark.parametrize(("name", "text"), FIRES)
def test_a_failure_fires(name, text):
    assert evidence("failure", name, text.encode())


@pytest.mark.parametrize(("name", "text"), QUIET)
def test_a_pass_does_not(name, text):
    assert evidence("failure", name, text.encode()) == []


@pytest.mark.parametrize(
    ("trigger", "name", "text", "fires"),
    [
        ("gate_failure", "g.json", '{"event": "gate_failure"}', True),
        ("gate_failure", "g.json", '{"gateFailure": true}', True),
        ("gate_failure", "g.md", "The gate failed: lint", True),
        ("gate_failure", "g.json", '{"gate_failures": 0}', False),
        ("gate_failure", "g.log", "an unrelated failure", False),
        ("timeout", "r.xml", FAILING % "Timeout after 5 s", True),
        ("timeout", "r.xml", FAILING % "assert 1 == 2", False),
        ("error", "r.log", "2 errors", True),
        ("error", "r.log", "0 errors", False),
        ("失败", "r.log", "测试失败了", True),
        ("c++", "r.log", "c++ (crashed)", True),
        ("*.dump", "core.dump", "x", True),
        ("*.dump", "core.log", "x", False),
        ("", "any.txt", "x", True),
    ],
)
def test_other_triggers(trigger, name, text, fires):
    assert bool(evidence(trigger, name, text.encode())) == fires


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.log", "failed: %d\r\n"),
        ("r.json", '{"failed": %d}\r\n'),
        ("r.xml", '<testsuite failures="%d"/>'),
    ],
)
def test_files_as_windows_saves_them(encoding, name, text):
    assert evidence("failure", name, (text % 1).encode(encoding))
    assert not evidence("failure", name, (text % 0).encode(encoding))


@pytest.mark.parametrize(
    ("name", "text"), [("r.xml", FAILING), ("r.json", '{"failures": 1, "a": 2}')]
)
def test_every_cut_of_a_structured_file_is_incomplete(name, text):
    for length in range(len(text)):
        with pytest.raises(Unreadable):
            evidence("failure", name, text[:length].encode())


def test_a_runners_count_of_errors_is_a_failure():
    assert evidence("failure", "ci.log", b"ERROR a.py\n1 error in 0.41s\n") == ["1 test failed."]
