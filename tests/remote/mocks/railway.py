"""Railway's GraphQL API on its Hobby plan, and its WebSocket for files, on one port."""

import json
import re
import secrets
import struct
import threading
import time

from machine import Failed
from mock_service import MockService, Refuse, Reply, iso_time, page_of
from websockets.connection import OPEN
from websockets.frames import Frame, Opcode
from websockets.server import ServerConnection

ENVIRONMENT = "0b9c2a52-7d0e-4f4b-9a55-6f1f6f0c1e11"
# Somebody else's sandbox in the same environment, which is always the newest.
STRANGER = "stranger"
LONGEST_OUTPUT = 16_000
CREATE_INPUT = {
    "environmentId",
    "idleTimeoutMinutes",
    "networkIsolation",
    "resources",
    "template",
    "variables",
}

# Before each piece of a file: the request, the kind, a sequence number and the length.
HEAD = struct.Struct(">HHII")
READ, LAST_READ, WRITTEN, LAST_WRITTEN = 1, 2, 3, 4
LONGEST_PIECE = 65536


def field(name, kind="other", /, **types):
    """Marks what resolves a field of the schema, and gives the types of its arguments."""
    if "input" not in types:
        types["environmentId"] = "String!"

    def mark(resolver):
        resolver.field = name, kind, types
        return resolver

    return mark


def arguments_in(query, listed, variables, types):
    declared = dict(re.findall(r"\$(\w+):\s*(\w+!?)", query))
    arguments = {}
    for name, value in re.findall(r"(\w+):\s*(\$?\w+)", listed):
        is_variable = value.startswith("$")
        if name not in types or (is_variable and declared.get(value[1:]) != types[name]):
            raise Refuse(400, f"The argument {name} is unknown, or of another type")
        arguments[name] = variables.get(value[1:]) if is_variable else json.loads(value)
    for name, kind in types.items():
        if kind.endswith("!") and arguments.get(name) is None:
            raise Refuse(400, f"The argument {name} is required")
    return arguments


def selected(value, words):
    if isinstance(value, list):
        return [selected(each, words) for each in value]
    if isinstance(value, dict):
        return {name: selected(each, words) for name, each in value.items() if name in words}
    return value


class FileSession:
    """A fault strikes at the last message of a transfer."""

    def __init__(self, request, machine, scope, fault):
        self.request, self.machine, self.scope, self.fault = request, machine, scope, fault
        self.socket = ServerConnection(subprotocols=["railway-shell"])
        self.upload = None

    def run(self):
        self.request.close_connection = True
        head = "".join(f"{name}: {value}\r\n" for name, value in self.request.headers.items())
        self.socket.receive_data(f"{self.request.requestline}\r\n{head}\r\n".encode())
        self.socket.send_response(self.socket.accept(self.socket.events_received()[0]))
        self.socket.send_ping(b"")
        self.flush()
        while self.socket.state is OPEN and (received := self.request.rfile.read1(1 << 20)):
            self.socket.receive_data(received)
            for frame in self.socket.events_received():
                if frame.opcode is Opcode.TEXT:
                    self.answer(**json.loads(frame.data))
                elif frame.opcode is Opcode.BINARY:
                    self.take_piece(frame.data)
            self.flush()

    def flush(self):
        self.request.wfile.write(b"".join(self.socket.data_to_send()))

    def reply(self, request_id, kind, data=None):
        self.socket.send_text(json.dumps({"type": kind, "id": request_id, "data": data}).encode())

    def is_struck(self, request_id):
        if self.fault == "cut":
            self.flush()
            self.request.wfile.write(Frame(Opcode.BINARY, bytes(64)).serialize(mask=False)[:32])
            raise ConnectionError
        if self.fault == "malformed":
            self.socket.send_text(b'{"id": <html>')
        elif self.fault == "late-500":
            self.reply(request_id, "error", {"message": "connection lost"})
        return self.fault in ("malformed", "late-500")

    def answer(self, type, id, data):
        if type == "write_start" and "files:write" in self.scope:
            self.upload = {**data, "id": id, "pieces": []}
            self.reply(id, "write_ready")
        elif type != "read":
            self.reply(id, "error", {"message": f"{type} is not permitted"})
        elif (content := self.machine.read(data["path"])) is None:
            self.reply(id, "error", {"message": "file does not exist"})
        else:
            self.send_content(id, content[data["offset"] :][: data["length"]])

    def send_content(self, request_id, content):
        starts = range(0, len(content) or 1, LONGEST_PIECE)
        for sequence, start in enumerate(starts):
            kind = LAST_READ if start == starts[-1] else READ
            if kind == LAST_READ and self.is_struck(request_id):
                return
            piece = content[start : start + LONGEST_PIECE]
            self.socket.send_binary(HEAD.pack(int(request_id), kind, sequence, len(piece)) + piece)

    def take_piece(self, frame):
        request_id, kind, sequence, length = HEAD.unpack_from(frame)
        upload, piece = self.upload, frame[HEAD.size :]
        expected = int(upload["id"]), len(upload["pieces"]), min(len(piece), LONGEST_PIECE)
        if (request_id, sequence, length) != expected or kind not in (WRITTEN, LAST_WRITTEN):
            raise ConnectionError
        upload["pieces"].append(piece)
        if kind == WRITTEN:
            return
        try:
            self.machine.write(upload["path"], b"".join(upload["pieces"]))
        except Failed:
            self.reply(upload["id"], "error", {"message": "connection lost"})
            return
        if not self.is_struck(upload["id"]):
            self.reply(upload["id"], "ok")


class Service(MockService):
    def __init__(self):
        super().__init__()
        members = [getattr(self, name) for name in dir(self)]
        self.fields = {it.field[0]: (*it.field[1:], it) for it in members if hasattr(it, "field")}
        self.tokens, self.destroyed = {}, {}
        self.thread = threading.local()

    def variables(self):
        return {
            "RAILWAY_TOKEN": self.key,
            "RAILWAY_ENVIRONMENT_ID": ENVIRONMENT,
            "RAILWAY_GRAPHQL_ENDPOINT": self.url + "/graphql/v2",
            "RAILWAY_TCP_PROXY_WS_ENDPOINT": self.url.replace("http", "ws") + "/ws/exec",
        }

    def refusal(self, status, message):
        return Reply(status, {"errors": [{"message": message}], "data": None})

    def authorize(self, request):
        headers = request.headers
        if request.route == "/ws/files":
            if headers["Authorization"] or headers["Project-Access-Token"]:
                raise Refuse(400, "the proxy must not see the account's token")
        elif (
            headers["Project-Access-Token"] != self.key
            and headers["Authorization"] != f"Bearer {self.key}"
        ):
            raise Refuse(200, "Not Authorized")

    def take_fault(self, kind):
        self.thread.fault = super().take_fault(kind)
        return self.thread.fault

    def find_handler(self, request):
        if (request.command, request.route) == ("GET", "/ws/files"):
            return self.find_file_session(request)
        if (request.command, request.route) != ("POST", "/graphql/v2"):
            return super().find_handler(request)
        query, variables = request.json()["query"], request.json().get("variables") or {}
        name, listed = re.search(r"\{\s*(\w+)\s*\(([^)]*)\)", query).groups()
        if name not in self.fields or query.startswith("query") != (
            name in ("sandbox", "sandboxes")
        ):
            raise Refuse(400, f"Cannot query field {name}")
        kind, types, resolver = self.fields[name]
        arguments = arguments_in(query, listed, variables, types)

        def resolve():
            given = arguments.get("input", arguments)
            if given.get("environmentId") != ENVIRONMENT:
                raise Refuse(200, "Not Authorized")
            try:
                value = resolver(given)
            except Refuse as refuse:
                raise Refuse(200, refuse.message) from None
            except Failed:
                raise Refuse(200, "Problem processing request") from None
            return {"data": {name: selected(value, set(re.findall(r"\w+", query)))}}

        return kind, resolve

    def find_file_session(self, request):
        offered = re.split(r",\s*", request.headers["Sec-WebSocket-Protocol"] or "")
        grant = self.tokens.get(offered[-1])
        if offered[0] != "railway-shell" or grant is None or time.time() > grant["expires"]:
            raise Refuse(401, "invalid token")
        name, scope = grant["instanceId"], grant["scope"].split()
        kind = "put" if "files:write" in scope else "get"
        return kind, lambda: FileSession(
            request, self.running(name), scope, self.thread.fault
        ).run()

    def running(self, name):
        machine = self.machines.get(name)
        if machine is None and name not in self.destroyed:
            raise Refuse(404, "Sandbox not found")
        if machine is None or machine.facts["status"] != "RUNNING":
            raise Refuse(409, "Sandbox is not running")
        return machine

    def describe(self, name):
        if name in self.destroyed:
            return self.destroyed[name]
        machine = self.machines.get(name)
        if machine is None and name != STRANGER:
            return None
        return {
            "id": name,
            "status": machine.facts["status"] if machine else "RUNNING",
            "environmentId": ENVIRONMENT,
            "networkIsolation": "ISOLATED",
            "domains": [],
            "region": "us-west2",
            "idleTimeoutMinutes": machine.facts["idle"] if machine else 30,
            "createdAt": iso_time(machine.created if machine else time.time()),
        }

    @field("sandboxCreate", "create", input="SandboxCreateInput!")
    def create(self, given):
        idle, resources = given.get("idleTimeoutMinutes", 30), given.get("resources") or {}
        if unknown := (set(given) - CREATE_INPUT) | (set(resources) - {"cpu", "memoryGB"}):
            raise Refuse(400, f"Invalid input: {unknown}")
        if not 1 <= idle <= 120:
            raise Refuse(400, "idleTimeoutMinutes must be between 1 and 120")
        if not all(0 < amount <= 8 for amount in resources.values()):
            raise Refuse(400, "resources must be positive, and within the maximum")
        checkpoint = (given.get("template") or {}).get("name")
        if checkpoint is not None and checkpoint not in self.snapshots:
            raise Refuse(404, f"Checkpoint {checkpoint} not found")
        facts = {"status": "CREATING", "idle": idle, "variables": given.get("variables")}
        return self.describe(self.create_machine(facts, snapshot=checkpoint).id)

    @field("sandbox", "state", id="String!")
    def get(self, given):
        """A new sandbox is running from the second time that it is asked about."""
        description = self.describe(given["id"])
        if machine := self.machines.get(given["id"]):
            machine.facts["status"] = "RUNNING"
        return description

    @field("sandboxes", "list", active="Boolean", first="Int", after="String")
    def list(self, given):
        names = [STRANGER, *reversed([*self.machines])]
        names += [] if given.get("active") else [*self.destroyed]
        page, cursor = page_of(names, given.get("after"))
        return {
            "edges": [{"node": node} for node in map(self.describe, page) if node],
            "pageInfo": {"hasNextPage": cursor is not None, "endCursor": cursor or "last"},
        }

    @field("sandboxDestroy", "destroy", id="String!")
    def destroy(self, given):
        name = given["id"]
        if name == STRANGER:
            raise Refuse(403, "Not Authorized")
        if name in self.machines:
            self.destroyed[name] = {**(self.describe(name) or {}), "status": "DESTROYED"}
            self.destroy_machine(name)
        return self.describe(name)

    @field("sandboxExec", "execute", id="String!", command="String!", timeoutSec="Int")
    def execute(self, given):
        if (given.get("timeoutSec") or 120) > 600:
            raise Refuse(400, "timeoutSec must be at most 600")
        status, out, err = 1, b"", b""
        if given["id"] != STRANGER:
            machine = self.running(given["id"])
            result = machine.run(["bash", "-c", given["command"]], env=machine.facts["variables"])
            status, out, err = result.returncode, result.stdout, result.stderr
        return {
            "exitCode": status,
            "stdout": out[:LONGEST_OUTPUT].decode(errors="replace"),
            "stderr": err[:LONGEST_OUTPUT].decode(errors="replace"),
            "truncated": max(len(out), len(err)) > LONGEST_OUTPUT,
            "timedOut": False,
        }

    @field("sandboxCheckpointCreate", "snapshot", sandboxId="String!", name="String!")
    def create_checkpoint(self, given):
        name = self.take_snapshot(self.running(given["sandboxId"]), given["name"])
        return {"id": name, "key": name}

    @field("sandboxCheckpointDelete", id="ID!")
    def delete_checkpoint(self, given):
        if given["id"] not in self.snapshots:
            raise Refuse(404, "Checkpoint not found")
        self.delete_snapshot(given["id"])
        return True

    @field("generateShellToken", input="ShellTokenInput!")
    def make_token(self, given):
        if given.get("kind") != "sandbox":
            raise Refuse(404, "Deployment instance not found")
        self.running(given["instanceId"])
        token = ".".join(secrets.token_urlsafe(24) for _ in range(3))
        self.tokens[token] = {**given, "expires": time.time() + 300}
        return token
