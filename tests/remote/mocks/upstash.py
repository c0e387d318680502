"""Upstash Box's API, and on a port each, its public URLs. Its lists have no pages."""

import ipaddress
import posixpath
import re
import secrets
import threading
import time
from http.server import ThreadingHTTPServer

from machine import Failed
from mock_service import MockService, Refuse, Reply, Request, route

HOME = "/workspace/home"
RUNTIME = re.compile(r"(node|python|golang|ruby|rust)(-alpine)?")
DOMAIN = re.compile(r"(\*\.)?[a-z0-9.-]+")
EVERYWHERE = {"0.0.0.0/0", "::/0"}


def is_cidr(text):
    try:
        return "/" in text and bool(ipaddress.ip_network(text))
    except ValueError:
        return False


def policy_of(policy):
    if policy["mode"] in ("allow-all", "deny-all"):
        return {"is_open": policy["mode"] == "allow-all"}
    names, allowed, denied = (
        policy.get(key) or [] for key in ("allowed_domains", "allowed_cidrs", "denied_cidrs")
    )
    is_valid = all(map(DOMAIN.fullmatch, names)) and all(map(is_cidr, allowed + denied))
    if policy["mode"] != "custom" or not is_valid:
        raise Refuse(400, "invalid network policy")
    if EVERYWHERE.issubset(allowed):
        return {"is_open": True, "deny": denied}
    return {"is_open": False, "allow": names + allowed, "deny": denied}


def in_home(path):
    if not (posixpath.normpath(path) + "/").startswith(HOME + "/"):
        raise Refuse(400, f"{path} is outside {HOME}")
    return path


class PublicUrl:
    """The vendor gives each public URL a host name. A request with the token wakes its box."""

    def __init__(self, service, name, port):
        self.service, self.name, self.port = service, name, port
        self.connections, self.token, self.listed = 0, None, None
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Request)
        self.server.service = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def serve(self, request):
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return request.send(Reply(401))
        try:
            return request.tunnel(self.service.awake(self.name), self.port)
        except (Refuse, Failed):
            return request.send(Reply(502))

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class Service(MockService):
    def __init__(self):
        super().__init__()
        self.snapshot_facts = {}

    def variables(self):
        return {"UPSTASH_BOX_API_KEY": "box_" + self.key, "UPSTASH_BOX_BASE_URL": self.url}

    def refusal(self, status, message):
        return Reply(status, {"error": message.replace(self.key, "box_" + self.key)})

    def authorize(self, request):
        if request.headers["X-Box-Api-Key"] != "box_" + self.key:
            raise Refuse(401, "invalid API key")

    def describe(self, machine):
        status = "idle" if machine.is_running else "paused"
        return {
            **machine.facts["shown"],
            "id": machine.id,
            "status": machine.facts.get("stale_status", status),
            "created_at": int(machine.created),
            "updated_at": int(machine.created),
        }

    def ready(self, name):
        machine = self.machine(name)
        if machine.facts.get("stale_status") == "creating":
            raise Refuse(409, "the box is being created")
        return machine

    def awake(self, name):
        """Any work resumes a paused box."""
        machine = self.ready(name)
        with machine.facts["lock"]:
            if not machine.is_running:
                machine.start()
                machine.facts.pop("stale_status", None)
        return machine

    def make(self, body, snapshot=None):
        shown = {
            "name": body.get("name"),
            "runtime": body.get("runtime", "node"),
            "size": body.get("size", "small"),
            # The policy is not inherited from a snapshot's source.
            "network_policy": body.get("network_policy", {"mode": "allow-all"}),
        }
        if not RUNTIME.fullmatch(shown["runtime"]):
            raise Refuse(400, "invalid runtime")
        if shown["size"] not in ("small", "medium", "large"):
            raise Refuse(400, "invalid size")
        facts = {"shown": shown, "stale_status": "creating", "urls": {}, "lock": threading.Lock()}
        policy = policy_of(shown["network_policy"])
        machine = self.create_machine(facts, snapshot=snapshot, **policy)
        if snapshot is None:
            # Only the home is known to be the user's.
            line = f"chown root:root /workspace && install -d -o user -g user {HOME}"
            machine.run(["sh", "-c", line], user="root")
        return self.describe(machine)

    @route("POST", "/v2/box", "create")
    def create(self, request):
        return self.make(request.json())

    @route("POST", "/v2/box/from-snapshot", "create")
    def restore(self, request):
        snapshot = request.json()["snapshot_id"]
        if self.snapshot_facts.get(snapshot, {}).get("status") == "creating":
            raise Refuse(400, "the snapshot is not ready")
        return self.make(request.json(), snapshot)

    @route("GET", "/v2/box", "list")
    def list_boxes(self, _):
        return [self.describe(each) for each in list(self.machines.values())]

    @route("GET", "/v2/box/{}", "state")
    def get(self, _, name):
        """A change of status shows the second time that the box is asked about."""
        machine = self.machine(name)
        described = self.describe(machine)
        machine.facts.pop("stale_status", None)
        return described

    @route("DELETE", "/v2/box/{}", "destroy")
    def delete(self, _, name):
        urls = self.machine(name).facts["urls"]
        self.destroy_machine(name)
        for url in urls.values():
            url.close()
        return Reply(204)

    @route("POST", "/v2/box/{}/pause")
    def pause(self, _, name):
        machine = self.ready(name)
        with machine.facts["lock"]:
            if not machine.is_running:
                raise Refuse(409, "the box is paused")
            machine.facts["stale_status"] = "idle"
            machine.stop()
        return {}

    @route("POST", "/v2/box/{}/resume")
    def resume(self, _, name):
        if self.ready(name).is_running:
            raise Refuse(409, "the box is not paused")
        self.awake(name).facts["stale_status"] = "paused"
        return {}

    @route("PUT", "/v2/box/{}/config/network-policy")
    def update_network(self, request, name):
        self.ready(name).set_policy(**policy_of(request.json()))
        self.machine(name).facts["shown"]["network_policy"] = request.json()
        return {}

    @route("POST", "/v2/box/{}/snapshots", "snapshot")
    def snapshot(self, request, name):
        facts = {"name": request.json()["name"], "box_id": name, "status": "creating"}
        snapshot = self.take_snapshot(self.ready(name))
        self.snapshot_facts[snapshot] = facts | {"id": snapshot, "created_at": int(time.time())}
        return self.snapshot_facts[snapshot]

    @route("GET", "/v2/box/{}/snapshots")
    def list_snapshots(self, _, name):
        self.machine(name)
        own = [each for each in list(self.snapshot_facts.values()) if each["box_id"] == name]
        listed = [dict(each) for each in own]
        for each in own:
            each["status"] = "ready"
        return {"snapshots": listed or None}

    # Handlers are tried in the order of their names, and `delete` would take this for a box.
    @route("DELETE", "/v2/box/snapshots")
    def clear_snapshots(self, request):
        names = request.json().get("ids") or list(self.snapshots)
        found = [name for name in names if self.snapshot_facts.pop(name, None)]
        for name in found:
            self.delete_snapshot(name)
        return {"deleted": len(found)}

    @route("POST", "/v2/box/{}/preview")
    def expose(self, request, name):
        """Each call replaces the port's token."""
        port, has_token = request.json()["port"], request.json().get("bearer_token", False)
        urls = self.awake(name).facts["urls"]
        url = urls[port] = urls.get(port) or PublicUrl(self, name, port)
        url.token = secrets.token_hex(16) if has_token else None
        made = {"port": port, "url": url.url}
        url.listed = made | {"created_at": int(time.time()), "bearer_token": has_token}
        return made | ({"token": url.token} if has_token else {})

    @route("GET", "/v2/box/{}/preview")
    def list_urls(self, _, name):
        return {"previews": [each.listed for each in self.machine(name).facts["urls"].values()]}

    @route("DELETE", "/v2/box/{}/preview/{}")
    def delete_url(self, _, name, port):
        if (url := self.machine(name).facts["urls"].pop(int(port), None)) is None:
            raise Refuse(404, "no such preview")
        url.close()
        return {}

    @route("POST", "/v2/box/{}/exec", "execute")
    def execute(self, request, name):
        body = request.json()
        folder = posixpath.join(HOME, body.get("folder", ""))
        result = self.awake(name).run(body["command"], cwd=folder)
        reply = {"exit_code": result.returncode, "output": result.stdout.decode(errors="replace")}
        return reply | ({"error": result.stderr.decode(errors="replace")} if result.stderr else {})

    @route("POST", "/v2/box/{}/files/upload", "put")
    def upload(self, request, name):
        parts = list(request.form())
        paths = [in_home(content.decode()) for key, _, content in parts if key == "paths"]
        files = [content for key, file_name, content in parts if key == "files" and file_name]
        if not files or len(files) != len(paths):
            raise Refuse(400, "each file needs a path")
        for path, content in zip(paths, files, strict=True):
            self.awake(name).write(path, content)
        return {}

    @route("GET", "/v2/box/{}/files/download", "get")
    def download(self, request, name):
        if (content := self.awake(name).read(in_home(request.query["folder"]))) is None:
            raise Refuse(404, "no such file")
        return Reply(200, content)

    @route("GET", "/v2/box/{}/files/list")
    def list_files(self, request, name):
        folder = in_home(posixpath.join(HOME, request.query.get("folder", "")))
        found = self.awake(name).run(["ls", "-Ap", folder]).stdout.decode().splitlines()
        files = [
            {"name": each.rstrip("/"), "path": f"{folder}/{each}", "is_dir": each.endswith("/")}
            for each in found
        ]
        return {"files": files or None}
