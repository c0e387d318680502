"""A registry, a model's API and the nodes of a Ray cluster, all on loopback."""

import base64
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import ray.cluster_utils
import sandfork

KEY = "sk-test-4f1c9a7e0b3d5862"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return result


def content_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    return b"".join(file.read_bytes() for file in files)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def answer(self, text=""):
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class _Listener(_Server):
    """The registry's log has each request, but only its notifications say whose that was."""

    def __init__(self):
        self.users = {}
        super().__init__(_Notification)


class _Notification(_Handler):
    def do_POST(self):
        for event in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["events"]:
            self.server.users[event["request"]["id"]] = event["actor"]["name"]
        self.answer()


class Registry:
    """Debian's registry. Each machine has its own login, which shows who fetched what."""

    USERS = ("driver", "head", "second", "third")

    def __init__(self, folder, port):
        self.folder = folder
        self.host = f"127.0.0.1:{port}"
        self.log = folder / "log"
        bcrypt = ["perl", "-e", 'print crypt("password", q($2b$04$) . "." x 22)']
        hashed = subprocess.check_output(bcrypt, text=True)
        (folder / "htpasswd").write_text("".join(f"{user}:{hashed}\n" for user in self.USERS))
        self._listener = _Listener()
        endpoint = {"name": "test", "url": self._listener.url, "timeout": "60s", "backoff": "1s"}
        settings = {
            "notifications": {"endpoints": [{**endpoint, "threshold": 5}]},
            "version": 0.1,
            "log": {"level": "info", "formatter": "json", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": "files"}},
            "http": {"addr": self.host},
            "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
        }
        (folder / "settings.yml").write_text(json.dumps(settings))
        with self.log.open("w") as log:
            program = Path(os.environ["WORLD"], "docker-registry")
            self.process = subprocess.Popen(
                [program, "serve", "settings.yml"], cwd=folder, stdout=log, stderr=log
            )
        wait_until(lambda: listens(port))

    def login(self, user):
        file = self.folder / f"{user}.json"
        auth = base64.b64encode(f"{user}:password".encode()).decode()
        file.write_text(json.dumps({"auths": {self.host: {"auth": auth}}}))
        return str(file)

    def _requests(self, repository, method, status):
        name = repository.partition("/")[2]
        entries = [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]
        return [
            (entry["http.request.id"], entry["http.request.uri"])
            for entry in entries
            if entry["msg"] == "response completed"
            and entry["http.request.uri"].startswith(f"/v2/{name}/blobs/")
            and (entry["http.request.method"], entry["http.response.status"]) == (method, status)
        ]

    def downloads(self, repository):
        """Who fetched which blob."""
        requests = self._requests(repository, "GET", 200)
        users = self._listener.users
        wait_until(lambda: all(request in users for request, _ in requests))
        return [(users[request], uri.rpartition("/")[2]) for request, uri in requests]

    def uploads(self, repository):
        requests = self._requests(repository, "PUT", 201)
        return [parse_qs(urlsplit(uri).query)["digest"][0] for _, uri in requests]

    def layers(self, repository, snapshot):
        folder = self.folder / "files/docker/registry/v2"
        tag = f"repositories/{repository.partition('/')[2]}/_manifests/tags/{snapshot}/current/link"
        digits = (folder / tag).read_text().removeprefix("sha256:")
        manifest = json.loads((folder / f"blobs/sha256/{digits[:2]}/{digits}/data").read_text())
        return [layer["digest"] for layer in manifest["layers"]]

    @contextmanager
    def shutting_out(self, *users):
        for user in users:
            (self.folder / f"{user}.json").write_text("{}")
        try:
            yield
        finally:
            for user in users:
                self.login(user)

    def forget_all(self):
        shutil.rmtree(self.folder / "files")

    def content(self):
        """All that it stores, with the layers decompressed."""
        files = [file for file in self.folder.rglob("*") if file.is_file()]
        return subprocess.check_output(["zstd", "-dcfq", *files])


class Model(_Server):
    """Answers each request that has the key with a number of its own. It can hold requests up."""

    def __init__(self):
        self.requests = 0
        self.hold_after = None
        self.released = threading.Event()
        self.lock = threading.Lock()
        super().__init__(_Answer)


class _Answer(_Handler):
    def do_GET(self):
        model = self.server
        if self.headers["Authorization"] != KEY:
            return self.send_error(401)
        with model.lock:
            number = model.requests = model.requests + 1
        if model.hold_after is not None and number > model.hold_after:
            model.released.wait()
        self.answer(f"{number}\n")


def descendants(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                yield child
                yield from descendants(child)


def command_of(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


@dataclass
class Node:
    home: Path
    ray: object

    @property
    def id(self):
        return self.ray.node_id

    def processes(self):
        tops = [each.process.pid for kind in self.ray.all_processes.values() for each in kind]
        return [*tops, *(pid for top in tops for pid in descendants(top))]


class Cluster:
    CPUS_OF_A_NODE = 2

    def __init__(self, folder, registry):
        self.folder = folder
        self.registry = registry
        self.nodes = []
        self._ray = ray.cluster_utils.Cluster()
        self._stores = itertools.count()

    @property
    def address(self):
        return self._ray.address

    def add(self, user, **options):
        home = self.folder / f"store-{next(self._stores)}"
        with pytest.MonkeyPatch.context() as variables:
            variables.setenv("SANDFORK_HOME", str(home))
            variables.setenv("REGISTRY_AUTH_FILE", self.registry.login(user))
            node = Node(home, self._ray.add_node(num_cpus=self.CPUS_OF_A_NODE, **options))
        self.nodes.append(node)
        return node

    def processes(self, command_ending):
        return [
            pid
            for node in self.nodes
            for pid in node.processes()
            if command_of(pid).endswith(command_ending)
        ]

    def kill(self, node):
        """Kills a node as a power cut would, so that none of its processes can clean up."""
        processes = node.processes()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in processes:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        self.remove(node)

    def remove(self, node):
        if node in self.nodes:
            self.nodes.remove(node)
            self._ray.remove_node(node.ray, allow_graceful=False)
            self._ray.wait_for_nodes(120)
            sandfork.Provider(home=node.home).collect_garbage()  # Its cgroups are the host's.

    def logs(self):
        """Returns Ray's logs, and all else that Ray has written."""
        text = content_of(Path(os.environ["RAY_TMPDIR"]))
        assert b"raylet" in text
        return text

    def close(self):
        for node in self.nodes[::-1]:
            self._ray.remove_node(node.ray, allow_graceful=False)
