"""`sandfork eval --ray`."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest
import sandfork
from machines import KEY, content_of, wait_until

OTHER_KEY = "token-in-env-77c2e9d41a"
ASK = """curl -sf -H "Authorization: $MODEL_KEY" $MODEL_KEY_URL >>answers"""


class Project:
    def __init__(self, folder, cluster, repository):
        self.folder = folder
        self.on_ray = ["--ray", cluster.address, "--registry", repository]
        self.variables = {
            "MODEL_KEY": KEY,
            "OTHER_KEY": OTHER_KEY,
            "SANDFORK_PYTHON": sys.executable,
        }

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def start(self, *words):
        with open(self.folder.parent / "stderr", "w") as stderr:
            return subprocess.Popen(
                ["sandfork", *words],
                cwd=self.folder,
                env={**os.environ, **self.variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
            )

    @property
    def stderr(self):
        return (self.folder.parent / "stderr").read_text()

    def finish(self, process, status=0, input=""):
        stdout = process.communicate(input, timeout=600)[0]
        assert process.returncode == status, self.stderr
        return stdout

    def run(self, *words, status=0, input=""):
        return self.finish(self.start(*words), status, input)

    def eval(self, *words, status=0):
        return json.loads(self.run("eval", "--json", *words, status=status))

    def records(self, run="*"):
        files = self.folder.glob(f".sandfork/runs/{run}/*/*/*/result.json")
        return [json.loads(file.read_text()) for file in sorted(files)]


def an_eval(*prompts, check="true"):
    turns = "".join(f"[[turn]]\nprompt = '''{prompt} '''\n" for prompt in prompts)
    return f"{turns}[[check]]\nrun = '''{check} '''\n"


def a_shell(attempts, more=""):
    return f"attempts = {attempts}\n{more}\n[agent]\nkind = 'command'\nrun = 'sh -e'\n"


@pytest.fixture
def project(tmp_path, store, cluster, repository, model):
    project = Project(tmp_path / "project", cluster, repository)
    settings = f"""[environment]
        image = "base"
        network = "deny-all"
        prepare = ["echo prepared >note"]
        secrets = ["MODEL_KEY@{model.url}"]
        env = {{ TOKEN = "${{OTHER_KEY}}" }}"""
    project.write({"sandfork.toml": settings})
    yield project
    for node in cluster.nodes:
        assert leftovers(node) == []


@pytest.fixture
def add_node(cluster):
    added = []
    yield lambda user: added.append(cluster.add(user)) or added[-1]
    for node in added:
        cluster.remove(node)


def leftovers(node):
    provider = sandfork.Provider(home=node.home)
    snapshots = [each for each in provider.list_snapshots() if each.name.startswith("run-")]
    return [*snapshots, *provider.list_sandboxes(), *node.home.glob("attempts/*")]


def test_200_attempts_on_three_nodes_of_which_one_is_killed(
    project, cluster, add_node, registry, repository, model
):
    third = add_node("third")
    names = ["a", "b", "c", "d"]
    project.write({"experiments/shell.toml": a_shell(50)})
    for name in names:
        passes = '[ "$TOKEN" ] && [ "$(cat name)" != d ] && [ -s answers ]'
        project.write(
            {
                f"evals/{name}/eval.toml": an_eval(ASK, check=passes),
                f"evals/{name}/workspace/name": name,
            }
        )
    # With every CPU of the cluster waiting for the model, we know what the node has under way.
    model.hold_after = 100
    process = project.start("eval", "--json", *project.on_ray)
    wait_until(lambda: model.requests == 106 or process.poll() is not None, 600)
    assert len(sandfork.Provider(home=third.home).list_sandboxes()) == 2, project.stderr
    cluster.kill(third)
    model.released.set()
    run = json.loads(project.finish(process, status=1))

    wanted = [
        (name, n, "failed" if name == "d" else "passed") for name in names for n in range(1, 51)
    ]
    for attempts in run["attempts"], project.records():
        assert (
            sorted((each["eval"], each["attempt"], each["verdict"]) for each in attempts) == wanted
        )
    assert len(re.findall(r"^(?:passed|failed) ", project.stderr, re.MULTILINE)) == 200
    # Just the two that were lost were made again, and each record is of a request of its own.
    assert model.requests == 202
    patches = project.folder.glob(".sandfork/runs/*/shell/*/*/diff.patch")
    answers = {
        (file.parts[-3], int(file.parts[-2])): file.read_text().split()[-1][1:] for file in patches
    }
    assert len(set(answers.values())) == 200

    starts = {record["base"] for record in project.records()}
    # A layer is a blob on those below it. Two that were made in one tick can have the same blob.
    stacks = [tuple(registry.layers(repository, start)) for start in starts]
    chains = {stack[: top + 1] for stack in stacks for top in range(len(stack))}
    uses = Counter(chain[-1] for chain in chains)
    layers = set(uses)
    for node in "head", "second", "third":
        fetched = Counter(
            blob for user, blob in registry.downloads(repository) if user == node and blob in layers
        )
        assert Counter(layers) <= fetched <= uses
    uploads = Counter(registry.uploads(repository))
    assert uploads <= uses | Counter(set(uploads))
    assert "driver" not in dict(registry.downloads(repository))

    # The first attempts were made on all three nodes, the dead one too.
    for attempt in run["attempts"]:
        if attempt["attempt"] <= 3:
            shown = project.run("shell", attempt["snapshots"][0], input="cat note answers")
            assert shown == f"prepared\n{answers[attempt['eval'], attempt['attempt']]}\n"
    assert not layers & {blob for user, blob in registry.downloads(repository) if user == "driver"}

    in_registry = registry.content()
    assert b"only in the image" in in_registry
    for text in in_registry, cluster.logs(), content_of(project.folder), project.stderr.encode():
        assert KEY.encode() not in text
        assert OTHER_KEY.encode() not in text
    assert KEY.encode() not in content_of(cluster.folder)


def without_ids_and_times(text):
    text = re.sub(r"(snap|talk|only)-[0-9a-f]{16}|\d{8}-\d{6}-[0-9a-f]{4}", "ID", text)
    return re.sub(r'(_ms\\?": ?)[-+.\de]+', r"\1TIME", text)


def all_of(project, run):
    folder = project.folder / ".sandfork/runs" / run["run"]
    project.run("view", run["run"], "--out", folder / "report.html")
    files = {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}
    # The report names each attempt by its path in hexadecimal, which begins with the run's id.
    files["report.html"] = files["report.html"].replace(run["run"].encode().hex(), "ID")
    return {
        name: without_ids_and_times(text) for name, text in {**files, "": json.dumps(run)}.items()
    }


def test_the_records_and_the_report_are_those_of_a_local_run(project):
    ask_the_script = """curl -sf $OPENAI_BASE_URL/chat/completions -d '{"messages": []}'"""
    # The rest of the response differs each time, and would be in the patch.
    ask_the_script += " | grep -o From-the-script >reply"
    project.write(
        {
            "experiments/shell.toml": a_shell(1, "evals = ['*s']\n[judge]\nscript = 'judge.toml'"),
            "experiments/eager.toml": a_shell(3, "evals = ['scripted']\nearly_exit = true"),
            "judge.toml": """[[reply]]\nsay = '{"score": 0.75, "reason": "Fair."}'""",
            "../outside.toml": "[[reply]]\nsay = 'From-the-script'",
            "evals/turns/eval.toml": an_eval(
                "echo 1 >a; echo said", "echo 2 >>a; echo noted >&2", check="/tests/check"
            )
            + "[[check]]\njudge = 'It is tidy.'",
            "common/check": f'[ "$TOKEN" = {OTHER_KEY} ] && cat a',
            "evals/scripted/eval.toml": an_eval(
                ask_the_script, check="grep -o From-the-script reply"
            )
            + "output = 'From-the-script'",
            "evals/fails/eval.toml": an_eval("rm note", check="cat note"),
            "evals/errors/eval.toml": an_eval("true") + "[environment]\nprepare = ['exit 7']",
            "evals/exits/eval.toml": an_eval("no-such-program", check="test -e made"),
            "evals/harbors/task.toml": "[environment]\ndocker_image = 'base'\n[verifier]\nenv = { K = '${OTHER_KEY}' }",
            "evals/harbors/instruction.md": "echo 1 >/reward",
            "evals/harbors/tests/test.sh": '[ "$K" ] && cat /reward >/logs/verifier/reward.txt',
        }
    )
    (project.folder / "common/check").chmod(0o755)
    (project.folder / "evals/turns/tests").symlink_to("../../common")
    options = ["--script", "../outside.toml", "--baseline", "eager"]
    here = project.eval(*options, status=2)
    there = project.eval(*options, *project.on_ray, status=2)
    assert [(each["eval"], each["verdict"]) for each in there["attempts"]] == [
        ("scripted", "passed"),
        ("scripted", "skipped"),
        ("scripted", "skipped"),
        ("errors", "errored"),
        ("exits", "failed"),
        ("fails", "failed"),
        ("harbors", "passed"),
        ("turns", "passed"),
    ]
    assert all_of(project, there) == all_of(project, here)


def test_any_turn_can_be_opened_continued_regraded_and_exported(project, store):
    project.write(
        {
            "experiments/shell.toml": a_shell(1),
            "evals/a/eval.toml": an_eval("echo 1 >log", "echo 2 >>log"),
        }
    )
    runs = [project.eval(*project.on_ray) for _ in range(3)]
    # Each use is the first of its snapshots, so each has to fetch them.
    first, second = runs[0]["attempts"][0]["snapshots"]
    assert project.run("diff", second) == "A /workspace/log\n"
    assert "\n1\n" in project.run("continue", first, f"{ASK}; cat log")

    project.write({"evals/a/eval.toml": an_eval("true", check="tail -n1 log; false")})
    regraded = project.eval("--regrade", runs[1]["run"], status=1)
    assert regraded["attempts"][0]["checks"][0]["stdout"] == "2\n"

    project.run("runs", "export", runs[2]["run"], "../run.tar")
    project.run(
        "runs", "rm", *(each["id"] for each in json.loads(project.run("runs", "ls", "--json")))
    )
    assert [each for each in store.list_snapshots() if each.name.startswith("run-")] == []
    imported = project.run("runs", "import", "../run.tar").strip()
    last = project.records(imported)[0]["turns"][1]["snapshot"]
    assert project.run("shell", last, input="cat log") == "1\n2\n"


def test_ctrl_c_ends_the_attempts_on_the_nodes_and_resume_makes_them(project, cluster, model):
    project.write({"experiments/shell.toml": a_shell(8), "evals/a/eval.toml": an_eval("true", ASK)})
    model.hold_after = 2
    process = project.start("eval", "--json", *project.on_ray)
    wait_until(lambda: model.requests == 6 and len(project.records()) == 2)
    process.send_signal(signal.SIGINT)
    run = json.loads(project.finish(process, status=-signal.SIGINT))
    assert len(run["attempts"]) == 2
    wait_until(lambda: not any(map(leftovers, cluster.nodes)))

    model.released.set()
    run = project.eval("--resume", run["run"], *project.on_ray)
    assert [each["verdict"] for each in run["attempts"]] == ["passed"] * 8
    assert model.requests == 12


def test_an_attempt_that_is_lost_again_and_again_is_errored(project, cluster, model):
    project.write({"experiments/shell.toml": a_shell(1), "evals/a/eval.toml": an_eval("true", ASK)})
    model.hold_after = 0
    process = project.start("eval", "--json", *project.on_ray)
    for tries in range(1, 5):
        wait_until(lambda tries=tries: model.requests == tries)
        (pid,) = cluster.processes(b"sandfork-heavy\0--node\0")
        os.kill(pid, signal.SIGKILL)
    (attempt,) = json.loads(project.finish(process, status=2))["attempts"]
    assert attempt["verdict"] == "errored"
    assert "lost 4 times" in attempt["reason"]

    # A node's next attempt clears up after those.
    assert any(map(leftovers, cluster.nodes))
    project.write({"experiments/shell.toml": a_shell(4)})
    process = project.start("eval", *project.on_ray)
    wait_until(lambda: model.requests == 8)
    model.released.set()
    project.finish(process)


def test_a_node_that_cannot_fetch_is_left_out(project, add_node):
    broken = add_node("stranger")
    project.write(
        {"experiments/shell.toml": a_shell(12), "evals/a/eval.toml": an_eval("sleep 0.5")}
    )
    run = project.eval(*project.on_ray)
    assert [each["verdict"] for each in run["attempts"]] == ["passed"] * 12
    assert (
        len(re.findall(rf"left out the node .*{broken.id[:8]}.*skopeo login", project.stderr)) == 1
    )


def test_a_turn_that_no_image_can_hold_keeps_its_verdict(project):
    project.write(
        {"experiments/shell.toml": a_shell(1), "evals/a/eval.toml": an_eval("true", ">.wh.a")}
    )
    (attempt,) = project.eval(*project.on_ray)["attempts"]
    assert (attempt["verdict"], len(attempt["snapshots"])) == ("passed", 1)
    assert "cannot be opened" in project.stderr


def test_a_template_that_no_image_can_hold_errors_only_its_own_attempts(project):
    project.write(
        {
            "experiments/shell.toml": a_shell(1),
            "evals/a/eval.toml": an_eval("true"),
            "evals/a/workspace/.wh.a": "",
            "evals/b/eval.toml": an_eval("true"),
        }
    )
    attempts = project.eval(*project.on_ray, status=2)["attempts"]
    assert [attempt["verdict"] for attempt in attempts] == ["errored", "passed"]


def test_without_a_login_the_run_ends_and_can_be_resumed(project, registry):
    project.write({"experiments/shell.toml": a_shell(2), "evals/a/eval.toml": an_eval("true")})
    project.variables["REGISTRY_AUTH_FILE"] = registry.login("stranger")
    project.run("eval", *project.on_ray, status=2)
    assert "skopeo login" in project.stderr
    run = re.search(r"--resume (\S+)", project.stderr)[1]

    del project.variables["REGISTRY_AUTH_FILE"]
    assert len(project.eval("--resume", run, *project.on_ray)["attempts"]) == 2


def test_a_short_outage_of_every_node_costs_no_attempt(project, registry, model):
    project.write({"experiments/shell.toml": a_shell(4), "evals/a/eval.toml": an_eval(ASK)})
    with registry.shutting_out("head", "second"):
        process = project.start("eval", "--json", *project.on_ray)
        wait_until(lambda: "left out the node" in project.stderr or process.poll() is not None)
    run = json.loads(project.finish(process))
    assert [each["verdict"] for each in run["attempts"]] == ["passed"] * 4
    assert model.requests == 4


def test_an_experiment_that_no_node_can_read_errors_alone(project, model):
    # The command's /proc/self/cwd is the project, and no node's is.
    script = "/proc/self/cwd/judge.toml"
    project.write(
        {
            "judge.toml": """[[reply]]\nsay = '{"score": 1, "reason": "Good."}'""",
            "experiments/bad.toml": a_shell(3, f"[judge]\nscript = '{script}'"),
            "experiments/good.toml": a_shell(3),
            "evals/a/eval.toml": an_eval(ASK),
        }
    )
    run = project.eval(*project.on_ray, status=2)
    for each in run, project.eval("--resume", run["run"], *project.on_ray, status=2):
        assert [attempt["verdict"] for attempt in each["attempts"]] == ["errored"] * 3 + [
            "passed"
        ] * 3
        assert script in each["attempts"][0]["reason"]
    assert model.requests == 3
    assert "left out the node" not in project.stderr


def test_an_order_does_not_wait_for_a_node_that_has_gone(
    project, cluster, add_node, registry, model
):
    third = add_node("third")
    project.write({"experiments/shell.toml": a_shell(3), "evals/a/eval.toml": an_eval(ASK)})
    model.hold_after = 0
    with registry.shutting_out("head", "second"):
        process = project.start("eval", "--json", *project.on_ray)
        # Two attempts fill the only fit node. The third, which the others refuse, is kept for it.
        wait_until(lambda: model.requests == 2 and project.stderr.count("left out the node") == 2)
    cluster.kill(third)
    model.released.set()
    run = json.loads(project.finish(process))
    assert [each["verdict"] for each in run["attempts"]] == ["passed"] * 3


def test_no_symlink_takes_a_file_out_of_the_project(project, cluster, model):
    project.write(
        {
            "../private/key": "only on this machine",
            ".env": "only on this machine",
            "experiments/shell.toml": a_shell(1),
            "evals/a/task.toml": "[environment]\ndocker_image = 'base'",
            "evals/a/instruction.md": ASK,
            "evals/a/tests/test.sh": "echo 1 >/logs/verifier/reward.txt",
        }
    )
    (project.folder / "evals/a/tests/out").symlink_to("../../../../private")
    (project.folder / "evals/a/tests/in").symlink_to("../../../.env")
    model.hold_after = 0
    process = project.start("eval", *project.on_ray)
    wait_until(lambda: model.requests == 1 or process.poll() is not None)
    sent = b"".join(content_of(node.home / "attempts") for node in cluster.nodes)
    model.released.set()
    project.finish(process)
    assert b"reward.txt" in sent
    assert b"only on this machine" not in sent

    (project.folder / "evals/a/solution").symlink_to("../../../private")
    project.run("eval", *project.on_ray, status=2)
    assert "solution' leads out of the project by a symlink" in project.stderr


@pytest.mark.parametrize(
    ("words", "variables", "message"),
    [
        ("--ray auto", {}, "give --registry"),
        ("--registry localhost/a", {}, "goes with --ray"),
        ("--ray auto --registry me/public", {}, "is not a repository"),
        ("--ray auto --regrade 2", {"SANDFORK_REGISTRY": "localhost/a"}, "leave out --ray"),
        ("--ray auto --registry localhost/a --script s.toml --record r", {}, "cannot use --ray"),
        ("--ray 127.0.0.1:1 --registry localhost/a", {}, "connect to Ray at '127.0.0.1:1'"),
        ("--ray local --registry localhost/a", {}, "give HOST:PORT, or auto"),
        (
            "--ray auto --registry localhost/a",
            {"SANDFORK_PYTHON": "false"},
            "packages sandfork and ray",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(project, words, variables, message):
    project.write(
        {
            "experiments/shell.toml": a_shell(1),
            "evals/a/eval.toml": an_eval("true"),
            "s.toml": "[[reply]]\nsay = 'x'",
        }
    )
    project.variables.update(variables)
    project.run("eval", *words.split(), status=2)
    assert message in project.stderr
    assert not (project.folder / ".sandfork").exists()
