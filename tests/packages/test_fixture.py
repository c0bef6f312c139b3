"""The fixture by itself."""

import os
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request

import pytest
from authstage import Stage, StageError, binary, run_scenario, scenarios


def status(url, token="", context=None):
    request = urllib.request.Request(url, b"", {"Authorization": f"Bearer {token}"})
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(request, context=context)
    with refusal.value:
        return refusal.value.code


def test_only_the_fixtures_stage_is_trusted_by_default(stage):
    assert status(stage.mcp_url, context=ssl.create_default_context()) == 401
    with Stage() as other:
        assert status(other.mcp_url, context=other.ssl_context()) == 401
        with pytest.raises(urllib.error.URLError, match="CERTIFICATE"):
            urllib.request.urlopen(other.mcp_url, context=ssl.create_default_context())
    assert not other.ca_file.exists()
    with pytest.raises(StageError, match="does not answer"):
        other.expire()


def test_a_child_process_gets_the_ca_and_a_browser(stage, monkeypatch):
    monkeypatch.setenv("AUTHSTAGE_REFERENCE_FAULT", "no-pkce")
    subprocess.run([binary(), "reference", "once", stage.mcp_url], check=False)
    worst = stage.problems()[0]
    assert (worst.rule, worst.level) == ("consent/no-pkce", "error")
    assert worst.hint


def test_faults_fire_are_counted_and_can_be_cleared(stage):
    call = (stage.mcp_url, stage.mint().access_token, stage.ssl_context())
    fault = stage.arm({"on": {"endpoint": "mcp"}, "reply": {"status": 503}})
    assert (status(*call), fault.fired()) == (503, 1)
    fault.clear()
    stage.advance_clock(3601)
    assert {status(*call) for _ in range(210)} == {401}
    seen = stage.requests("mcp")
    assert (len(seen), seen[0].status) == (211, 503)


@pytest.mark.stage("retry/endless-401")
def test_the_marker_sets_the_stage(stage):
    assert status(stage.mcp_url, stage.mint().access_token, stage.ssl_context()) == 401


def test_a_mistake_is_an_error_that_names_its_cause(stage):
    with pytest.raises(StageError, match="refresh/server-503"):
        Stage("refresh/server-530")
    with pytest.raises(StageError, match="endpont"):
        stage.arm('on = { endpont = "mcp" }')
    with pytest.raises(StageError, match="not on this stage"):
        stage.authorize("https://elsewhere.test/")
    with pytest.raises(StageError, match="no request has reached"):
        stage.problems()
    assert stage.requests("refresh_token") == stage.requests("authorize") == []
    with pytest.raises(StageError, match="`refresh` is no kind"):
        stage.requests("refresh")


def test_the_module_runs_the_program():
    module = [sys.executable, "-m", "authstage", "run"]
    assert subprocess.call([*module, "native-mode"]) == 0
    assert subprocess.call([*module, "native-mode", "--client=reference:token-on-stderr"]) == 1
    assert subprocess.call(module, env=os.environ | {"AUTHSTAGE_BINARY": "/no/such"}) == 2


def test_a_night_passes_for_the_servers_this_process_and_its_children():
    before = time.time()
    with Stage() as stage:
        token = stage.mint().access_token
        stage.sleep("8h")
        assert status(stage.mcp_url, token, stage.ssl_context()) == 401
        child = [sys.executable, "-c", "import time; print(time.time())"]
        told = float(subprocess.check_output(child, env=os.environ | stage.env))
        assert min(told, time.time()) >= before + 8 * 3600
    assert time.time() < before + 3600


def test_a_failure_shows_the_redacted_traffic(tmp_path):
    (tmp_path / "test_red.py").write_text(
        "import urllib.request\n"
        "def test_red(stage):\n"
        "    urllib.request.urlopen(f'{stage.mcp_url}?access_token={stage.mint().access_token}')\n"
    )
    command = [sys.executable, "-m", "pytest", "-rN", "--tb=short"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    shown = said.partition("- Authstage -")[2]
    assert "access-token#1" in shown
    assert "error[leak/url]" in shown


@pytest.mark.parametrize("name", scenarios("time/clock-*"))
def test_scenarios_run_as_cases(name):
    run_scenario(name, "reference")
    with pytest.raises(AssertionError, match="time/skew-refused"):
        run_scenario(name, "reference:checks-token-times")
