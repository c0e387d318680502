"""Turns the results that scripts/bench has saved into the tables of a page.

Each table replaces what stands between `<!-- NAME -->` and `<!-- end -->`.

usage: tables.py RESULTS PAGE floor|procedures|headline
"""

import json
import re
import statistics
import sys
from pathlib import Path
from typing import Any

RESULTS = Path(sys.argv[1])
PAGE = Path(sys.argv[2])

Row = list[str]


def load(who: str, name: str) -> Any:
    return json.loads((RESULTS / who / f"{name}.json").read_text())


def figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def time(milliseconds: float | None) -> str:
    return "" if milliseconds is None else f"{figure(milliseconds)} ms"


def table(head: Row, rows: list[Row]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def medians(found: dict[str, Any]) -> dict[str, float]:
    return {name: each["median_ms"] for name, each in found.items() if "median_ms" in each}


def floor_tables() -> dict[str, str]:
    speed = load("root", "speed")
    root = medians(speed | load("root", "work"))
    user = medians(load("user", "speed"))
    root["floor forks"] = 100 * (root["floor create"] + root["floor exec"])
    root["restore p95"] = speed["restore"]["p95_ms"]
    user["restore p95"] = load("user", "speed")["restore"]["p95_ms"]

    def row(label: str, ours: str, peer_label: str, peer: str) -> Row:
        ratio = f"{root[ours] / root[peer]:.2f}"
        return [label, time(root[ours]), peer_label, time(root[peer]), ratio, time(user.get(ours))]

    create = ("The floor's create", "floor create")
    rows = [
        row("Create from a snapshot", "restore", *create),
        row("Create from a snapshot, 95th percentile", "restore p95", *create),
        row("Create from a snapshot, with `allow-all`", "restore with allow-all", *create),
        row("Create from an image", "create", *create),
        row("Create from an image, with no limits", "create without limits", *create),
        row("Snapshot of an idle sandbox", "snapshot", *create),
        row(
            "Snapshot, restore and Load Runtimes", "total", "Load Runtimes in a `chroot`", "chroot"
        ),
        row("A sandbox's first `true`", "first command", "The floor's exec", "floor exec"),
        row("A later `true`", "later command", "Docker, over a kept stream", "docker command"),
        row("A later `true`", "later command", "Docker's exec API", "docker exec"),
        row("Destroy", "destroy", "The floor's destroy", "floor destroy"),
        row("100 forks, and `true` in each", "forks", "100 times the floor", "floor forks"),
        row("`sandfork run -- true`", "run", "`bwrap --unshare-all`", "bwrap"),
        row("`sandfork run -- true`", "run", "`runc run`", "runc"),
        row("A git checkout of Boost's headers", "checkout", "The host", "host checkout"),
    ]
    head = ["Operation", "sandfork", "Peer", "Peer's time", "Ratio", "As an ordinary user"]
    memory = speed["idle_kib"]
    return {
        "floor": table(head, rows)
        + f"\nThe processes of one idle sandbox take {memory['alone']:,} KiB. "
        + f"With 20 sandboxes, they take {memory['among_20']:,} KiB for each.\n",
        "steps": table(["Process", "Step", "Takes", "Ends at"], steps(root)),
    }


def steps(root: dict[str, float]) -> list[Row]:
    rows = []
    for process, before in (("keeper", 0.0), ("init", root["keeper: start"])):
        own = [(end, name) for name, end in root.items() if name.startswith(f"{process}: ")]
        for end, name in sorted(own):
            rows.append([*name.split(": "), time(end - before), time(end)])
            before = end
    return rows


def median_in(who: str, name: str, provider: str, variant: str | None, stages: str) -> float | None:
    """Returns the median of the sum of those stages, or None if the provider took no part."""
    sums = [
        sum(trial["stages"][f"{stage}_ms"] for stage in stages.split())
        for result in load(who, name)["results"]
        if (result["provider"], result["variant"]) == (provider, variant)
        for trial in result["trials"]
        if trial["outcome"] == "success"
    ]
    return statistics.median_low(sums) if sums else None


def compared(label: str, ours: float | None, docker: float | None) -> Row:
    return [label, time(ours), time(docker), figure(docker / ours) if docker and ours else ""]


def against_docker(label: str, name: str, stages: str = "total", variant: str | None = None) -> Row:
    ours, docker = (median_in("root", name, each, variant, stages) for each in ("local", "docker"))
    return [*compared(label, ours, docker), time(median_in("user", name, "local", variant, stages))]


def docker_head(first: str) -> Row:
    version = (RESULTS / "docker-version").read_text().strip().partition("+")[0]
    return [first, "sandfork", f"Docker {version}", "Times as fast"]


def procedure_tables() -> dict[str, str]:
    row = against_docker
    snapshots = [
        row("Idle, with one small file", "one", "snapshot restore"),
        row("Busy, with one small file", "live", variant="marker"),
        row("Idle, with 20,000 new files", "size", variant="20000-files"),
        row("Busy, with 20,000 new files", "live", variant="20000-files"),
        row("Idle, with a new 1 GiB file", "size", variant="1G"),
        row("Busy, with a new 1 GiB file", "live", variant="1G"),
        row("Idle, with a new 4 GiB file", "large", variant="4G"),
        row("Idle, with `--sync` and one small file", "sync", variant="marker"),
        row("Idle, with `--sync` and 20,000 new files", "sync", variant="20000-files"),
        row("Idle, with `--sync` and a new 1 GiB file", "sync", variant="1G"),
        row("Idle, with a cold page cache", "cold", "snapshot restore"),
        row("Idle, after a chain of 10 snapshots", "depth", variant="10"),
        row("Idle, after a chain of 100 snapshots", "deep", variant="100"),
        row("Idle, after a chain of 1,000 snapshots", "deep", variant="1000"),
        row("Idle, 10 sandboxes at once", "ten", "snapshot restore"),
    ]
    operations = [
        row("Snapshot of an idle sandbox", "one", "snapshot"),
        row("The original's first command after a snapshot", "carry-on", "command_after"),
        row("Restore", "one", "restore"),
        row("Load Runtimes", "one", "load_runtimes"),
        row("Load Runtimes, with a cold page cache", "cold", "load_runtimes"),
        row("Snapshot, restore and Load Runtimes", "one"),
        row("Snapshot, restore and Load Runtimes, 10 at once", "ten"),
        row("First fork and Load Runtimes, 10 at once", "fork", "fork_1"),
        row("Fourth fork and Load Runtimes, 10 at once", "fork", "fork_4"),
        row("Create and run `true`", "interactive", "interactive_1", "true"),
        row("Create and run `true`, 10 at once", "burst", variant="10"),
        row("Create and run `true`, 50 at once", "large-burst", variant="50"),
        row("What a call adds to a command's own time", "exec", "latency"),
        row("List, write and read a file", "files"),
        row("One cycle, in a loop of 50", "cycles", "cycle", "50"),
        row("One cycle, in a loop of 500", "many-cycles", "cycle", "500"),
    ]
    user = "As an ordinary user"
    return {
        "snapshots": table([*docker_head("Snapshot and restore"), user], snapshots),
        "operations": table([*docker_head("Operation"), user], operations),
    }


def headline_tables() -> dict[str, str]:
    def row(label: str, name: str, stages: str = "total", variant: str | None = None) -> Row:
        return against_docker(label, name, stages, variant)[:-1]

    speed = medians(load("root", "speed"))
    rows = [
        row("Snapshot and restore an idle sandbox", "one", "snapshot restore"),
        row("Snapshot and restore a busy sandbox", "live", variant="marker"),
        row("Idle, with 20,000 new files", "size", variant="20000-files"),
        row("Busy, with 20,000 new files", "live", variant="20000-files"),
        row("Snapshot, restore, and start Python, Node.js and git", "one"),
        compared("Run `true`", speed["later command"], speed["docker command"]),
    ]
    return {"headline": table(docker_head("Operation"), rows)}


PARTS = {"floor": floor_tables, "procedures": procedure_tables, "headline": headline_tables}
page = PAGE.read_text()
for mark, text in PARTS[sys.argv[3]]().items():
    page, count = re.subn(f"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)", text, page, count=1)
    if count != 1:
        sys.exit(f"{PAGE} has no place for the table {mark}")
    print(text)
PAGE.write_text(page)
