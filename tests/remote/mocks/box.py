"""Boat's API, and on the same port its gateway to the ports of sandboxes.

A sandbox here passes through a state with each look at it, and has no deadline.
"""

import base64
import posixpath
import re
import secrets
from http.cookies import SimpleCookie

from mock_service import MockService, Refuse, Reply, iso_time, page_of, route

API = "/api/v1"
SANDBOX = API + "/sandboxes/{}"
LARGEST_FILE = 5 << 20
LONGEST_OUTPUT = 8 << 20
LONGEST_TTL = 30 * 24 * 3600
# Ready, with files that are still being restored.
HYDRATING = "hydrating"


def error(status, code, message, **more):
    inner = {"code": code, "message": message, "status": status}
    outer = {"ok": False, "type": "sandbox.error", "requestId": secrets.token_hex(8)}
    return Reply(status, {**outer, **inner, "error": inner, **more})


def success(kind, http_status=200, **fields):
    return Reply(http_status, {"ok": True, "type": kind, **fields})


def in_range(fields, name, default, most):
    value = fields.get(name, default)
    if not isinstance(value, int) or not 1 <= value <= most:
        raise Refuse(400, f"{name} must be a whole number from 1 to {most}")
    return value


def reachable_path(path):
    path = posixpath.normpath(posixpath.join("/home/user", path))
    if not path.startswith(("/home/user/", "/tmp/")):
        raise Refuse(400, "the path is in neither /home/user nor /tmp")
    return path


def drop_unsaved_files(machine):
    machine.run(["sh", "-c", "find /tmp -mindepth 1 -delete; rm -rf .cache"], user="root")


def needs_ready(handler):
    """Marks a handler that gets the sandbox in place of its id."""

    def checked(self, request, name):
        machine = self.machine(name)
        state = machine.facts["states"][0]
        if state in ("archiving", "archived"):
            return error(409, "sandbox_not_ready", "it is stopped", retryable=False, state=state)
        if state not in (HYDRATING, "idle"):
            self.advance(machine)
            return error(409, "boat_starting", "it is still starting", retryable=True)
        return handler(self, request, machine)

    return checked


class Service(MockService):
    def __init__(self):
        super().__init__()
        self.creations, self.saves, self.ports = {}, {}, {}

    def variables(self):
        return {"BOAT_API_KEY": "boat_" + self.key, "BOAT_BASE_URL": self.url + API}

    def refusal(self, status, message):
        code = {401: "unauthorized", 404: "not_found"}.get(status, "refused")
        return error(status, code, message.replace(self.key, "boat_" + self.key))

    def authorize(self, request):
        given = request.headers["Authorization"]
        if request.route.startswith(API) and given != "Bearer boat_" + self.key:
            raise Refuse(401, f"invalid credentials: {given}")

    def find_handler(self, request):
        if request.route.startswith(API):
            return super().find_handler(request)
        return "other", lambda: self.gateway(request)

    def gateway(self, request):
        """The real gateway tells ports apart by host name, and this mock by token."""
        cookie = SimpleCookie(request.headers["Cookie"] or "").get("_port_auth")
        if cookie is None or cookie.value not in self.ports:
            raise Refuse(403, "the port is private")
        machine, port, reaches_localhost = self.ports[cookie.value]
        if not reaches_localhost and f"00000000:{port:04X} " not in str(
            machine.run(["cat", "/proc/net/tcp", "/proc/net/tcp6"]).stdout
        ):
            raise Refuse(502, "nothing listens on the machine's address")
        return request.tunnel(machine, port)

    def advance(self, machine):
        with self.lock:
            states = machine.facts["states"]
            machine.facts["states"] = states[1:] or states

    def describe(self, machine):
        facts = machine.facts
        state = facts["states"][0]
        stop = {"archiving": "pending", "archived": "completed"}.get(state)
        facts["has_stopped"] |= stop is not None
        return {
            **facts["shown"],
            "id": machine.id,
            "state": "ready" if state == HYDRATING else state,
            "hydrated": HYDRATING not in facts["states"],
            "stop": {"id": "stop", "status": stop or "completed"} if facts["has_stopped"] else None,
            "createdAt": iso_time(machine.created),
            "desktopAvailable": False,
            "snapshotAvailable": facts["has_stopped"],
        }

    def make(self, body):
        shown = {
            "name": body.get("name", "sandbox"),
            "labels": body.get("labels", {}),
            "type": body.get("type", "default"),
            "ttlSeconds": in_range(body, "ttlSeconds", 3600, LONGEST_TTL),
        }
        if shown["type"] not in ("small", "default", "large", "xlarge"):
            raise Refuse(400, "no such type")
        origin = body.get("from")
        if origin is not None and self.saves.get(origin, {}).get("status") != "ready":
            raise Refuse(404, "no such snapshot")
        states = ["provisioning", *(["cloning", HYDRATING] if origin else ["provisioned"]), "idle"]
        facts = {"shown": shown, "states": states, "has_stopped": False}
        machine = self.create_machine(facts, snapshot=origin)
        if origin:
            drop_unsaved_files(machine)
        made_as = machine.id
        letters = "23456789abcdefghjkmnpqrstuvwxyz"
        machine.id = "bx_" + "".join(secrets.choice(letters) for _ in range(8))
        self.machines[machine.id] = self.machines.pop(made_as)
        return machine

    @route("POST", API + "/sandboxes", "create")
    def create(self, request):
        body, key = request.json(), request.headers["Idempotency-Key"] or secrets.token_hex(8)
        if (known := self.creations.get(key)) is None:
            known = self.creations[key] = {"body": body, "machine": self.make(body), "is_new": True}
        elif known["body"] != body:
            return error(409, "idempotency_key_reused", "the key came with another body")
        elif known.pop("is_new", False):
            return error(409, "idempotency_in_progress", "it is still being made")
        sandbox = self.describe(known["machine"])
        ttl = sandbox["ttlSeconds"]
        return success(
            "sandbox.created", 202, status="provisioning", ttlSeconds=ttl, sandbox=sandbox
        )

    @route("GET", API + "/sandboxes", "list")
    def list(self, request):
        limit = in_range({"limit": int(request.query.get("limit", 50))}, "limit", None, 200)
        page, cursor = page_of(list(self.machines.values()), request.query.get("cursor"))
        return success(
            "sandbox.list",
            sandboxes=[self.describe(each) for each in page],
            pageInfo={"nextCursor": cursor, "hasMore": cursor is not None, "limit": limit},
        )

    @route("GET", SANDBOX, "state")
    def get(self, _, name):
        machine = self.machine(name)
        self.advance(machine)
        return success("sandbox.info", sandbox=self.describe(machine))

    @route("PATCH", SANDBOX)
    def update(self, request, name):
        self.set_ttl(machine := self.machine(name), request)
        return success("sandbox.info", sandbox=self.describe(machine))

    def set_ttl(self, machine, request):
        shown = machine.facts["shown"]
        shown["ttlSeconds"] = in_range(
            request.json(), "ttlSeconds", shown["ttlSeconds"], LONGEST_TTL
        )

    @route("DELETE", SANDBOX, "destroy")
    def delete(self, request, name):
        machine = self.machine(name)
        if request.headers["X-Ascii-Confirm-Delete"] != name:
            raise Refuse(409, "the deletion is not confirmed")
        self.destroy_machine(name)
        operation = {
            "id": "bdop_" + secrets.token_hex(16),
            "kind": "sandbox",
            "targetId": name,
            "reason": "explicit",
            "status": "pending",
            "attemptCount": 0,
            "requestedAt": iso_time(machine.created),
            "completedAt": None,
        }
        return success("sandbox.deleting", 202, operation=operation)

    @route("POST", SANDBOX + "/stop")
    def stop(self, _, name):
        machine = self.machine(name)
        if machine.facts["states"] == ["archived"]:
            raise Refuse(400, "it is stopped")
        if machine.is_running:
            machine.facts["states"] = ["archiving"]
            machine.stop()
            machine.facts["states"] = ["archiving", "archiving", "archived"]
        return success("sandbox.stopping", 202, id=name, status="archiving")

    @route("POST", SANDBOX + "/resume")
    def resume(self, request, name):
        machine = self.machine(name)
        if machine.is_running:
            raise Refuse(409, "it is not stopped")
        self.set_ttl(machine, request)
        machine.start()
        drop_unsaved_files(machine)
        machine.facts["states"] = ["provisioning", "cloning", HYDRATING, "idle"]
        return success("sandbox.resuming", 202, id=name, status="provisioning")

    @route("POST", API + "/saved-snapshots", "snapshot")
    def save(self, request):
        body = request.json()
        machine, name = self.machine(body["sandboxId"]), body["name"]
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", name):
            raise Refuse(400, "the name is not allowed")
        if name in self.saves:
            raise Refuse(409, "replacing a snapshot is left out here")
        self.take_snapshot(machine, name)
        self.saves[name] = {
            "name": name,
            "status": "saving",
            "sourceSandboxId": machine.id,
            "createdAt": iso_time(machine.created),
        }
        return success("snapshot.saved.saving", 202, status="saving", snapshot=self.saves[name])

    @route("GET", API + "/saved-snapshots/{}")
    def get_saved(self, _, name):
        if (saved := self.saves.get(name)) is None:
            raise Refuse(404, "no such snapshot")
        self.saves[name] = {**saved, "status": "ready"}
        return success("snapshot.saved.info", snapshot=saved)

    @route("DELETE", API + "/saved-snapshots/{}")
    def delete_saved(self, _, name):
        if self.saves.get(name, {}).get("status") == "saving":
            raise Refuse(409, "it is being saved")
        self.delete_snapshot(name)
        del self.saves[name]
        return success("snapshot.saved.deleted", name=name, status="deleted")

    @route("POST", SANDBOX + "/host")
    @needs_ready
    def host(self, request, machine):
        body = request.json()
        port = in_range(body, "port", None, 65535)
        if body.get("public"):
            raise Refuse(400, "public ports are left out here")
        token = machine.facts.setdefault(f"token of {port}", secrets.token_hex(16))
        self.ports[token] = machine, port, body.get("localhost", False)
        url = f"{self.url}/?_token={token}"
        return success("port.hosted", port=port, url=url, access="private", isProtected=True)

    @route("POST", SANDBOX + "/commands", "execute")
    @needs_ready
    def command(self, request, machine):
        body = request.json()
        in_range(body, "timeoutSeconds", 30, 600)
        result = machine.run(["bash", "-c", body["command"]])
        return success(
            "command.finished",
            success=result.returncode == 0,
            exitCode=result.returncode,
            stdout=result.stdout[:LONGEST_OUTPUT].decode(errors="replace"),
            stderr=result.stderr[:LONGEST_OUTPUT].decode(errors="replace"),
            timedOut=False,
        )

    @route("PUT", SANDBOX + "/files", "put")
    @needs_ready
    def write(self, request, machine):
        body = request.json()
        path, encoding = reachable_path(body["path"]), body.get("encoding", "utf8")
        content = body["content"].encode()
        content = base64.b64decode(content, validate=True) if encoding == "base64" else content
        if len(content) > LARGEST_FILE:
            raise Refuse(400, "the file is too large")
        machine.write(path, content)
        return success(
            "file.written", success=True, path=path, encoding=encoding, size=len(content)
        )

    @route("GET", SANDBOX + "/files", "get")
    @needs_ready
    def read(self, request, machine):
        path = reachable_path(request.query["path"])
        encoding = request.query.get("encoding", "utf8")
        if (content := machine.read(path)) is None or len(content) > LARGEST_FILE:
            raise Refuse(400, "the file is missing or too large")
        text = base64.b64encode(content) if encoding == "base64" else content
        return success(
            "file.read",
            success=True,
            path=path,
            encoding=encoding,
            size=len(content),
            content=text.decode(errors="replace"),
        )
