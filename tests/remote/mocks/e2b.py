"""E2B's control plane and envd, on one port. A snapshot here holds files, and no memory."""

import base64
import json
import secrets
import struct

from mock_service import MockService, Refuse, Reply, iso_time, page_of, route

ENVD_PORT = "49983"


def envelope(message, flags=0):
    text = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(text)) + text


def policy_of(network):
    deny = network.get("denyOut") or []
    if "0.0.0.0/0" in deny:
        return {"is_open": False, "allow": network.get("allowOut") or []}
    return {"is_open": True, "deny": deny}


class Service(MockService):
    def variables(self):
        return {
            "E2B_API_KEY": "e2b_" + self.key,
            "E2B_API_URL": self.url,
            "E2B_SANDBOX_URL": self.url,
            "E2B_DOMAIN": "localhost",
        }

    def refusal(self, status, message):
        return Reply(
            status, {"code": status, "message": message.replace(self.key, "e2b_" + self.key)}
        )

    def authorize(self, request):
        port = request.headers["E2b-Sandbox-Port"]
        if port is None:
            header, wanted = "X-API-KEY", "e2b_" + self.key
        elif request.headers["X-API-KEY"]:
            raise Refuse(400, "a sandbox must not see the account's key")
        elif port == ENVD_PORT:
            header, wanted = "X-Access-Token", self.target(request).facts["envdAccessToken"]
        else:
            header = "E2b-Traffic-Access-Token"
            wanted = self.target(request).facts["trafficAccessToken"]
        if wanted and request.headers[header] != wanted:
            raise Refuse(401, f"invalid {header}: {request.headers[header]}")

    def find_handler(self, request):
        port = request.headers["E2b-Sandbox-Port"]
        if port in (None, ENVD_PORT):
            return super().find_handler(request)
        return "other", lambda: request.tunnel(self.target(request), port)

    def target(self, request):
        machine = self.machines.get(request.headers["E2b-Sandbox-Id"])
        if machine is None or not machine.is_running:
            raise Refuse(502, "The sandbox was not found")
        return machine

    def describe(self, machine):
        return {
            **machine.facts,
            "sandboxID": machine.id,
            "clientID": "client",
            "envdVersion": "0.6.13",
            "state": "running" if machine.is_running else "paused",
            "startedAt": iso_time(machine.created),
            "endAt": iso_time(machine.created + 3600),
            "cpuCount": 2,
            "memoryMB": 512,
            "diskSizeMB": 1024,
        }

    @route("POST", "/v2/sandboxes", "create")
    def create(self, request):
        body = request.json()
        template, network = body["templateID"], body.get("network") or {}
        if body.get("timeout", 300) > 3600:
            raise Refuse(400, "Timeout cannot be greater than 1 hours")
        if template != "base" and template not in self.snapshots:
            raise Refuse(404, f"template '{template}' not found")
        is_private = network.get("allowPublicTraffic") is False
        facts = {
            "templateID": template,
            "metadata": body.get("metadata") or {},
            "envdAccessToken": secrets.token_hex(16),
            "trafficAccessToken": secrets.token_hex(16) if is_private else None,
        }
        snapshot = None if template == "base" else template
        machine = self.create_machine(facts, snapshot=snapshot, **policy_of(network))
        return Reply(201, self.describe(machine))

    @route("GET", "/v2/sandboxes", "list")
    def list(self, request):
        page, cursor = page_of(list(self.machines.values()), request.query.get("nextToken"))
        headers = {"x-next-token": cursor} if cursor else {}
        return Reply(200, [self.describe(each) for each in page], headers)

    @route("GET", "/sandboxes/{}", "state")
    def get(self, _, name):
        return self.describe(self.machine(name))

    @route("DELETE", "/sandboxes/{}", "destroy")
    def kill(self, _, name):
        self.destroy_machine(name)
        return Reply(204)

    @route("POST", "/sandboxes/{}/timeout")
    def set_timeout(self, _, name):
        self.machine(name)
        return Reply(204)

    @route("POST", "/sandboxes/{}/pause")
    def pause(self, _, name):
        if not self.machine(name).is_running:
            raise Refuse(409, "already paused")
        self.machine(name).stop()
        return Reply(204)

    @route("POST", "/v2/sandboxes/{}/connect")
    def connect(self, _, name):
        machine = self.machine(name)
        status = 200 if machine.is_running else 201
        machine.start()
        return Reply(status, self.describe(machine))

    @route("PUT", "/sandboxes/{}/network")
    def update_network(self, request, name):
        self.machine(name).set_policy(**policy_of(request.json()))
        return Reply(204)

    @route("POST", "/sandboxes/{}/snapshots", "snapshot")
    def snapshot(self, _, name):
        if not self.machine(name).is_running:
            raise Refuse(409, "the sandbox is paused")
        return Reply(201, {"snapshotID": self.take_snapshot(self.machine(name)), "names": []})

    @route("DELETE", "/templates/{}")
    def delete_template(self, _, name):
        self.delete_snapshot(name)
        return Reply(204)

    @route("POST", "/process.Process/Start", "execute")
    def start(self, request):
        process = json.loads(request.body[5:])["process"]
        argv = [process["cmd"], *process.get("args", [])]
        result = self.target(request).run(argv, env=process.get("envs"), cwd=process.get("cwd"))
        events = [{"start": {"pid": 1}}]
        for stream, output in (("stdout", result.stdout), ("stderr", result.stderr)):
            for at in range(0, len(output), 32768):
                events.append({"data": {stream: base64.b64encode(output[at:][:32768]).decode()}})
        code = {"exitCode": result.returncode} if result.returncode else {}
        events.append({"end": {**code, "exited": True, "status": f"exit {result.returncode}"}})
        body = b"".join(envelope({"event": event}) for event in events) + envelope({}, 2)
        return Reply(200, body, {"Content-Type": "application/connect+json"})

    @route("GET", "/files", "get")
    def download(self, request):
        if (content := self.target(request).read(request.query["path"])) is None:
            raise Refuse(404, "no such file")
        return Reply(200, content)

    @route("POST", "/files", "put")
    def upload(self, request):
        is_form = request.headers.get_content_type() == "multipart/form-data"
        path = request.query["path"]
        self.target(request).write(path, next(request.form())[2] if is_form else request.body)
        return [{"name": path.rsplit("/")[-1], "type": "file", "path": path}]
