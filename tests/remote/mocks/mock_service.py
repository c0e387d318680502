"""What the mocks of hosted services share: HTTP, their sandboxes, and faults on demand."""

import contextlib
import email.parser
import json
import re
import secrets
import select
import socket
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from machine import Failed, Machine, attempt, policy_flags, sandfork

# The page size is small, so that every client has to turn pages.
PAGE = 2


@dataclass
class Reply:
    """A handler returns a `Reply`, or else a value to be sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


class Refuse(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def route(method, pattern, kind="other"):
    """`{}` in the pattern is a part of the path, and an argument of the handler.

    Faults are aimed at a kind: create, state, list, destroy, execute, put, get or snapshot.
    """

    def mark(handler):
        expression = re.compile(re.escape(pattern).replace(r"\{\}", "([^/]+)"))
        handler.routes = [*getattr(handler, "routes", []), (method, expression, kind)]
        return handler

    return mark


def iso_time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def page_of(items, cursor):
    """Returns the page, and the next cursor or None."""
    start = int(cursor or 0)
    return items[start : start + PAGE], str(start + PAGE) if start + PAGE < len(items) else None


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def setup(self):
        super().setup()
        self.server.service.connections += 1

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def serve(self):
        url = urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.body = self.read_body()
        self.server.service.serve(self)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            length = int(self.headers["Content-Length"] or 0)
            if len(body := self.rfile.read(length)) < length:
                raise ConnectionError
            return body
        pieces = []
        while size := int(self.rfile.readline() or b"0", 16):
            pieces.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(pieces)

    def json(self):
        return json.loads(self.body or "{}")

    def form(self):
        """The parts of a multipart body, as (name, file name, bytes)."""
        boundary = b"\r\n--" + self.headers.get_boundary().encode()
        for part in (b"\r\n" + self.body).split(boundary)[1:-1]:
            head, content = part[2:].split(b"\r\n\r\n", 1)
            fields = email.parser.BytesParser().parsebytes(head)
            name = fields.get_param("name", header="Content-Disposition")
            yield name, fields.get_filename(), content

    def send(self, reply, is_cut=False):
        body, headers = reply.body, dict(reply.headers)
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        self.send_response(reply.status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        if is_cut:
            self.close_connection = True
        if body or not is_cut:
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def tunnel(self, machine, port):
        """Passes this request, and the rest of its connection, to a port of the sandbox."""
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", machine.host_port(port))) as inner:
            head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
            inner.sendall(f"{self.requestline}\r\n{head}\r\n".encode() + self.body)
            while True:
                source = select.select([inner, self.connection], [], [])[0][0]
                if not (piece := source.recv(65536)):
                    return
                (inner if source is self.connection else self.connection).sendall(piece)


class MockService:
    """A subclass has `variables`, `authorize`, `refusal`, and handlers that are marked by `route`.

    A handler that has used the connection itself returns None.
    """

    def __init__(self):
        self.key = secrets.token_hex(20)
        self.machines, self.snapshots = {}, {}
        self.faults, self.log = [], []
        self.connections, self.busy_seconds = 0, 0.0
        self.lock = threading.Lock()
        members = [getattr(self, name) for name in dir(self)]
        self.routes = [(*each, it) for it in members for each in getattr(it, "routes", [])]
        ThreadingHTTPServer.request_queue_size = 128
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Request)
        self.server.service = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def variables(self):
        """Returns the variables that point a client here, and at no address of the vendor."""
        raise NotImplementedError

    def authorize(self, request):
        """Raises `Refuse` unless the request has the credentials that it needs."""
        raise NotImplementedError

    def refusal(self, status, message):
        """Returns an error in the form that the real service uses."""
        return Reply(status, {"message": message})

    def find_handler(self, request):
        """Returns the kind of the request, and what answers it."""
        for method, expression, kind, handler in self.routes:
            if method == request.command and (match := expression.fullmatch(request.route)):
                parts = [unquote(part) for part in match.groups()]
                return kind, lambda handler=handler, parts=parts: handler(request, *parts)
        raise Refuse(404, f"no route {request.command} {request.route}")

    def create_machine(self, facts, *, snapshot=None, is_open=True, allow=(), deny=()):
        """The backing sandbox is never open to more than was asked, so tests can see the policy."""
        if snapshot is not None and snapshot not in self.snapshots:
            raise Refuse(404, f"no snapshot {snapshot}")
        origin = ["--from", self.snapshots[snapshot]] if snapshot else []
        flags = ["--ttl=1h", *origin, *policy_flags(is_open, allow, deny)]
        machine = Machine(sandfork("create", *flags).decode().strip(), facts)
        self.machines[machine.id] = machine
        return machine

    def machine(self, name):
        if (machine := self.machines.get(name)) is None:
            raise Refuse(404, f"sandbox {name} was not found")
        return machine

    def destroy_machine(self, name):
        sandfork("rm", self.machine(name).local)
        self.machines.pop(name, None)

    def take_snapshot(self, machine, name=None):
        name = name or "s" + secrets.token_hex(8)
        self.snapshots[name] = sandfork("snapshot", "create", machine.local).decode().strip()
        return name

    def delete_snapshot(self, name):
        if (local := self.snapshots.pop(name, None)) is None:
            raise Refuse(404, f"no snapshot {name}")
        sandfork("snapshot", "rm", local)

    def close(self):
        for machine in list(self.machines.values()):
            attempt("rm", machine.local)
        for local in list(self.snapshots.values()):
            attempt("snapshot", "rm", local)

    def take_fault(self, kind):
        with self.lock:
            self.log.append({"kind": kind, "time": time.time()})
            for fault in self.faults:
                if fault["kind"] == kind and fault["count"] > 0:
                    fault["count"] -= 1
                    return fault["fault"]
        return None

    def serve(self, request):
        if request.route == "/_control":
            return request.send(Reply(200, self.control(request.json())))
        started, fault = time.perf_counter(), None
        try:
            kind, handler = self.find_handler(request)
            fault = self.take_fault(kind)
            self.authorize(request)
            if fault and fault.isdigit():
                raise Refuse(int(fault), f"refused on purpose; the key was {self.key}")
            reply = handler()
        except Refuse as refuse:
            reply = self.refusal(refuse.status, refuse.message)
        except Failed as failure:
            reply = self.refusal(502, str(failure))
        if reply is None:
            return None
        reply = reply if isinstance(reply, Reply) else Reply(200, reply)
        # These faults strike after the request has had its effect.
        if fault == "429":
            reply.headers["Retry-After"] = "1"
        elif fault == "slow":
            time.sleep(1)
        elif fault == "malformed":
            reply = Reply(200, b'{"id": <html>', {"Content-Type": "application/json"})
        elif fault == "late-500":
            reply = self.refusal(500, "failed on purpose, after the fact")
        self.busy_seconds += time.perf_counter() - started
        return request.send(reply, is_cut=fault == "cut")

    def control(self, order):
        """Sets the faults, or loses a sandbox, and tells what there is."""
        with self.lock:
            if "faults" in order:
                self.faults, self.log = order["faults"], []
        if "lose" in order:
            for name in list(self.machines):
                self.destroy_machine(name)
        return {
            "machines": [each.local for each in list(self.machines.values())],
            "snapshots": len(self.snapshots),
            "unused_faults": sum(fault["count"] for fault in self.faults),
            "log": self.log[-1000:],
            "connections": self.connections,
            "busy_seconds": self.busy_seconds,
        }
