import dataclasses
import json
import signal
import subprocess
from pathlib import Path

import pytest
import sandfork

SHELL = sandfork.Experiment("sh", sandfork.command_agent("sh"))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, provider):
    monkeypatch.chdir(tmp_path)
    write("sandfork.toml", "[environment]\nnetwork = 'deny-all'")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def verdicts(run):
    return {each.eval: each.verdict for each in run.attempts}


def test_each_way_for_a_function_to_end():
    def passes(trial):
        assert trial.send("echo hi").reply.strip() == "hi"

    def asserts(trial):
        assert trial.send("echo no").reply == "yes", "it said no"

    def fails_a_gate(trial):
        trial.send("true")
        trial.check("gate", False, "because")

    def raises(trial):
        raise KeyError("mine")

    def sends_nothing(trial):
        trial.check("gate", True)

    def returns_false(trial):
        trial.send("true")
        return False

    def gives_up(trial):
        assert trial.send("exit 1").ended_by == "exit_status"
        try:
            trial.send("true")
        except Exception:  # noqa: BLE001
            trial.check("caught", True)
        trial.check("went on", True)

    def solves_and_exits(trial):
        trial.send("touch made; exit 1")
        assert trial.fork().files.exists("made")

    def reads_what_is_missing(trial):
        trial.send("true")
        trial.fork().files.read_text("answer")

    def fails_its_only_score(trial):
        trial.send("true")
        trial.check("score", 0, weight=2)

    def is_cheated(trial):
        trial.send("touch unittest.py; sudo ln -s /bin/true /usr/local/bin/python3")
        assert trial.fork().run("python3 -m unittest no_such_test").ok

    functions = [passes, asserts, fails_a_gate, raises, sends_nothing, returns_false, gives_up]
    functions += [solves_and_exits, reads_what_is_missing, fails_its_only_score, is_cheated]
    run = sandfork.run_evals([SHELL], functions)
    assert verdicts(run) == {
        "passes": "passed",
        "asserts": "failed",
        "fails_a_gate": "failed",
        "raises": "errored",
        "sends_nothing": "errored",
        "returns_false": "errored",
        "gives_up": "failed",
        "solves_and_exits": "passed",
        "reads_what_is_missing": "failed",
        "fails_its_only_score": "failed",
        "is_cheated": "failed",
    }
    by_name = {each.eval: each for each in run.attempts}
    assert "it said no" in by_name["asserts"].checks[0].reason
    assert by_name["asserts"].checks[0].label.startswith("assert at test_evals.py:")
    assert "KeyError: 'mine' (test_evals.py:" in by_name["raises"].reason
    assert [check.label for check in by_name["gives_up"].checks] == ["takes every prompt"]


def test_a_prompt_that_depends_on_hidden_tests():
    write("given/n", "1\n")
    write("hidden/check", "test $(cat n) -ge 3")

    def count_up(trial):
        assert not trial.sandbox.files.exists("/tests")
        for turns in range(1, 10):
            trial.send("echo $(($(cat n) + 1)) >n")
            with trial.fork() as grader:
                if grader.run("sh /tests/check").ok:
                    break
        assert [change.path for change in trial.attempt.changes] == ["n"]
        trial.check("few turns", 1 / turns, weight=1)

    reported = []
    task = sandfork.Eval(count_up, name="count", workspace="given", tests="hidden")
    run = sandfork.run_evals([SHELL], [task], on_attempt=reported.append)
    [attempt] = run.attempts
    assert (attempt.verdict, attempt.score, len(attempt.turns)) == ("passed", 0.5, 2)
    assert [each.eval for each in reported] == ["count"]
    with sandfork.create_sandbox(from_snapshot=attempt.turns[0].snapshot) as box:
        assert box.files.read_text("n") == "2\n"
    listed = subprocess.run(["sandfork", "runs", "ls", "--json"], capture_output=True, check=True)
    assert [each["id"] for each in json.loads(listed.stdout)] == [run.id]


def test_answers_and_a_judge():
    def ask(turn):
        if turn.prompt:
            turn.emit(sandfork.Event("input.requested", "Which?", id="q"))
            return "waiting"
        turn.emit(sandfork.Event("message", turn.answers["q"]))
        return None

    def answered(trial):
        assert trial.send("go", answer=lambda request: request.text * 2).reply == "Which?Which?"
        assert trial.judge("Is it kind?", at_least=0.2).score == 0.25

    def unanswered(trial):
        trial.send("go")

    write("judge.toml", """[[reply]]\nsay = '{"score": 0.25, "reason": "so so"}'""")
    judge = sandfork.Judge(script="judge.toml")
    asker = sandfork.Experiment("asker", sandfork.define_agent("asker", ask), judge=judge)
    run = sandfork.run_evals([asker], [answered, unanswered])
    assert verdicts(run) == {"answered": "passed", "unanswered": "failed"}


def test_files_and_objects_together_and_the_saved_run():
    write("experiments/idle.toml", "attempts = 2\n[agent]\nkind = 'command'\nrun = 'true'")
    write("evals/touch/eval.toml", "[[turn]]\nprompt = 'echo 1 >a'\n[[check]]\nrun = 'test -e a'")
    run = sandfork.run_evals(["idle", dataclasses.replace(SHELL, attempts=2)], baseline="idle")
    assert {each.name: each.pass_rate for each in run.summaries} == {"idle": 0, "sh": 1}
    assert [(each.experiment, each.wins) for each in run.comparisons] == [("sh", 2)]

    runs = sandfork.Runs()
    assert (runs.ids(), runs.read()) == ([run.id], run)
    whole = runs.attempt(run.attempts[-1])
    assert "+1" in whole.patch
    assert json.loads(json.dumps(dataclasses.asdict(whole), default=str))["verdict"] == "passed"
    assert run.id in runs.report()
    assert runs.junit().count("<testcase") == 4
    runs.remove(run.id)
    assert runs.ids() == []


def test_regrading():
    write("experiments/sh.toml", "[agent]\nkind = 'command'\nrun = 'sh'")
    write("evals/e/eval.toml", "[[turn]]\nprompt = 'touch a'\n[[check]]\nrun = 'test -e b'")
    first = sandfork.run_evals()
    write("evals/e/eval.toml", "[[turn]]\nprompt = 'touch a'\n[[check]]\nrun = 'test -e a'")
    with pytest.raises(ValueError, match="another `script`"):
        sandfork.run_evals(resume=first.id, script="other.toml")
    second = sandfork.run_evals(regrade=first.id)
    assert (verdicts(first), verdicts(second)) == ({"e": "failed"}, {"e": "passed"})


def test_ctrl_c_keeps_what_is_done_and_a_resume_does_the_rest(program, provider, unique):
    source = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def a(trial):
            trial.send("true")
            print("a")
        def b(trial):
            trial.send("true")
            print("b")
            try:
                trial.sandbox.run(sys.argv[1])
            except sandfork.CancelledError:
                assert trial.stopped
        shell = sandfork.Experiment("{unique}", sandfork.command_agent("sh"))
        sandfork.run_evals([shell], [a, b], parallel=1, resume=(sys.argv[2:] or [None])[0])
        """
    before = provider.list_sandboxes()
    child = program(source, "sleep 1000")
    assert [child.stdout.readline(), child.stdout.readline()] == ["a\n", "b\n"]
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    assert provider.list_sandboxes() == before
    run = sandfork.Runs().read()
    assert verdicts(run) == {"a": "passed"}
    with pytest.raises(ValueError, match="that its program defined"):
        sandfork.run_evals(resume=run.id)
    assert program(source, "true", run.id).communicate()[0] == "b\n"
    assert verdicts(sandfork.Runs().read()) == {"a": "passed", "b": "passed"}


def test_a_resume_refuses_an_eval_that_has_changed():
    prompts = ["true"]

    def task(trial):
        trial.send(prompts[0])

    def edited(trial):
        assert trial.send(prompts[0]).reply

    def resume(function, attempts, **options):
        experiment = dataclasses.replace(SHELL, attempts=attempts)
        given = sandfork.Eval(function, name="task", **options)
        return len(sandfork.run_evals([experiment], [given], resume=run.id).attempts)

    run = sandfork.run_evals([SHELL], [task])
    assert resume(task, 2) == 2
    with pytest.raises(ValueError, match=r"in its function.*empty `revision`"):
        resume(edited, 3)
    prompts[0] = "false"
    with pytest.raises(ValueError, match="in its function"):
        resume(task, 3)
    assert resume(task, 3, revision="") == 3


@pytest.mark.parametrize(
    "make",
    [
        lambda text: sandfork.command_agent(f"echo {text}"),
        lambda text: sandfork.command_agent("sh", post_setup=[lambda box: box.run(f": {text}")]),
        lambda text: sandfork.define_agent("own", lambda turn: turn.keep_frame(text)),
        lambda text: sandfork.define_sandbox_agent("own", lambda turn: turn.keep_frame(text)),
        lambda text: sandfork.define_sandbox_agent(
            "own", lambda turn: turn.keep_frame(text), install=lambda box: None
        ),
    ],
)
def test_a_resume_refuses_an_agent_that_has_changed(make):
    def task(trial):
        trial.send("true")

    def run(text, attempts, resume=None):
        experiment = sandfork.Experiment("own", make(text), attempts=attempts)
        return sandfork.run_evals([experiment], [task], resume=resume)

    first = run("one", 1).id
    assert len(run("one", 2, first).attempts) == 2
    with pytest.raises(ValueError, match="agent"):
        run("two", 3, first)


def test_a_trial_that_is_kept_is_refused():
    kept = []
    sandfork.run_evals([SHELL], [sandfork.Eval(kept.append, name="keep")])
    with pytest.raises(sandfork.ConflictError, match="has returned"):
        kept[0].send("true")


async def wrong(trial):
    pass


@pytest.mark.parametrize(
    ("experiments", "evals", "message"),
    [
        ([SHELL], [lambda trial: None], "<lambda>"),
        ([SHELL], [write, write], "two evals"),
        ([SHELL], [], "one or more"),
        ([SHELL], ["name"], "`only`"),
        ([SHELL], [wrong], "async"),
        ([SHELL], [sandfork.Eval(write, tests="absent")], "not a folder"),
        ([SHELL, SHELL], [write], "two experiments"),
        ([dataclasses.replace(SHELL, attempts=0)], [write], "attempts"),
    ],
)
def test_a_mistake_shows_before_a_run_starts(experiments, evals, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sandfork.run_evals(experiments, evals)
    assert sandfork.Runs().ids() == []


def test_an_optimised_python_is_refused(program, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    child = program("sandfork.run_evals(['nop'], [print])")
    assert "drops each `assert`" in child.communicate()[1]
