"""The OpenTelemetry exporter: a subscriber that sends spans over OTLP/HTTP, and waits rather than drop one."""

import logging
import queue
import threading
import time
from collections.abc import Callable

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from ..client import Client
from ..errors import CallboardError
from . import TYPES
from .spans import Span, Spans

MOST_EVENTS_AT_ONCE = 256
RETRY_SECONDS = 2
SCOPE = InstrumentationScope("callboard")


class Tracer:
    """The SDK's own batching drops spans when its queue is full or the receiver is away, so it is not used."""

    def __init__(self, client: Client, endpoint: str, after: int | None, warn: Callable[[str], None]) -> None:
        self.sent = client.team().seq if after is None else after
        """Each span that ends at this event or before it has been accepted, or was not asked for."""
        self._client = client
        self._endpoint = endpoint
        self._warn = warn
        self._exporter = OTLPSpanExporter(endpoint)
        self._resource = Resource.create({"service.name": "callboard"}).merge(OTELResourceDetector().detect())
        self._ended: queue.Queue[tuple[int, list[Span]] | CallboardError | None] = queue.Queue(MOST_EVENTS_AT_ONCE)

    def export(self, follow: bool) -> None:
        """Without `follow` it ends with the stored events, and a receiver that refuses is an error."""
        logging.getLogger("opentelemetry").setLevel(logging.ERROR)
        threading.Thread(target=self._read, args=(self.sent, follow), name="spans", daemon=True).start()
        while True:
            items = [self._ended.get()]
            items += [self._ended.get() for _ in range(self._ended.qsize())]
            if batch := [item for item in items if isinstance(item, tuple)]:
                self._send([self._readable(span) for _, spans in batch for span in spans], follow)
                self.sent = batch[-1][0]
            if isinstance(items[-1], CallboardError):
                raise items[-1]
            if items[-1] is None:
                return

    def _read(self, after: int, follow: bool) -> None:
        """From the first event, since a span that ends past `after` may have begun at any time."""
        spans = Spans()
        last = CallboardError("The exporter failed on an event. Please report the error above.")
        try:
            for event in self._client.subscribe(types=TYPES, after=0, wait=follow):
                if (ended := spans.read(event)) and event.seq > after:
                    self._ended.put((event.seq, ended))
            last = None
        except CallboardError as error:
            last = error
        finally:
            self._ended.put(last)

    def _send(self, spans: list[ReadableSpan], patient: bool) -> None:
        while self._exporter.export(spans) is not SpanExportResult.SUCCESS:
            problem = f"{self._endpoint} did not accept the spans."
            if not patient:
                raise CallboardError(f"{problem} Check that an OTLP/HTTP receiver listens there.")
            self._warn(f"{problem} They are kept, and sent again.")
            time.sleep(RETRY_SECONDS)

    def _readable(self, span: Span) -> ReadableSpan:
        def context(id: int) -> SpanContext:
            return SpanContext(span.trace, id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

        return ReadableSpan(
            name=span.name,
            context=context(span.id),
            parent=None if span.parent is None else context(span.parent),
            resource=self._resource,
            attributes=span.attributes,
            events=[Event(name, attributes, _nanoseconds(at)) for name, at, attributes in span.notes],
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=_nanoseconds(span.start),
            end_time=_nanoseconds(span.end),
            instrumentation_scope=SCOPE,
        )


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)
