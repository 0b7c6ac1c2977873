"""The other end of each exporter: a scraper, and an OTLP/HTTP receiver that decodes the protocol's own messages."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from .project import until
from .servers import fetch


def total(text, name, **labels):
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    found = [
        each.value for each in samples if each.name == f"callboard_{name}" and labels.items() <= each.labels.items()
    ]
    assert found, f"no series {name} {labels}"
    return sum(found)


class Exporter:
    def __init__(self, project, *flags):
        self.command = project.start("metrics", "--port", 0, *flags)
        until(lambda: self.command.out or self.command.process.poll() is not None)
        assert self.command.out, self.command.wait().err
        self.url = self.command.out.strip()

    def __call__(self, name, **labels):
        return total(fetch(self.url), name, **labels)


def attributes(owner):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in owner.attributes}


class Receiver(HTTPServer):
    """It answers with `status`, and keeps the spans only when that is 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status = f"http://127.0.0.1:{self.server_port}", 200
        self.spans, self.services, self.bodies, self.refusals = [], set(), b"", 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def named(self, name):
        return sorted((span for span in self.spans if span.name == name), key=lambda span: span.start_time_unix_nano)

    def path(self, span):
        parent = next((each for each in self.spans if each.span_id == span.parent_span_id), None)
        assert parent or not span.parent_span_id, f"the parent of {span.name} never came"
        return f"{self.path(parent)} > {span.name}" if parent else span.name


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        proper = (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        status = self.server.status if proper else 404
        if status == 200:
            self.server.bodies += body
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.server.services.add(attributes(resource.resource)["service.name"])
                self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        else:
            self.server.refusals += 1
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
