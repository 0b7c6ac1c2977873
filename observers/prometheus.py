"""The Prometheus exporter: a subscriber that serves its counts over HTTP."""

import contextlib
import threading
from collections.abc import Callable

from prometheus_client import disable_created_metrics, start_http_server

from ..client import Client
from ..errors import CallboardError
from . import TYPES
from .metrics import Metrics

SURVEY_SECONDS = 5


def export(client: Client, host: str, port: int, serving: Callable[[str], None]) -> None:
    """Calls `serving` with its address once it answers, and goes on until the client is closed."""
    disable_created_metrics()
    metrics = Metrics()
    after = 0
    # A scrape in the middle of this would see the counters fall, and take the rest of the past for new work.
    for event in client.subscribe(types=TYPES, after=0, wait=False):
        metrics.count(event)
        after = event.seq
    metrics.survey(client.team())
    try:
        server, _ = start_http_server(port, host, metrics.registry)
    except (OSError, UnicodeError) as error:
        raise CallboardError(f"Cannot serve on {host}, port {port}: {error}. Give another --host or --port.") from None
    ended = threading.Event()

    def survey() -> None:
        """On a thread of its own, so that scrapes are answered while the hub is away."""
        with contextlib.suppress(CallboardError):  # the subscription fails with it too, and reports it
            while not ended.wait(SURVEY_SECONDS):
                metrics.survey(client.team())

    threading.Thread(target=survey, name="survey", daemon=True).start()
    try:
        serving(f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics")
        for event in client.subscribe(types=TYPES, after=after):
            metrics.count(event)
    finally:
        ended.set()
        server.shutdown()
        server.server_close()
