"""The `stage` fixture, and the marker that sets it up."""

import webbrowser
from collections.abc import Iterator

import pytest

from .stage import Stage


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "stage(scenario=None, *, provider=None, args=()): set up the `stage` fixture"
    )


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
