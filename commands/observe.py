"""The commands that export events: to Prometheus, and as OpenTelemetry traces."""

import contextlib
import signal
from collections.abc import Generator
from typing import Annotated

from typer import Option

from ..errors import BadInput
from ..terminal.output import note, tell
from .connect import connect
from .extras import require_extra
from .options import Invite


def metrics(
    port: Annotated[int, Option(metavar="N", ge=0, le=65535, help="Default: 9464. 0 takes a free one.")] = 9464,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Default: 127.0.0.1. Whoever reaches it can read the metrics.")
    ] = "127.0.0.1",
    invite: Invite = None,
) -> None:
    """Serve Prometheus metrics of turns, queues, verdicts, spend and nodes.

    Once it answers, it prints its address.
    """
    require_extra("metrics", "prometheus_client")
    with until_signalled(), connect(invite) as client:
        from ..observers.prometheus import export

        export(client, host, port, tell)


def traces(
    endpoint: Annotated[str, Option(metavar="URL", help="An OTLP/HTTP receiver, such as http://localhost:4318.")],
    after: Annotated[
        int | None,
        Option(metavar="SEQ", ge=0, help="Send the spans that end past this event; 0 is all. Default: from now on."),
    ] = None,
    once: Annotated[bool, Option("--once", help="Send what is stored, all of it unless --after, and exit.")] = False,
    invite: Invite = None,
) -> None:
    """Send each run as an OpenTelemetry trace of tasks, turns and gates."""
    require_extra("traces", "opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http")
    url = _traces_url(endpoint)
    with until_signalled(), connect(invite) as client:
        from ..observers.otlp import Tracer

        tracer = Tracer(client, url, (after or 0) if once else after, note)
        try:
            tell(f"Sending the spans that end past event {tracer.sent}.")
            tracer.export(follow=not once)
        finally:
            note(f"To go on from here, give --after {tracer.sent}.")


def _traces_url(endpoint: str) -> str:
    from pydantic import HttpUrl, ValidationError

    try:
        url = HttpUrl(endpoint.strip())
    except ValidationError:
        raise BadInput(f'--endpoint "{endpoint}" is no HTTP address. Give one such as http://localhost:4318.') from None
    if url.username or url.password:
        raise BadInput("--endpoint holds a login, which `ps` would show. Put it in OTEL_EXPORTER_OTLP_HEADERS.")
    return f"{url}v1/traces" if url.path == "/" and not url.query else str(url)


@contextlib.contextmanager
def until_signalled() -> Generator[None]:
    """Ctrl-C and SIGTERM are how a service is meant to end, so they are no failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        yield
