"""Reports each test's result from inside pytest, as a plugin."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import callboard_report
else:
    import callboard_report

TESTS_FAILED = 1
NO_TESTS = 5


def install(module: Any) -> None:
    """PYTEST_PLUGINS would do this too, but it stops pytest dead wherever a script sets its own PYTHONPATH."""
    get_config = module.get_config

    def get_config_with_plugin(*args: object, **options: object) -> Any:
        config = get_config(*args, **options)
        if callboard_report.is_wanted():
            report = callboard_report.Report()
            config.add_cleanup(report.close)
            config.pluginmanager.register(Plugin(report), "callboard")
        return config

    module.get_config = get_config_with_plugin


class Plugin:
    def __init__(self, report: callboard_report.Report) -> None:
        self._report = report
        self._root = os.getcwd()
        self._failures = 0

    def pytest_configure(self, config: Any) -> None:
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        if config.option.maxfail and getattr(config.option, "numprocesses", None):
            given = config.invocation_params  # which xdist's workers read afresh
            args = (*given.args, "--maxfail=0")
            config.invocation_params = type(given)(args=args, plugins=given.plugins, dir=given.dir)
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if self._report.only is not None:
            config.option.dist = "no"  # xdist's workers would not know of the selection
            files = sorted({test["file"] for test in self._report.only if test["file"].endswith(".py")})
            config.args = [file for file in files if os.path.isfile(file)] or config.args

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._report.only is not None:
            wanted = {(test["file"], test["title"]) for test in self._report.only}
            items[:] = [item for item in items if self._place(item.nodeid) in wanted]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._failures += 1
            self._report.add(*self._place(report.nodeid), "blocked", report.longreprtext)

    def pytest_runtest_logreport(self, report: Any) -> None:
        place = self._place(report.nodeid)
        if report.failed and not hasattr(report, "wasxfail"):
            self._failures += 1
            captured = "".join(f"\n--- {title} ---\n{text[-1500:]}" for title, text in report.sections)
            if report.when == "teardown" and self._report.has_failed(*place):
                # A whole session's fixtures end with its last test, and an excuse for that test is none for them.
                place = (place[0], f"{place[1]} (teardown)")
            self._report.add(*place, "failed", report.longreprtext + captured)
        elif report.skipped or hasattr(report, "wasxfail"):
            self._report.add(*place, "skipped")
        elif report.passed and report.when == "call":
            self._report.add(*place, "passed")

    def pytest_sessionfinish(self, session: Any) -> None:
        self._report.save()
        # A plugin that fails the run for a reason of its own, such as too little coverage, counts one more failure.
        explained = session.exitstatus == TESTS_FAILED and session.testsfailed <= self._failures
        if session.exitstatus == NO_TESTS or (explained and self._failures and not session.shouldfail):
            session.exitstatus = 0

    def _place(self, node_id: str) -> tuple[str, str]:
        file, _, title = node_id.partition("::")
        return os.path.normpath(os.path.join(self._root, file)), title
