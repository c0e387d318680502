"""A mock service's sandbox, which is backed by a local one so that commands really run."""

import os
import secrets
import subprocess
import time
from dataclasses import dataclass, field


class Failed(Exception):
    pass


def attempt(*words, stdin=b""):
    command = [os.environ["SANDFORK_PROGRAM"], *words]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def sandfork(*words, stdin=b""):
    result = attempt(*words, stdin=stdin)
    if result.returncode != 0:
        raise Failed(result.stderr.decode(errors="replace"))
    return result.stdout


def policy_flags(is_open, allow=(), deny=()):
    flags = ["--network", "allow-all" if is_open else "deny-all"]
    return flags + [f"--allow={each}" for each in allow] + [f"--deny={each}" for each in deny]


@dataclass
class Machine:
    local: str
    # The service keeps its own record of the sandbox here.
    facts: dict
    id: str = field(default_factory=lambda: "i" + secrets.token_hex(8))
    created: float = field(default_factory=time.time)
    is_running: bool = True

    def run(self, argv, *, user=None, env=None, cwd=None, stdin=b""):
        flags = [f"--env={name}={value}" for name, value in (env or {}).items()]
        flags += ["--user", user] if user else []
        flags += ["--cwd", cwd or "/home/user"] + (["-i"] if stdin else [])
        result = attempt("exec", *flags, self.local, "--", *argv, stdin=stdin)
        if result.returncode == 125 and result.stderr.startswith(b"sandfork: "):
            raise Failed(result.stderr.decode(errors="replace"))
        return result

    def read(self, path):
        """Returns None if there is no such file."""
        result = attempt("cp", f"{self.local}:{path}", "-")
        return result.stdout if result.returncode == 0 else None

    def write(self, path, content):
        sandfork("cp", "-", f"{self.local}:{path}", stdin=content)

    def stop(self):
        self.is_running = False
        sandfork("stop", self.local)

    def start(self):
        sandfork("start", self.local)
        self.is_running = True

    def set_policy(self, is_open, allow=(), deny=()):
        sandfork("network", self.local, *policy_flags(is_open, allow, deny))

    def host_port(self, port):
        return int(sandfork("port", self.local, str(port)).rsplit(b":", 1)[1])
