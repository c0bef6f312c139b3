"""The `stage` fixture, and the marker that sets it up."""

import webbrowser
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import pytest

from .stage import Stage, StageError


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "stage(scenario=None, *, provider=None, args=()): set up the `stage` fixture"
    )


# The newer `wrapper=True` would keep pytest 7 from loading the plugin.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, Any, None]:
    """Shows what the stage saw beside a failure."""
    report = (yield).get_result()
    used = getattr(item, "funcargs", {}).get("stage")
    if report.when == "call" and report.failed and isinstance(used, Stage):
        # The test may have closed its stage.
        with suppress(StageError):
            report.sections.append(("Authstage", used.summary()))


@pytest.fixture
def stage(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Stage]:
    """A stage of this test's own. Clients that are made from now on trust it, and get consent."""
    marker = request.node.get_closest_marker("stage") or pytest.mark.stage.mark
    with Stage(*marker.args, **marker.kwargs) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        if browser := running.env.get("BROWSER"):
            # The module reads BROWSER only once, and each stage has its own.
            monkeypatch.setattr(webbrowser, "open", webbrowser.GenericBrowser(browser).open)
        yield running
