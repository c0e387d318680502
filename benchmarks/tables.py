"""Turns the results that scripts/bench has saved into the tables of a page.

Each table replaces what stands between `<!-- NAME -->` and `<!-- end -->`.

usage: tables.py RESULTS PAGE floor|procedures|live|headline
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
        row(
            "Create from a snapshot, with `--trust-host-ca`",
            "restore with trust-host-ca",
            "The same without it",
            "restore without trust-host-ca",
        ),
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


def results_in(who: str, name: str, provider: str, variant: str | None) -> list[Any]:
    results = load(who, name)["results"]
    return [each for each in results if (each["provider"], each["variant"]) == (provider, variant)]


def median_in(who: str, name: str, provider: str, variant: str | None, stages: str) -> float | None:
    """Returns the median of the sum of those stages, or None if the provider took no part."""
    sums = [
        sum(trial["stages"][f"{stage}_ms"] for stage in stages.split())
        for result in results_in(who, name, provider, variant)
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
    ]

    def rate(who: str, variant: str) -> str:
        cycle = median_in(who, "many-cycles", "local", variant, "cycle")
        return figure(1000 / cycle) if cycle else ""

    ahead = [
        [*row(label, name, "snapshot restore"), rate("root", variant), rate("user", variant)]
        for label, name, variant in (("None", "one", "500"), ("Two", "ahead", "500-ahead"))
    ]
    user = "As an ordinary user"
    return {
        "snapshots": table([*docker_head("Snapshot and restore"), user], snapshots),
        "ahead": table(
            [*docker_head("Started ahead"), user, "Cycles a second", "As an ordinary user"], ahead
        ),
        "operations": table([*docker_head("Operation"), user], operations),
    }


def live_rows(case: str, name: str, variant: str, labels: dict[str, str]) -> list[Row]:
    """Returns a row for each stage that `labels` names. Only the first row names the case."""

    def cell(who: str, provider: str, stage: str) -> str:
        for result in results_in(who, name, provider, variant):
            if summary := result["stages"].get(stage):
                unit = summary["unit"]
                value = summary[f"median_{unit.lower()}"]
                return f"{value:.0f}" if unit == "snapshots" else f"{figure(value)} {unit}"
        return ""

    rows: list[Row] = []
    for stage, label in labels.items():
        ours, docker = (cell("root", each, stage) for each in ("local", "docker"))
        is_time = ours.endswith(" ms")
        times = against_docker(label, name, stage, variant)[3] if is_time else ""
        rows.append(
            ["" if rows else case, label, ours, docker, times, cell("user", "local", stage)]
        )
    return rows


def live_tables() -> dict[str, str]:
    call = {"snapshot": "Snapshot", "freeze": "Freeze"}
    idle = "Snapshot, against an idle one"
    unchanged = {
        "unchanged_snapshot": "Snapshot",
        "unchanged_snapshot_ratio": idle,
        "unchanged_disk": "More disk",
    }
    changed = call | {"snapshot_ratio": idle}
    copy = call | {"snapshot_ratio": "Snapshot, against a plain copy"}
    writer = {"first_freeze": "Freeze of the first snapshot", "freeze": "Freeze of a later one"}
    rename = {"rename": "Rename", "rename_freeze": "Freeze of the rename"} | call
    history = {
        "taken": "Snapshots taken",
        "disk": "More disk",
        "restore": "Restore of the newest",
        "restore_ratio": "That restore, against one of a small file",
        "middle_restore": "Restore of the middle one",
        "oldest_restore": "Restore of the oldest",
    }
    churn = {"disk": "Disk at the end", "disk_peak": "Disk at the peak"}
    work = {
        "files_ratio": "Work on 20,000 files, against no snapshot",
        "writes_ratio": "Small writes to one file, against no snapshot",
    }
    replaced = "100 snapshots that replace each other, after"
    cases = [
        ("None of 100,000 files changed", "live-changes", "100000-files", unchanged),
        ("10 of 100,000 files changed", "live-changes", "100000-files", changed),
        ("10 of 1,000,000 files changed", "million", "1000000-files", changed),
        ("20,000 new files", "live-copy", "20000-files", copy),
        ("A new 1 GiB file", "live-copy", "1G", copy),
        ("A steady writer in 20,000 new files", "live-writer", "20000-files", writer),
        ("A steady writer in a new 1 GiB file", "live-writer", "1G", writer),
        ("A directory of 20,000 files renamed", "live-rename", "20000-files", rename),
        ("Up to 50 snapshots, after small writes to 1 GiB", "live-history", "50x1G", history),
        (f"{replaced} small writes to 50 MB", "live-churn", "100x50MB", churn),
        (f"{replaced} rewrites of 50 MB", "live-churn", "100x50MB-rewritten", churn),
        ("Work after a snapshot", "live-work", "20000-files", work),
    ]
    if not (RESULTS / "root" / "million.json").exists():
        cases = [case for case in cases if case[1] != "million"]
    head = ["Busy sandbox", *docker_head("Figure"), "As an ordinary user"]
    return {"live": table(head, [row for case in cases for row in live_rows(*case)])}


def headline_tables() -> dict[str, str]:
    def row(label: str, name: str, stages: str = "total", variant: str | None = None) -> Row:
        return against_docker(label, name, stages, variant)[:-1]

    speed = medians(load("root", "speed"))
    rows = [
        row("Snapshot and restore an idle sandbox", "one", "snapshot restore"),
        row("Snapshot and restore a busy sandbox", "live", variant="marker"),
        row("Idle, with sandboxes started ahead", "ahead"),
        row("Idle, with 20,000 new files", "size", variant="20000-files"),
        row("Busy, with 20,000 new files", "live", variant="20000-files"),
        row("Snapshot, restore, and start Python, Node.js and git", "one"),
        compared("Run `true`", speed["later command"], speed["docker command"]),
    ]
    return {"headline": table(docker_head("Operation"), rows)}


PARTS = {
    "floor": floor_tables,
    "procedures": procedure_tables,
    "live": live_tables,
    "headline": headline_tables,
}
page = PAGE.read_text()
for mark, text in PARTS[sys.argv[3]]().items():
    page, count = re.subn(f"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)", text, page, count=1)
    if count != 1:
        sys.exit(f"{PAGE} has no place for the table {mark}")
    print(text)
PAGE.write_text(page)
