"""Vercel's named sandboxes and their sessions, on the Hobby plan.

One machine serves all the sessions of a sandbox. It is resumed only if its current snapshot exists.
"""

import base64
import io
import json
import posixpath
import re
import secrets
import tarfile
import threading
import time

from mock_service import MockService, Refuse, Reply, page_of, route

TEAM, PROJECT = "team_mock", "prj_mock"
HOME = "/vercel"
INTERACTIVE_PORT = 26661
MINUTE, DAY = 60_000, 86_400_000
LONGEST_SESSION = 45 * MINUTE
IMAGES = re.compile(r"vercel/sandbox/(universal|node|python|ubuntu|arch)(:[\w.]+)?")
SESSION = "/v2/sandboxes/sessions/{}"
# Each of these passing states is reported once.
NEXT_STATUS = {"pending": "running", "stopping": "stopped", "snapshotting": "stopped"}
SETTINGS = ("timeout", "persistent", "snapshotExpiration", "networkPolicy", "ports", "tags")
CODES = {400: "bad_request", 403: "forbidden", 404: "not_found"}


def now():
    return int(time.time() * 1000)


def require(is_valid, message):
    if not is_valid:
        raise Refuse(400, message)


def refuse_with_code(status, code):
    raise Refuse(status, {"code": code, "message": code.replace("_", " ")})


def policy_of(firewall):
    if "mode" in firewall:
        require(firewall["mode"] in ("allow-all", "deny-all"), "invalid mode")
        return {"is_open": firewall["mode"] == "allow-all"}
    names, subnets = firewall.get("allow", []), firewall.get("subnets", {})
    allow, deny = subnets.get("allow", []), subnets.get("deny", [])
    require(all(re.fullmatch(r"[a-z0-9*.-]+", each) for each in names), "invalid domain")
    require(all(re.fullmatch(r"[\da-f.:]+/\d+", each) for each in allow + deny), "invalid CIDR")
    return {"is_open": False, "allow": [*names, *allow], "deny": deny}


def require_expiry(expiry):
    require(expiry == 0 or expiry >= DAY, "an expiration is 0, or at least a day")


def settings_in(body):
    require(None not in body.values(), "a field is null")
    require(1000 <= body.get("timeout", 1000) <= LONGEST_SESSION, "timeout is out of range")
    require(len(body.get("tags", {})) <= 5, "too many tags")
    ports = body.get("ports", [])
    require(len(set(ports)) == len(ports) <= 15, "too many ports, or one twice")
    require(all(1024 <= each != INTERACTIVE_PORT for each in ports), "a port is reserved")
    require_expiry(body.get("snapshotExpiration", 0))
    policy_of(body.get("networkPolicy", {}))
    return {name: body[name] for name in SETTINGS if name in body}


def require_project(project):
    if project != PROJECT:
        raise Refuse(404, "Project not found")


def paged(request, key, items):
    require_project(request.query.get("project"))
    require(1 <= int(request.query.get("limit", 20)) <= 50, "limit is out of range")
    page, cursor = page_of(items, request.query.get("cursor"))
    return {key: page, "pagination": {"count": len(page), "next": cursor}}


class Service(MockService):
    def __init__(self):
        super().__init__()
        # For each snapshot, even a deleted one, this holds its sandbox's name and its reply.
        self.records = {}
        claims = json.dumps({"owner_id": TEAM, "project_id": PROJECT, "sub": "???>>>"}).encode()
        self.oidc_token = f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{self.key}"

    def variables(self):
        return {
            "VERCEL_TOKEN": self.key,
            "VERCEL_TEAM_ID": TEAM,
            "VERCEL_PROJECT_ID": PROJECT,
            "VERCEL_API_URL": self.url,
        }

    def refusal(self, status, message):
        if isinstance(message, str):
            message = {"code": CODES.get(status, "error"), "message": message}
        return Reply(status, {"error": message})

    def authorize(self, request):
        accepted = (f"Bearer {self.key}", f"Bearer {self.oidc_token}")
        if request.headers["Authorization"] not in accepted or request.query.get("teamId") != TEAM:
            raise Refuse(403, "Not authorized")

    def find(self, is_it):
        for machine in list(self.machines.values()):
            if is_it(machine.facts):
                self.expire(machine)
                return machine
        raise Refuse(404, "Sandbox not found")

    def named(self, request, name):
        require_project(request.query.get("projectId"))
        return self.find(lambda facts: facts["name"] == name)

    def active(self, session):
        """Returns the machine, if this session can take a request."""
        machine = self.find(lambda facts: session in facts["sessions"])
        status = machine.facts["sessions"][session]["status"]
        if status not in ("pending", "running"):
            refuse_with_code(410 if status == "stopped" else 422, f"sandbox_{status}")
        return machine

    def expire(self, machine):
        with machine.facts["lock"]:
            session = machine.facts["session"]
            if machine.is_running and now() > session["startedAt"] + session["timeout"]:
                self.end_session(machine, "stopped")

    def begin_session(self, facts):
        session = {
            "id": "sbx_" + secrets.token_hex(12),
            "status": "pending",
            "vcpus": facts["vcpus"],
            "memory": facts["vcpus"] * 2048,
            "region": "iad1",
            "cwd": HOME,
            "timeout": facts["timeout"],
            "interactivePort": INTERACTIVE_PORT,
            **dict.fromkeys(("requestedAt", "createdAt", "startedAt", "updatedAt"), now()),
            **({"sourceSnapshotId": facts["current"]} if facts["current"] else {}),
        }
        facts["sessions"] = {**facts["sessions"], session["id"]: session}
        facts["session"] = session

    def end_session(self, machine, status, method="automatic"):
        """Returns the record of the snapshot that this takes, if any."""
        facts = machine.facts
        facts["session"]["status"] = status
        machine.stop()
        if method == "automatic" and not facts["persistent"]:
            return None
        facts["current"] = self.take_snapshot(machine, "snap_" + secrets.token_hex(12))
        record = {
            "id": facts["current"],
            "sourceSessionId": facts["session"]["id"],
            "region": "iad1",
            "status": "created",
            "sizeBytes": 1,
            "creationMethod": method,
            **dict.fromkeys(("createdAt", "updatedAt"), now()),
        }
        self.records[record["id"]] = (facts["name"], record)
        return record

    def describe(self, machine):
        facts = machine.facts
        return {
            **{name: facts[name] for name in ("name", "persistent", "timeout", "vcpus", "tags")},
            **dict.fromkeys(("createdAt", "updatedAt"), int(machine.created * 1000)),
            **({"currentSnapshotId": facts["current"]} if facts["current"] else {}),
            "currentSessionId": facts["session"]["id"],
            "status": facts["session"]["status"],
        }

    def routes_of(self, machine):
        ports = [*machine.facts["ports"], INTERACTIVE_PORT] if machine.is_running else []

        def url_of(port):
            if port == INTERACTIVE_PORT:
                return self.url + "/interactive"
            return f"http://127.0.0.1:{machine.host_port(port)}"

        return [{"port": each, "subdomain": f"sb-{each}", "url": url_of(each)} for each in ports]

    def describe_all(self, machine):
        return {
            "sandbox": self.describe(machine),
            "session": dict(machine.facts["session"]),
            "routes": self.routes_of(machine),
        }

    @route("POST", "/v3/sandboxes", "create")
    def create(self, request):
        body = request.json()
        require_project(body.get("projectId"))
        name = body.get("name", secrets.token_hex(8))
        require(re.fullmatch(r"[\w-]{1,128}", name, re.ASCII), "invalid name")
        taken = [each.facts["name"] for each in list(self.machines.values())]
        require(name not in taken, "a sandbox with this name already exists")
        vcpus = body.get("resources", {}).get("vcpus", 2)
        require(vcpus in (1, 2, 4), "vcpus must be 1, or an even number that the plan allows")
        snapshot = body.get("source", {}).get("snapshotId")
        require(not (snapshot and "image" in body), "an image cannot go with a snapshot")
        if "image" in body and not IMAGES.fullmatch(body["image"]):
            raise Refuse(404, "Image not found")
        facts = {
            "name": name,
            "vcpus": vcpus,
            "current": snapshot,
            "timeout": 5 * MINUTE,
            "persistent": True,
            "networkPolicy": {"mode": "allow-all"},
            "ports": [],
            "tags": {},
            "sessions": {},
            "lock": threading.RLock(),
            **settings_in(body),
        }
        self.begin_session(facts)
        machine = self.create_machine(facts, snapshot=snapshot, **policy_of(facts["networkPolicy"]))
        if not snapshot:
            machine.run(["install", "-d", "-o", "user", "-g", "user", HOME], user="root")
        return self.describe_all(machine)

    @route("GET", "/v2/sandboxes", "list")
    def list(self, request):
        machines = list(self.machines.values())
        return paged(request, "sandboxes", [self.describe(each) for each in machines])

    @route("GET", "/v2/sandboxes/{}", "state")
    def get(self, request, name):
        machine = self.named(request, name)
        facts = machine.facts
        with facts["lock"]:
            session = facts["session"]
            is_resumed = request.query.get("resume") == "true" and not machine.is_running
            if is_resumed:
                if facts["current"] not in self.snapshots:
                    refuse_with_code(410, "snapshot_not_found")
                session["status"] = "stopped"
                machine.start()
                machine.set_policy(**policy_of(facts["networkPolicy"]))
                self.begin_session(facts)
            reply = {**self.describe_all(machine), "resumed": is_resumed}
            session["status"] = NEXT_STATUS.get(session["status"], session["status"])
            return reply

    @route("PATCH", "/v2/sandboxes/{}")
    def update(self, request, name):
        """Only the ports change for the session that runs."""
        machine = self.named(request, name)
        with machine.facts["lock"]:
            machine.facts.update(settings_in(request.json()))
            return {"sandbox": self.describe(machine), "routes": self.routes_of(machine)}

    @route("DELETE", "/v2/sandboxes/{}", "destroy")
    def delete(self, request, name):
        machine = self.named(request, name)
        with machine.facts["lock"]:
            if machine.is_running:
                self.end_session(machine, "stopped")
            self.destroy_machine(machine.id)
        return {"sandbox": self.describe(machine)}

    @route("POST", SESSION + "/stop")
    def stop(self, _, session):
        machine = self.active(session)
        with machine.facts["lock"]:
            record = self.end_session(machine, "stopping")
            return {**self.describe_all(machine), **({"snapshot": record} if record else {})}

    @route("POST", SESSION + "/snapshot", "snapshot")
    def snapshot(self, request, session):
        machine = self.active(session)
        expiry = request.json().get("expiration", machine.facts.get("snapshotExpiration", 30 * DAY))
        require_expiry(expiry)
        with machine.facts["lock"]:
            record = self.end_session(machine, "snapshotting", "manual")
            record.update({"expiresAt": now() + expiry} if expiry else {})
            return Reply(201, {"snapshot": record, "session": dict(machine.facts["session"])})

    @route("POST", SESSION + "/extend-timeout")
    def extend_timeout(self, request, session):
        session, duration = self.active(session).facts["session"], request.json()["duration"]
        require(duration >= 1000, "duration is too short")
        if session["timeout"] + duration > LONGEST_SESSION:
            refuse_with_code(400, "sandbox_timeout_invalid")
        session["timeout"] += duration
        return {"session": session}

    @route("POST", SESSION + "/network-policy")
    def set_network_policy(self, request, session):
        machine = self.active(session)
        machine.set_policy(**policy_of(request.json()))
        return {"session": machine.facts["session"]}

    @route("POST", SESSION + "/cmd", "execute")
    def run(self, request, session):
        body = request.json()
        require(body.get("wait"), "this mock service runs only commands that are waited for")
        command = {
            "id": "cmd_" + secrets.token_hex(12),
            "name": body["command"],
            "args": body.get("args", []),
            "cwd": body.get("cwd", HOME),
            "sessionId": session,
            "startedAt": now(),
            "exitCode": None,
        }
        result = self.active(session).run(
            [command["name"], *command["args"]],
            user="root" if body.get("sudo") else None,
            env=body.get("env"),
            cwd=command["cwd"],
        )
        lines = [{"command": command}]
        for stream, output in (("stdout", result.stdout), ("stderr", result.stderr)):
            text = output.decode(errors="replace") if body.get("logs") else ""
            for at in range(0, len(text), 32768):
                lines.append({"stream": stream, "data": text[at : at + 32768]})
        lines.append({"command": {**command, "exitCode": result.returncode}})
        text = "".join(json.dumps(line) + "\n" for line in lines)
        return Reply(200, text.encode(), {"Content-Type": "application/x-ndjson"})

    @route("POST", SESSION + "/fs/write", "put")
    def write(self, request, session):
        machine = self.active(session)
        require(request.headers["Content-Type"] == "application/gzip", "not a gzipped tarball")
        with tarfile.open(fileobj=io.BytesIO(request.body), mode="r:gz") as tarball:
            for member in tarball:
                require(not member.name.startswith("/"), "a name in the tarball is absolute")
                path = posixpath.join(request.headers["x-cwd"] or HOME, member.name)
                machine.write(path, tarball.extractfile(member).read())
        return {}

    @route("POST", SESSION + "/fs/read", "get")
    def read(self, request, session):
        body = request.json()
        content = self.active(session).read(posixpath.join(body.get("cwd", HOME), body["path"]))
        if content is None:
            raise Refuse(404, "File not found")
        return Reply(200, content, {"Content-Type": "application/octet-stream"})

    def find_handler(self, request):
        # The word `snapshots` would otherwise be taken for the name of a sandbox.
        if (request.command, request.route) == ("GET", "/v2/sandboxes/snapshots"):
            return "other", lambda: self.list_snapshots(request)
        return super().find_handler(request)

    def list_snapshots(self, request):
        wanted = request.query.get("name")
        records = [each for name, each in list(self.records.values()) if wanted in (None, name)]
        return paged(request, "snapshots", records)

    @route("GET", "/v2/sandboxes/snapshots/{}")
    def get_snapshot(self, _, name):
        if name not in self.records:
            raise Refuse(404, "Snapshot not found")
        return {"snapshot": self.records[name][1]}

    @route("DELETE", "/v2/sandboxes/snapshots/{}")
    def remove_snapshot(self, request, name):
        reply = self.get_snapshot(request, name)
        require(name in self.snapshots, "the snapshot has been deleted")
        self.delete_snapshot(name)
        reply["snapshot"]["status"] = "deleted"
        return reply
