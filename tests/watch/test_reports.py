"""Each format's verdict. Every green report has a passing test whose name and output mislead."""

import shutil
import sys

import pytest

from context_lifecycle.watch.evidence import Unreadable, evidence
from tests.workplace import Workplace

TRX = """<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
<UnitTestResult testName="Parse_Fails" outcome="Passed"><Output><StdOut>&#x1B;[31m1 failed
</StdOut></Output></UnitTestResult><UnitTestResult testName="Sum" outcome="{}"><Output><ErrorInfo>
<Message>boom</Message></ErrorInfo></Output></UnitTestResult></Results>
<ResultSummary outcome="Completed"><Counters failed="0"/></ResultSummary></TestRun>"""
NUNIT_3 = """<test-run><test-suite><test-case name="Parse_Fails" result="Passed"><output>FAILED
</output></test-case><test-case name="Sum" result="{}"><failure><message>boom</message></failure>
</test-case></test-suite></test-run>"""
NUNIT_2 = """<test-results><test-case name="Parse_Fails" result="Success" success="True"/>
<test-case name="Sum" result="{}" success="False"><reason><message>boom</message></reason>
</test-case></test-results>"""
XUNIT = """<assemblies><assembly><errors/><collection><test name="Parse_Fails" result="Pass"/>
<test name="Sum" result="{}"><failure><message><![CDATA[boom]]></message></failure></test>
</collection></assembly></assemblies>"""
TESTNG = """<testng-results failed="0"><reporter-output><line>failure</line></reporter-output>
<suite><test-method name="parseFails" status="PASS"/><test-method name="Sum" status="{}">
<exception><message>boom</message></exception></test-method></suite></testng-results>"""
JUNIT = """<testsuite><testcase name="Parse_Fails"><system-out>FAILED</system-out></testcase>
<testcase name="Sum"><{} message="\x1b[31mboom\x1b[0m\x07"/></testcase></testsuite>"""
FAILSAFE = """<failsafe-summary result="null"><errors>0</errors><failures>{}</failures>
<failureMessage>Sum boom</failureMessage></failsafe-summary>"""
MAVEN = """[INFO] Running shop.FailureTest\npayment failed, as intended
[ERROR] Tests run: 2, Failures: 1, Errors: 0, Time elapsed: 0.1 s <<< FAILURE! -- in shop.SumTest
[ERROR] shop.SumTest.boom -- Time elapsed: 0.01 s <<< FAILURE!
[\x1b[1;33mWARNING\x1b[m] Tests run: 2, Failures: {}, Errors: 0, Skipped: 0"""
SUREFIRE = """Test set: shop.FailureTest
Tests run: 2, Failures: 0, Errors: {}, Skipped: 0, Time elapsed: 0.1 s -- in shop.FailureTest
Sum.boom  Time elapsed: 0.01 s  <<< ERROR!"""
TAP = """TAP version 14\n# Subtest: Parse_Fails\nok 1 - Parse_Fails\n  ---\n  out: |\n    not ok 7
  ...\nnot ok 2 - Sum boom {}\n1..2\n# fail 0"""

REPORTS = {
    "r.trx": (TRX, "NotExecuted", "Failed"),
    "nunit3.xml": (NUNIT_3, "Skipped", "Failed"),
    "nunit2.xml": (NUNIT_2, "Inconclusive", "Error"),
    "xunit.xml": (XUNIT, "Skip", "Fail"),
    "testng-results.xml": (TESTNG, "SKIP", "FAIL"),
    "junit.xml": (JUNIT, "flakyFailure", "failure"),
    "failsafe-summary.xml": (FAILSAFE, "0", "2"),
    "build.log": (MAVEN, "0", "1"),
    "shop.FailureTest.txt": (SUREFIRE, "0", "1"),
    "out.txt": (TAP, "# TODO soon", r"\# TODO"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", REPORTS)
def test_green_and_red(name, encoding):
    text, green, red = REPORTS[name]
    if text.startswith("<"):
        text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n{text}'
    assert evidence("failure", name, text.format(green).encode(encoding)) == []
    lines = evidence("failure", name, text.format(red).encode(encoding))
    assert any("Sum" in line and "boom" in line for line in lines)


@pytest.mark.parametrize(
    "text",
    [
        '<TestRun><ResultSummary outcome="Aborted"/></TestRun>',
        '<test-run><test-suite name="SetUp" result="Failed"/></test-run>',
        '<assemblies><assembly><errors><error name="clean-up"/></errors></assembly></assemblies>',
        '<testsuite><error message="cannot load"/></testsuite>',
        "1..3\nok 1\nBail out! no database",
        "[INFO] Tests run: 1, Failures: 0, Errors: 0\n[INFO] BUILD FAILURE",
    ],
)
def test_a_run_that_broke_with_no_test_failing(text):
    assert evidence("failure", "report", text.encode())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.xml", '<!DOCTYPE x [<!ENTITY a "b">]><testsuite name="&a;"/>'),
        ("r.xml", '<?xml version="1.0" encoding="no-such"?><testsuite/>'),
        ("r.trx", ""),
        ("r.tap", "ok 1 - adds"),
        ("r.log", "1..3\nok 1 - adds"),
    ],
)
def test_what_cannot_be_read_is_not_a_pass(name, text):
    with pytest.raises(Unreadable):
        evidence("failure", name, text.encode())


def test_a_bad_report_is_named_once_and_is_no_recovery(tmp_path):
    ci = Workplace(tmp_path).set_up("ci-investigator")
    red = JUNIT.format("failure")
    ci.result("ci/results/r.xml", red)
    assert len(ci.watch()) == 1
    ci.result("ci/results/r.xml", red[:40])
    assert ["r.xml" in ci.cl("watch", "--once").stderr for _ in range(2)] == [True, False]
    ci.result("ci/results/r.xml", red)
    assert ci.watch() == []


PYTEST = """import pytest
def test_parse_Fails(): print("FAILED: 1 failure")
@pytest.mark.xfail
def test_later(): assert False
def test_sum(): assert %s, "\\x1b[31mboom\\x1b[0m"
"""
NODE = """const {test, describe, it} = require('node:test');
test('parse_Fails', () => console.log('not ok 9 - failure'));
describe('sums', () => {
  it('later', {todo: true}, () => { throw Error('not yet') });
  it('sum', () => { if (!%s) throw Error('\\x1b[31mboom\\x1b[0m a[b[0]]>1') });
});
"""


@pytest.mark.parametrize("passes", [1, 0])
@pytest.mark.parametrize("runner", ["pytest", "junit", "tap"])
def test_reports_from_real_runners(tmp_path, runner, passes):
    place = Workplace(tmp_path)
    if runner == "pytest":
        place.write("test_app.py", PYTEST % passes)
        argv = [sys.executable, "-m", "pytest", "--junitxml=report", "-o", "junit_logging=all"]
    else:
        place.write("app.test.js", NODE % passes)
        argv = [shutil.which("node") or pytest.skip("needs Node"), "--test"]
        argv += [f"--test-reporter={runner}", "--test-reporter-destination=report"]
    place.run(*argv, code=1 - passes, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    found = "\n".join(evidence("failure", "report", (place.root / "report").read_bytes()))
    assert found == "" if passes else "sum" in found and "later" not in found
