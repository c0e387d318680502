"""Daytona's API, its toolbox proxy and its previews, on one port, for an account of tier 3.

Sizes are recorded and not enforced, and every image is the same Debian.
"""

import ipaddress
import json
import re
import secrets
import time
import uuid
from http import HTTPStatus

from mock_service import MockService, Refuse, Reply, iso_time, page_of, route

SMALL = {"cpu": 1, "memory": 1, "disk": 3}
LARGEST = {"cpu": 4, "memory": 8, "disk": 10}
STOCK = {
    "daytona-small": ("container", SMALL),
    "daytona-medium": ("container", {"cpu": 2, "memory": 4, "disk": 8}),
    "daytona-large": ("container", LARGEST),
    "daytona-vm-small": ("linux-vm", SMALL),
}
OPEN = {"networkBlockAll": False, "networkAllowList": "", "domainAllowList": ""}
DOMAIN = re.compile(r"(\*\.)?([a-z0-9-]+\.)+[a-z]{2,}", re.IGNORECASE)
PREVIEW = re.compile(r"/preview/(\d+)-(\w+)")


def is_ipv4_cidr(text):
    try:
        return "/" in text and ipaddress.ip_network(text, strict=False).version == 4
    except ValueError:
        return False


def policy_of(settings):
    subnets, names = (
        [each.strip() for each in settings[key].split(",") if each.strip()]
        for key in ("networkAllowList", "domainAllowList")
    )
    closers = sum(map(bool, (settings["networkBlockAll"], subnets, names)))
    if closers > 1:
        raise Refuse(400, "the network settings exclude each other")
    if len(subnets) > 10 or not all(map(is_ipv4_cidr, subnets)):
        raise Refuse(400, "bad networkAllowList")
    if len(names) > 100 or not all(map(DOMAIN.fullmatch, names)):
        raise Refuse(400, "bad domainAllowList")
    bases = [each[2:] for each in names if each.startswith("*.") and each[2:] not in names]
    return {"is_open": not closers, "allow": subnets + names + bases}


def only(body, keys):
    return {key: body[key] for key in keys if key in body}


def size_in(body):
    size = only(body, LARGEST)
    for resource, amount in size.items():
        if not isinstance(amount, int) or not 1 <= amount <= LARGEST[resource]:
            raise Refuse(400, f"{resource} must be a whole number from 1 to {LARGEST[resource]}")
    return size


class Progress:
    """The state of a sandbox or a snapshot. A change lasts for two looks, or half a second."""

    def __init__(self, state):
        self.state = state
        self.passing, self.looks, self.until = None, 0, 0

    def change(self, passing, state):
        self.passing, self.looks, self.until = passing, 2, time.time() + 0.5
        self.state = state

    def is_changing(self):
        return self.looks > 0 and time.time() < self.until

    def look(self):
        state = self.passing if self.is_changing() else self.state
        self.looks -= 1
        return state

    def require(self, *states):
        if self.is_changing():
            raise Refuse(409, "the sandbox is changing its state")
        if states and self.state not in states:
            raise Refuse(400, f"the sandbox is {self.state}")


class Service(MockService):
    def __init__(self):
        self.catalog = {}
        super().__init__()
        for name, (kind, size) in STOCK.items():
            self.add_to_catalog(name, kind, size)

    def variables(self):
        return {
            "DAYTONA_API_KEY": "dtn_" + self.key,
            "DAYTONA_API_URL": self.url + "/api",
            "DAYTONA_TARGET": "us",
        }

    def refusal(self, status, message):
        message = message.replace(self.key, "dtn_" + self.key)
        body = {"statusCode": status, "error": HTTPStatus(status).phrase, "message": message}
        return Reply(status, body)

    def authorize(self, request):
        if request.headers["Authorization"] == "Bearer dtn_" + self.key:
            return
        if preview := PREVIEW.match(request.route):
            facts = self.machine(preview[2]).facts
            if facts["shown"]["public"]:
                return
            if request.headers["X-Daytona-Preview-Token"] == facts["token"]:
                return
        raise Refuse(401, "invalid credentials")

    def find_handler(self, request):
        if not (preview := PREVIEW.match(request.route)):
            return super().find_handler(request)
        path = request.path[preview.end() :] or "/"
        request.requestline = f"{request.command} {path} {request.request_version}"
        return "other", lambda: request.tunnel(self.started(preview[2]), preview[1])

    def settled(self, name, *states):
        machine = self.machine(name)
        machine.facts["progress"].require(*states)
        return machine

    def started(self, name):
        machine = self.machine(name)
        progress = machine.facts["progress"]
        is_coming_up = progress.is_changing() and progress.passing != "snapshotting"
        if progress.state != "started" or is_coming_up:
            raise Refuse(400, "the sandbox has no address; is it started?")
        return machine

    def describe(self, machine):
        progress = machine.facts["progress"]
        return {
            **machine.facts["shown"],
            "id": machine.id,
            "organizationId": "organization",
            "user": "user",
            "state": progress.look(),
            "desiredState": "started" if machine.is_running else "stopped",
            "createdAt": iso_time(machine.created),
            "toolboxProxyUrl": self.url + "/toolbox",
        }

    def change(self, machine, passing, state=None):
        progress = machine.facts["progress"]
        progress.change(passing, state or progress.state)
        return self.describe(machine)

    def add_to_catalog(self, name, kind, size):
        entry = {"id": str(uuid.uuid4()), "name": name, "sandboxClass": kind, "size": size}
        entry["progress"] = Progress("active")
        self.catalog[entry["id"]] = entry
        return entry

    def find_snapshot(self, wanted, status=404):
        for entry in list(self.catalog.values()):
            if wanted in (entry["id"], entry["name"]):
                return entry
        raise Refuse(status, f"snapshot {wanted} was not found")

    @route("POST", "/api/sandbox", "create")
    def create(self, request):
        body = request.json()
        if body.get("target", "us") not in ("us", "eu"):
            raise Refuse(404, "no such region")
        intervals = only(body, ("autoStopInterval", "ttlMinutes"))
        if not all(isinstance(each, int) and each >= 0 for each in intervals.values()):
            raise Refuse(400, "an interval is a whole number of minutes")
        if "buildInfo" in body:
            if "snapshot" in body:
                raise Refuse(400, "give a snapshot or buildInfo, not both")
            origin = {"id": None, "sandboxClass": "container", "size": SMALL | size_in(body)}
        elif size_in(body):
            raise Refuse(400, "a snapshot decides the resources")
        else:
            origin = self.find_snapshot(body.get("snapshot", "daytona-small"), 400)
            if (state := origin["progress"].look()) != "active":
                raise Refuse(400, f"the snapshot is {state}")
        shown = {"labels": {}, "public": False, **OPEN, **body, **origin["size"]}
        shown["sandboxClass"] = origin["sandboxClass"]
        facts = {"shown": shown, "token": secrets.token_hex(16), "progress": Progress("started")}
        snapshot = origin["id"] if origin["id"] in self.snapshots else None
        machine = self.create_machine(facts, snapshot=snapshot, **policy_of(shown))
        if "buildInfo" not in body:
            return self.change(machine, "creating")
        if "no-such-image" not in body["buildInfo"]["dockerfileContent"]:
            return self.change(machine, "building_snapshot")
        shown["errorReason"] = "the image cannot be pulled"
        return self.change(machine, "building_snapshot", "build_failed")

    @route("GET", "/api/sandbox", "list")
    def list(self, request):
        labels = json.loads(request.query.get("labels", "{}")).items()
        machines = list(self.machines.values())
        matching = [each for each in machines if labels <= each.facts["shown"]["labels"].items()]
        page, cursor = page_of(matching, request.query.get("cursor"))
        return {"items": [self.describe(each) for each in page], "nextCursor": cursor}

    @route("GET", "/api/sandbox/{}", "state")
    def get(self, _, name):
        return self.describe(self.machine(name))

    @route("DELETE", "/api/sandbox/{}", "destroy")
    def delete(self, _, name):
        described = self.describe(self.settled(name))
        self.destroy_machine(name)
        return {**described, "state": "destroying", "desiredState": "destroyed"}

    @route("POST", "/api/sandbox/{}/stop")
    def stop(self, _, name):
        machine = self.settled(name, "started")
        machine.facts["progress"].state = "stopping"
        machine.stop()
        if machine.facts["shown"].get("autoDeleteInterval") == 0:
            return self.delete(_, name)
        return self.change(machine, "stopping", "stopped")

    @route("POST", "/api/sandbox/{}/start")
    def start(self, _, name):
        machine = self.settled(name, "started", "stopped", "archived")
        if machine.is_running:
            return self.describe(machine)
        machine.start()
        machine.facts["token"] = secrets.token_hex(16)
        return self.change(machine, "starting", "started")

    @route("POST", "/api/sandbox/{}/resize")
    def resize(self, request, name):
        machine, size = self.settled(name, "started", "stopped"), size_in(request.json())
        shown = machine.facts["shown"]
        shrunk = [resource for resource, amount in size.items() if amount < shown[resource]]
        if "disk" in shrunk or size.items() <= shown.items():
            raise Refuse(400, "a disk cannot shrink, and something must change")
        if machine.is_running and (shrunk or "disk" in size):
            raise Refuse(400, "the sandbox must be stopped for that")
        shown.update(size)
        return self.change(machine, "resizing")

    @route("POST", "/api/sandbox/{}/network-settings")
    def update_network(self, request, name):
        machine, asked = self.started(name), only(request.json(), OPEN)
        if not asked:
            raise Refuse(400, "no setting was given")
        kept = OPEN if "networkBlockAll" in asked else only(machine.facts["shown"], OPEN)
        machine.set_policy(**policy_of(kept | asked))
        machine.facts["shown"].update(kept | asked)
        return self.describe(machine)

    @route("GET", "/api/sandbox/{}/ports/{}/preview-url")
    def preview(self, _, name, port):
        token = self.machine(name).facts["token"]
        return {"sandboxId": name, "url": f"{self.url}/preview/{port}-{name}", "token": token}

    @route("GET", "/api/sandbox/{}/toolbox-proxy-url")
    def toolbox(self, _, name):
        self.machine(name)
        return {"url": self.url + "/toolbox"}

    @route("POST", "/api/sandbox/{}/snapshot", "snapshot")
    def snapshot(self, request, name):
        machine = self.settled(name, "started", "stopped")
        shown = machine.facts["shown"]
        if shown["sandboxClass"] != "container" and machine.is_running:
            raise Refuse(400, "a VM must be stopped for a snapshot without memory")
        size = only(shown, LARGEST)
        entry = self.add_to_catalog(request.json()["name"], shown["sandboxClass"], size)
        self.take_snapshot(machine, entry["id"])
        entry["progress"].change("snapshotting", "active")
        return self.change(machine, "snapshotting")

    @route("GET", "/api/snapshots/{}")
    def get_snapshot(self, _, wanted):
        entry = self.find_snapshot(wanted)
        return {**only(entry, ("id", "name", "sandboxClass")), "state": entry["progress"].look()}

    @route("POST", "/api/snapshots/{}/activate")
    def activate(self, request, wanted):
        progress = self.find_snapshot(wanted)["progress"]
        progress.require("inactive")
        progress.change("pending", "active")
        return self.get_snapshot(request, wanted)

    @route("DELETE", "/api/snapshots/{}")
    def remove_snapshot(self, _, wanted):
        if self.find_snapshot(wanted)["id"] != wanted:
            raise Refuse(400, "it must be an id")
        self.delete_snapshot(wanted)
        del self.catalog[wanted]
        return Reply(200)

    @route("POST", "/toolbox/{}/process/execute", "execute")
    def execute(self, request, name):
        body, begun = request.json(), time.time()
        # The usual image's shell is zsh, which does not split a variable into words.
        script = "exec 2>&1; IFS=\n" + body["command"]
        result = self.started(name).run(
            ["bash"], env=body.get("envs"), cwd=body.get("cwd"), stdin=script.encode()
        )
        if time.time() - begun > body.get("timeout", 10):
            raise Refuse(408, "the command took too long")
        return {"exitCode": result.returncode, "result": result.stdout.decode(errors="replace")}

    @route("POST", "/toolbox/{}/files/bulk-upload", "put")
    def upload(self, request, name):
        machine, paths = self.started(name), {}
        for field, _, content in request.form():
            index, role = field.rsplit(".", 1)
            if role == "path":
                paths[index] = content.decode()
            elif index in paths:
                machine.write(paths[index], content)
            else:
                raise Refuse(400, f"{field} came before its path")
        return {"files": list(paths.values())}

    def read(self, name, path):
        if (content := self.started(name).read(path)) is None:
            raise Refuse(404, "no such file")
        return content

    @route("GET", "/toolbox/{}/files/download", "get")
    def download(self, request, name):
        return Reply(200, self.read(name, request.query["path"]))

    @route("POST", "/toolbox/{}/files/bulk-download", "get")
    def download_many(self, request, name):
        boundary, body = secrets.token_hex(16), b""
        for path in request.json()["paths"]:
            head = f'Content-Disposition: form-data; name="file"; filename="{path}"'
            body += f"--{boundary}\r\n{head}\r\n\r\n".encode() + self.read(name, path) + b"\r\n"
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return Reply(200, body + f"--{boundary}--\r\n".encode(), headers)
