import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support.exporters import Exporter, Receiver, attributes
from support.project import task, until
from support.servers import fetch, invite, listen, private_network, running, server

ROOT = Path(__file__).parents[2]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())


def query(expression):
    for variable, value in {"$job": ".+", "$__rate_interval": "5m", "$__range": "5m"}.items():
        expression = expression.replace(variable, value)
    with suppress(OSError):  # it is still starting
        found = json.loads(fetch(f"http://127.0.0.1:9090/api/v1/query?{urlencode({'query': expression})}"))
        return found["data"]["result"]
    return []


def value(expression):
    return sum(float(series["value"][1]) for series in query(expression))


@pytest.mark.cluster
def test_prometheus_scrapes_the_exporter_and_answers_every_query_of_the_dashboard(project, tmp_path):
    prometheus = server("prometheus")
    project.script({"work": {"usage": {"input_tokens": 100, "cost_usd": 0.25}}})
    with private_network():
        exporter = Exporter(project)
        target = {"targets": [exporter.url.split("/")[2]]}
        scrape = {"job_name": "callboard", "scrape_interval": "200ms", "static_configs": [target]}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
        with running([prometheus, "--web.listen-address=127.0.0.1:9090"], project.env, tmp_path / "prometheus.log"):
            until(lambda: value("up"))
            project.run_plan([task("a"), task("b")]).exits(0)
            until(lambda: value('callboard_runs_finished_total{outcome="landed"}'))
            panels = {panel["title"]: [target["expr"] for target in panel["targets"]] for panel in DASHBOARD["panels"]}
            for title, expressions in panels.items():
                for expression in expressions:
                    series = query(expression)
                    assert series, f"{title}: {expression}"
            # `increase` stretches what it saw a little towards the ends of its range.
            assert value(*panels["Spend, priced turns"]) == pytest.approx(0.5, rel=0.5)
            assert value(*panels["Unpriced turns"]) == pytest.approx(3, rel=0.5)
            assert value("callboard_spend_usd_total") == 0.5 and value("callboard_verdicts_total") == 2


def test_both_exporters_follow_a_hub_by_invite_and_through_its_restart(project):
    hub = listen(project, "--no-local-node")
    address, observer = project.places.resident_address(), invite(project, "observer")
    node = project.start("node", "--invite", invite(project, "node"), "--slots", 3, "--name", "one")
    exporter = Exporter(project, "--invite", observer)
    with Receiver() as receiver:
        tracer = project.start("traces", "--endpoint", receiver.url, "--invite", observer, "--after", 0)
        project.run_plan([task("a")]).exits(0)
        until(lambda: receiver.named("run"))
        hub.process.kill()
        hub.wait()
        assert exporter("hub_heard_timestamp_seconds")
        project.start("hub", "--listen", address, "--no-local-node")
        until(project.places.resident_address)
        project.run_plan([task("b")]).exits(0)
        until(lambda: len(receiver.named("run")) == exporter("runs_finished_total") == 2)
    assert {attributes(span)["callboard.node"] for span in receiver.named("turn work")} == {"node/one"}
    until(lambda: (exporter("nodes"), exporter("node_slots")) == (1, 3))
    assert exporter("turns_total") == len(project.turns()) and node.process.poll() is None
    manual = (ROOT / "docs/observing.md").read_text(encoding="utf-8")
    assert set(re.findall(r"# TYPE (\w+)", fetch(exporter.url))) == set(re.findall(r"\| `(callboard_\w+)`", manual))
    project.call("invite", "--revoke", "observer").exits(0)
    for command in (exporter.command, tracer):
        assert "revoked" in command.wait().exits(1).err
