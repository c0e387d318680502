"""What an attempt on Ray costs each machine, for docs/guides/scaling.md. `scripts/test-ray --measure`.

All share this one, so the figures are CPU time. Each is the difference between a long run and a
short one, which leaves out starting up. The argument is a store that has the default image.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import sandfork
from machines import KEY, Cluster, Model, Registry, command_of, wait_until
from sandfork.ray import adopt, share

SHORT, LONG = 20, 220
WAITING = 2000
TURN = """curl -sf -H "Authorization: $KEY" $KEY_URL >answer; head -c 100000 /dev/urandom >work"""


def ticks_of(pid, with_children=False):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_children else 13]))


# The CPU time of each Ray worker when last seen. A worker's time is not added to its parent's.
WORKERS = {}


def all_ticks():
    """Returns this PID namespace's CPU time. Call it often while workers come and go."""
    total = 0
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            pid, command = entry.name, command_of(entry.name)
            ticks = ticks_of(pid, with_children=b"/raylet\0" not in command)
            if pid in WORKERS or command.startswith(b"ray::"):
                WORKERS[pid] = ticks
            else:
                total += ticks
    return total + sum(WORKERS.values()) - ticks_of("self")


def kib_of(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def milliseconds(ticks):
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


class Bench:
    def __init__(self, folder, source):
        self.folder = folder
        self.project = folder / "project"
        (folder / "registry").mkdir()
        self.registry = Registry(folder / "registry", 5000)
        self.repository = f"{self.registry.host}/snapshots"
        self.model = Model()
        os.environ.update(
            SANDFORK_HOME=str(folder / "store"),
            REGISTRY_AUTH_FILE=self.registry.login("driver"),
            SANDFORK_PYTHON=sys.executable,
            KEY=KEY,
        )
        subprocess.run(["cp", "-a", source, folder / "store"], check=True)
        self.cluster = Cluster(folder, self.registry)
        self.cluster.add("head", include_dashboard=False)
        self.cluster.add("second")
        self.on_ray = ["--ray", self.cluster.address, "--registry", self.repository]

    def start(self, attempts, options):
        files = {
            "sandfork.toml": f"[environment]\nnetwork = 'deny-all'\nsecrets = ['KEY@{self.model.url}']",
            "experiments/a.toml": f"attempts = {attempts}\nagent = {{ kind = 'command', run = 'sh' }}",
            "evals/a/eval.toml": f"[[turn]]\nprompt = '{TURN}'\n[[check]]\nrun = 'test -s answer'",
            "evals/a/workspace/given": "x",
        }
        for name, text in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(["sandfork", "eval", *options], cwd=self.project, **quiet)

    def totals(self):
        gcs = self.cluster.nodes[0].ray.all_processes["gcs_server"][0].process.pid
        return Counter(
            {
                "CPU in all, ms": milliseconds(all_ticks()),
                "CPU of the registry, ms": milliseconds(ticks_of(self.registry.process.pid)),
                "CPU of Ray's control store, ms": milliseconds(ticks_of(gcs)),
                "requests to the registry": self.registry.log.read_text().count("http.response.st"),
                "bytes in the registry": bytes_in(self.folder / "registry/files"),
                "bytes of records": bytes_in(self.project / ".sandfork"),
            }
        )

    def cost_of(self, attempts, options):
        before = self.totals()
        process = self.start(attempts, options)
        own = {}
        while process.poll() is None:
            with suppress(OSError):
                own["CPU of the command, ms"] = milliseconds(ticks_of(process.pid))
                if driver := driver_of(process):
                    own["CPU of Ray's driver, ms"] = milliseconds(ticks_of(driver))
            all_ticks()
            time.sleep(0.1)
        assert process.returncode == 0
        time.sleep(2)  # Lets background maintenance finish.
        cost = self.totals()
        cost.subtract(before)
        return {**cost, **own}

    def cost_of_an_attempt(self, options):
        self.cost_of(SHORT, options)
        short, long = self.cost_of(SHORT, options), self.cost_of(LONG, options)
        return {name: round((long[name] - short[name]) / (LONG - SHORT), 1) for name in long}

    def memory_while_waiting(self, attempts):
        self.model.hold_after = first = self.model.requests
        process = self.start(attempts, [*self.on_ray, "--parallel", str(attempts)])
        wait_until(lambda: self.model.requests == first + 4)
        time.sleep(15)
        (worker, *_) = (
            pid
            for pid in self.cluster.nodes[0].processes()
            if command_of(pid).startswith(b"ray::make_attempt")
        )
        memory = {
            "the command": kib_of(process.pid),
            "Ray's driver": kib_of(driver_of(process)),
            "a worker": kib_of(worker),
            "a node program": kib_of(self.cluster.processes(b"--node\0")[0]),
        }
        process.terminate()
        process.wait()
        return memory

    def moving_the_image(self):
        def timed(action):
            before, start = all_ticks(), time.monotonic()
            result = action()
            wall = time.monotonic() - start
            time.sleep(1)
            cpu = milliseconds(all_ticks() - before) / 1000
            return result, {"s": round(wall, 2), "CPU, s": cpu}

        other = sandfork.Provider(home=self.folder / "other")
        with sandfork.create_sandbox(network="deny-all") as box:
            shared, push = timed(lambda: share(box.snapshot(), registry=self.repository))
        _, fetch = timed(
            lambda: sandfork.create_sandbox(
                provider=other, from_snapshot=adopt(shared, provider=other)
            ).destroy()
        )
        (image,) = (
            each for each in sandfork.Provider().list_images() if each.name.startswith("default")
        )
        packed = bytes_in(self.folder / "registry/files")
        return {"bytes": image.size, "packed": packed, "push": push, "fetch": fetch}


def driver_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return next((pid for pid in children if b"_ray_driver" in command_of(pid)), None)


def main():
    bench = Bench(Path(tempfile.mkdtemp()), sys.argv[1])
    for name, measure in {
        "the default image": bench.moving_the_image,
        "an attempt here": lambda: bench.cost_of_an_attempt([]),
        "an attempt on Ray": lambda: bench.cost_of_an_attempt(bench.on_ray),
        "KiB with 4 attempts under way": lambda: bench.memory_while_waiting(4),
        f"KiB with {WAITING} asked for": lambda: bench.memory_while_waiting(WAITING),
    }.items():
        print(name, json.dumps(measure(), indent=2), flush=True)
    bench.cluster.close()


if __name__ == "__main__":
    main()
