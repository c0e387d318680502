import functools
import os
import subprocess

import pytest
import sandfork

pytestmark = pytest.mark.usefixtures("provider")


def test_a_function_prepares_once(unique, capsys):
    def install(box):
        print("preparing")
        box.files.write("made", box.files.read_text("first") + unique)

    for _ in range(2):
        environment = sandfork.Environment(prepare=["echo 1 >first", install], network="deny-all")
        with environment.create_sandbox(env={"A": "2"}) as box:
            assert box.run("cat made; echo $A").stdout == f"1\n{unique}2\n"
            assert box.info().network.mode == "deny-all"
    assert capsys.readouterr().out == "preparing\n"


def test_steps_with_arguments_or_a_revision(unique):
    def write(text, box):
        box.files.write("a", text)

    def content(step):
        with sandfork.Environment(prepare=step, env={"A": unique}).create_sandbox() as box:
            return box.files.read_text("a")

    assert [content(functools.partial(write, text)) for text in "12"] == ["1", "2"]
    assert [content(sandfork.Step(functools.partial(write, n), "v1")) for n in "34"] == ["3", "3"]
    with pytest.raises(TypeError, match="Step"):
        sandfork.Environment(prepare=[1])


def content_of(environment, **keywords):
    with environment.create_sandbox(**keywords) as box:
        return box.files.read_text("v")


def test_a_function_is_keyed_by_what_it_sees_when_it_runs(unique):
    def writing(v):
        return lambda b: b.files.write("v", v)

    env = {"A": unique}
    late = [sandfork.Environment(prepare=lambda b: b.files.write("v", v), env=env) for v in "12"]  # noqa: B023
    assert [content_of(each) for each in late] == ["2", "2"]
    assert [content_of(sandfork.Environment(prepare=writing(v), env=env)) for v in "12"] == [
        "1",
        "2",
    ]

    environment = sandfork.Environment(prepare=lambda b: b.files.write("v", later), env=env)
    for later in "343":
        assert content_of(environment) == later


PROGRAM = """
    import os
    class Files:
        def __init__(self): self._text = "{}"
        def _all(self): return self._text + "{}" + BELOW
        def write(self, box): print("ran"); box.files.write("v", self._all() + {})
    environment = sandfork.Environment(prepare=Files().write, env={{"A": sys.argv[1]}})
    BELOW = "{}"
    for _ in range(2):
        with environment.create_sandbox() as box: print(box.files.read_text("v"))
"""


def test_another_process_reuses_a_template_only_if_that_is_sound(program, unique, monkeypatch):
    def output(*parts):
        stdout, stderr = program(PROGRAM.format(*parts), unique).communicate()
        return " ".join(stdout.split()), stderr

    assert output("a", "b", "''", "c") == ("ran abc abc", "")
    assert output("a", "b", "''", "c") == ("abc abc", "")
    assert output("A", "b", "''", "c") == ("ran Abc Abc", "")
    assert output("a", "B", "''", "c") == ("ran aBc aBc", "")
    assert output("a", "b", "''", "C") == ("ran abC abC", "")
    for value in "12":
        monkeypatch.setenv("VALUE", value)
        stdout, stderr = output("a", "b", "os.environ['VALUE']", "c")
        assert stdout == f"ran abc{value} abc{value}"
        assert stderr.count("the step `write` runs again in each process") == 1


def test_a_value_that_changes_after_it_was_examined_gets_no_entry(unique):
    value = {"v": "old"}

    def make():
        return sandfork.Environment(
            prepare=[f": {unique}", lambda b: b.files.write("v", value["v"])]
        )

    assert content_of(make(), on_progress=lambda _: value.update(v="new")) == "new"
    value["v"] = "old"
    assert content_of(make()) == "old"


def test_steps_that_share_state_run_together_and_once(unique):
    def make():
        found = []
        steps = [
            lambda box: found.append(box.run("echo x").stdout),
            lambda box: box.files.write("v", "".join(found)),
        ]
        return sandfork.Environment(prepare=steps, env={"A": unique}), found

    for environment, found in make(), make():
        assert [content_of(environment), content_of(environment), *found] == ["x\n"] * 3


def test_gc_keeps_no_template_that_no_other_process_can_use(provider, tmp_path, unique):
    (tmp_path / "v").write_text("1")
    steps = [f": {unique}", lambda box: box.files.upload(tmp_path / "v", "v")]
    environment = sandfork.Environment(prepare=steps)
    template = environment.prepare()
    subprocess.run(["sandfork", "gc"], check=True, capture_output=True)
    assert provider.find_snapshot(template) is None
    assert content_of(environment) == "1"


def test_an_agents_install_is_keyed_in_the_same_way(box, tmp_path, unique):
    def installed(agent):
        prepared = agent.prepare(sandfork.Environment(env={"A": unique}))
        agent.install(box)
        with sandfork.create_sandbox(from_snapshot=prepared.snapshot) as copy:
            return copy.files.read_text("v") + box.files.read_text("v")

    def define(install):
        return sandfork.define_sandbox_agent("mine", lambda _: None, install=install)

    agent = define(lambda sandbox: sandbox.files.write("v", version))
    for version in "12":
        assert installed(agent) == version * 2
    for text in "34":
        (tmp_path / "v").write_text(text)
        assert installed(define(lambda b: b.files.upload(tmp_path / "v", "v"))) == text * 2


def test_a_run_can_be_resumed_though_its_steps_run_again(tmp_path, unique):
    def run(attempts, **keywords):
        def step(box):
            box.files.write("v", os.environ["PATH"])

        agent = sandfork.define_sandbox_agent("mine", lambda _: None, install=step)
        environment = sandfork.Environment(prepare=step, env={"A": unique})
        experiment = sandfork.Experiment("a", agent, environment=environment, attempts=attempts)
        task = sandfork.Eval(lambda trial: trial.send("Go"), name="b")
        return sandfork.run_evals([experiment], [task], project=tmp_path, **keywords)

    assert [each.verdict for each in run(2, resume=run(1).id).attempts] == ["passed"] * 2


def test_a_step_that_raises_is_the_cause_and_its_sandbox_is_gone():
    kept = []

    def fail(box):
        kept.append(box)
        raise KeyError("mine")

    with pytest.raises(sandfork.StepFailedError, match=r"KeyError.*test_environments") as raised:
        sandfork.Environment(prepare=fail).prepare()
    assert isinstance(raised.value.__cause__, KeyError)
    with pytest.raises(sandfork.NotFoundError):
        kept[0].run("true")


def test_ctrl_c_in_a_step_comes_out_as_it_is():
    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sandfork.Environment(prepare=interrupted).prepare()


def test_a_project_and_its_sessions(tmp_path, unique, monkeypatch):
    monkeypatch.setenv("A_KEY", "real")
    (tmp_path / "sandfork.toml").write_text(
        f"[environment]\nprepare = ['echo {unique} >a']\nnetwork = 'deny-all'\n"
        "secrets = ['A_KEY@http://127.0.0.1:9']"
    )
    environment = sandfork.Environment.from_project(tmp_path)
    steps = []
    environment.prepare(on_progress=steps.append)
    assert any(unique in step.text for step in steps)
    with environment.create_sandbox() as box:
        assert box.run("echo $A_KEY").stdout.strip() not in ("", "real")
    assert environment.find_session(unique) is None
    try:
        with environment.open_session(unique, idle=None, memory="64M") as box:
            box.files.write("b", "kept")
            box.stop()
        assert environment.open_session(unique).run("cat a b").stdout == f"{unique}\nkept"
        info = environment.find_session(unique).info()
        assert (info.idle, info.limits.memory) == (None, 64 << 20)
    finally:
        assert environment.destroy_session(unique)


def test_a_project_file_is_not_ignored(tmp_path):
    (tmp_path / "sandfork.toml").write_text("[environment]\nnetwork = 'deny-all'")
    with pytest.raises(ValueError, match="from_project"):
        sandfork.Environment(project=tmp_path)


def test_a_notice_is_logged_unless_it_is_asked_for(unique, caplog):
    stricter = sandfork.Environment(network="deny-all")
    try:
        sandfork.Environment().open_session(unique)
        caplog.clear()
        stricter.open_session(unique)
    finally:
        stricter.destroy_session(unique)
    assert [each.levelname for each in caplog.records if "network" in each.message] == ["WARNING"]
