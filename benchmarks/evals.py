"""Measures what sandfork spends on an attempt and on its diffs, and how a large run holds up.

usage: evals.py SANDFORK
"""

# mypy: disable-error-code="import-not-found, import-untyped"
import contextlib
import ctypes
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

SANDFORK = sys.argv[1]
WORK = "echo 1 >> given"
CHECK = "test -s given"


def sandfork(*words: str) -> str:
    return subprocess.run([SANDFORK, *words], check=True, capture_output=True, text=True).stdout


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def run_attempts(count: int) -> tuple[str, float, float]:
    """Returns the run, the milliseconds for each attempt, and the most memory in MiB."""
    write("experiments/x.toml", f"attempts = {count}\n[agent]\nkind = 'command'\nrun = '{WORK}'")
    with tempfile.TemporaryFile() as out:
        began = time.monotonic()
        process = subprocess.Popen(
            [SANDFORK, "eval", "--parallel", "1"], stdout=out, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        each = 1000 * (time.monotonic() - began) / count
    if status != 0:
        sys.exit("an attempt did not pass")
    return json.loads(sandfork("runs", "ls", "--json"))[-1]["id"], each, usage.ru_maxrss / 1024


def by_hand() -> float:
    """Returns the milliseconds that two bare `sandfork run` take for the work and the check."""
    began = time.monotonic()
    for command in (WORK, "true"):
        sandfork("run", "--network", "deny-all", "--", "sh", "-c", command)
    return 1000 * (time.monotonic() - began)


def seconds_to_open(page: Path) -> float:
    options = webdriver.ChromeOptions()
    for flag in ("headless", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(
        service=Service(shutil.which("chromedriver")), options=options
    ) as browser:
        began = time.monotonic()
        browser.get(page.as_uri())
        browser.get_screenshot_as_png()
        return time.monotonic() - began


def processor_seconds_of_children() -> float:
    """Waits for all descendants, since keepers and their children outlive the command."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_turns(prompts: list[str]) -> tuple[float, float]:
    """Returns the seconds of the whole command outside the agent's turns, and all processor time."""
    turns = "".join(f"[[turn]]\nprompt = {json.dumps(prompt)}\n" for prompt in prompts)
    write("evals/x/eval.toml", f"{turns}[[check]]\nrun = 'test -e src/app.js'")
    used = processor_seconds_of_children()
    began = time.monotonic()
    run = json.loads(sandfork("eval", "--json"))["run"]
    seconds = time.monotonic() - began
    used = processor_seconds_of_children() - used
    record = json.loads(Path(f".sandfork/runs/{run}/x/x/1/result.json").read_text())
    sandfork("runs", "rm", run)
    return seconds - sum(turn["duration_ms"] for turn in record["turns"]) / 1000, used


def adding(folder: str, count: int) -> str:
    """Returns a command that writes source files of 15 lines and 500 bytes, ten in each folder."""
    return (
        f"mkdir -p {folder}/{{1..{count // 10}}}; "
        "text=$(seq -f 'export const value%g = compute();' 15); "
        f'for file in {folder}/{{1..{count // 10}}}/{{0..9}}.js; do echo "$text" > $file; done'
    )


def measure_diffs() -> None:
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)
    write("experiments/x.toml", "[agent]\nkind = 'command'\nrun = 'bash'")
    write("evals/x/workspace/.gitignore", "node_modules/\n")
    write("evals/x/workspace/src/app.js", "")
    edit = "echo 1 >> src/app.js"
    run_turns([edit])
    for name, prompts in {
        "one turn that adds 20,000 files": [adding("added", 20_000)],
        "11,000 ignored files, and four edits": [
            f"{adding('node_modules', 11_000)}; {edit}",
            *[edit] * 3,
        ],
    }.items():
        seconds = statistics.median(run_turns(prompts)[0] for _ in range(3))
        print(f"{name}: {seconds:.2f} s outside the agent's turns")
    few, many = (
        statistics.median(run_turns([f"echo 1 > {n}" for n in range(count)])[1] for _ in range(3))
        for count in (30, 300)
    )
    print(f"300 small turns: {many:.2f} s of processor time, {many / few:.1f} times that of 30")


def measure_attempts() -> None:
    write("evals/x/workspace/given", "")
    write("evals/x/eval.toml", f"[[turn]]\nprompt = 'Go'\n[[check]]\nrun = '{CHECK}'")
    sandfork("runs", "rm", run_attempts(1)[0])
    for count in (100, 1000):
        run, each, memory = run_attempts(count)
        peer = statistics.median(by_hand() for _ in range(21))
        began = time.monotonic()
        sandfork("view", "--out", "page.html")
        writing = time.monotonic() - began
        print(
            f"{count} attempts: {each:.1f} ms each ({each / peer:.2f} of {peer:.1f} ms), "
            f"{memory:.1f} MiB; the report is written in {writing:.2f} s "
            f"and opens in {seconds_to_open(Path('page.html').resolve()):.2f} s"
        )
        sandfork("runs", "rm", run)


with tempfile.TemporaryDirectory(dir="/var/tmp") as project:
    os.chdir(project)
    write("sandfork.toml", "[environment]\nnetwork = 'deny-all'")
    measure_attempts()
    measure_diffs()
