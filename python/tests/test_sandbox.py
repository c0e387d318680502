import dataclasses
import datetime
import gc
import http.server
import json
import os
import pickle
import random
import shutil
import signal
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path, PurePosixPath

import pytest
import sandfork


def ids(**labels):
    return [each.id for each in sandfork.Provider().list_sandboxes(labels)]


def test_a_text_goes_to_a_shell_and_a_list_does_not(box):
    assert box.run("echo hi").stdout == "hi\n"
    assert box.run(["echo", "$HOME;", Path("a b")]).stdout == "$HOME; a b\n"


def test_a_result_has_text_and_the_exact_bytes(box):
    result = box.run(r"printf 'é\377'; echo no >&2; exit 3")
    assert (result.stdout, result.stdout_bytes) == ("é\ufffd", b"\xc3\xa9\xff")
    assert (result.stderr, result.exit_code, result.ok) == ("no\n", 3, False)


def test_the_keywords_of_run(box):
    result = box.run("cat; echo $A $PWD; id -un", input=b"x", env={"A": "1"}, cwd="/", user="root")
    assert result.stdout == "x1 /\nroot\n"
    pieces = []
    result = box.run("echo abcdef", max_output=2, on_stdout=pieces.append)
    assert (result.stdout, result.stdout_truncated, b"".join(pieces)) == ("ab", True, b"abcdef\n")
    assert box.run("sleep 100", timeout=datetime.timedelta(milliseconds=50)).timed_out
    assert box.run("true", timeout=float("inf")).ok


def test_commands_do_not_inherit_that_python_ignores_sigpipe(box):
    assert box.run(["bash", "-c", "yes | head -0; echo ${PIPESTATUS[0]}"]).stdout == "141\n"


def test_check_raises_with_the_result(box):
    with pytest.raises(sandfork.CommandError, match="exited with 4: 'why'") as raised:
        box.run("echo why >&2; exit 4", check=True)
    assert pickle.loads(pickle.dumps(raised.value)).result == raised.value.result


def test_what_a_callback_raises_kills_the_command_and_comes_out(box, eventually):
    def refuse(_):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        box.run("echo; sleep 987", on_stdout=refuse)
    eventually(lambda: not box.run(["pgrep", "-x", "sleep"]).ok)


def test_a_callback_is_on_the_callers_thread_and_may_call_again(box):
    seen = []
    box.run("echo", on_stdout=lambda _: seen.append((threading.get_ident(), box.run("true").ok)))
    assert seen == [(threading.get_ident(), True)]


def test_the_keywords_of_create(unique, monkeypatch):
    monkeypatch.setenv("A_KEY", "secret")
    policy = sandfork.NetworkPolicy("deny-all", ["one.test"], ["two.test"])
    secrets = ["A_KEY@http://127.0.0.1:9"]
    same = {"name": unique, "cwd": "/srv", "user": "root", "network": policy, "secrets": secrets}
    same |= {"host_ports": [9], "labels": {"a": "b"}, "durable": True, "rename_assist": False}
    limits = {"cpus": 0.5, "memory": "64M", "pids": 50, "ttl": 600}
    with sandfork.create_sandbox(env={"A": "1"}, idle=100, **same, **limits) as box:
        info = box.info()
        assert {key: getattr(info, key) for key in same} == same
        assert (info.env["A"], info.idle, info.status) == ("1", 100, "running")
        assert info.limits == sandfork.Limits(
            cpus=0.5, memory=64 << 20, pids=50, disk=None, ttl=600
        )
        assert abs(datetime.datetime.now(datetime.UTC) - info.created).total_seconds() < 600
        assert box.usage().memory > 0
        assert pickle.loads(pickle.dumps(info)) == info


@pytest.mark.parametrize(
    ("keywords", "kind", "message"),
    [
        ({"network": "none"}, ValueError, "`network`: expected one of 'deny-all', 'allow-all'"),
        ({"network": {"allow": []}}, TypeError, "`network`"),
        ({"network": False}, TypeError, "`network`"),
        ({"network": sandfork.NetworkPolicy(allow="a.test")}, TypeError, "`allow`.*list, not str"),
        ({"env": {"A": 1}}, TypeError, "`env`: expected a str, not int"),
        ({"env": ["A=1"]}, TypeError, "`env`: expected a mapping"),
        ({"memory": "lots"}, ValueError, "memory.*lots"),
        ({"pids": -1}, ValueError, "`pids`"),
        ({"pids": 1.5}, TypeError, "`pids`: expected an int"),
        ({"host_ports": [70000]}, ValueError, "0 to 65535"),
        ({"ttl": "5m"}, TypeError, "`ttl`: expected seconds or a timedelta"),
        ({"ttl": float("nan")}, ValueError, "`ttl`"),
        ({"detached": "no"}, TypeError, "`detached`"),
        ({"provider": "nowhere"}, ValueError, "nowhere"),
        ({"provider": 1}, TypeError, "sandfork.Provider"),
        ({"from_snapshot": 1}, TypeError, "`from_snapshot`"),
        ({"from_snapshot": "absent"}, sandfork.NotFoundError, "absent"),
        ({"on_progress": 1}, TypeError, "a function"),
    ],
)
def test_a_bad_keyword_is_named(keywords, kind, message):
    with pytest.raises(kind, match=message):
        sandfork.create_sandbox(**keywords)


def test_an_error_says_where_it_is_from_and_survives_a_pickle(box):
    with pytest.raises(FileNotFoundError, match="absent") as raised:
        box.files.read_text("absent")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, sandfork.NotFoundError)
        assert (error.code, error.provider, error.operation) == ("not_found", "local", "files.read")
        assert not error.retryable


def test_a_sandbox_ends_with_its_block_or_its_last_reference(unique):
    with pytest.raises(KeyError), sandfork.create_sandbox(labels={"of": unique}) as box:
        assert ids(of=unique) == [box.id]
        raise KeyError
    assert ids(of=unique) == []
    files = sandfork.create_sandbox(labels={"of": unique}).files
    gc.collect()
    assert files.exists("/etc")
    del files
    assert ids(of=unique) == []


def test_a_detached_sandbox_stays(unique, provider):
    with sandfork.create_sandbox(name=unique, detached=True) as box:
        box.files.write("a", "1")
    with provider.connect(unique) as again:
        again.stop()
        again.start()
        assert again.files.read_text("a") == "1"
    assert [provider.destroy(unique), provider.destroy(unique)] == [True, False]


def test_pause(box):
    box.pause()
    with pytest.raises(sandfork.ConflictError):
        box.run("true")
    box.resume()
    assert box.run("true").ok


def test_files(box, tmp_path):
    box.files.write(PurePosixPath("a/b.txt"), "é\r\n", mode=0o600)
    box.files.move("a/b.txt", "a/c.txt")
    box.files.mkdir("a/d")
    assert [(f.name, f.type) for f in box.files.list("a")] == [
        ("c.txt", "file"),
        ("d", "directory"),
    ]
    assert (box.files.read_text("a/c.txt"), box.files.stat("a/c.txt").mode) == ("é\r\n", 0o600)
    box.files.download("a", tmp_path / "a")
    box.files.remove("a", recursive=True)
    assert not box.files.exists("a")
    box.files.upload(tmp_path / "a", "z")
    assert box.files.read_bytes("z/c.txt") == "é\r\n".encode()


def test_any_name_and_content_come_back_as_they_went(box):
    chance = random.Random(1)
    for _ in range(30):
        raw = bytes(chance.choice([*range(1, 46), *range(48, 256)]) for _ in range(12))
        content = chance.randbytes(chance.choice([0, 1, 100_000]))
        box.files.write(raw.decode(errors="surrogateescape"), memoryview(content))
        [listed] = box.files.list()
        assert listed.name.encode(errors="surrogateescape") == raw
        assert box.files.read_bytes(listed.name) == content
        box.files.remove(listed.name)


def test_a_path_is_not_taken_for_content(box):
    with pytest.raises(TypeError, match="`content`"):
        box.files.write("a", Path("a"))
    with pytest.raises(TypeError, match="`input`"):
        box.run("cat", input=Path("a"))


def test_watch(box):
    with box.files.watch() as watch:
        with pytest.raises(TimeoutError):
            watch.read(timeout=0.01)
        box.run("mkdir new")
        assert next(iter(watch)) == sandfork.FileEvent(kind="created", path="new")
    with pytest.raises(sandfork.ConflictError, match="closed"):
        watch.read()


def test_a_process_is_written_to_and_read(box):
    process = box.processes.start("cat; echo end >&2", open_stdin=True)
    process.write("a")
    assert process.read() == sandfork.Output(stream="stdout", data=b"a", dropped=0)
    with pytest.raises(sandfork.TimedOutError):
        process.wait(timeout=0.01)
    process.close_stdin()
    assert [(each.stream, each.data) for each in process] == [("stderr", b"end\n")]
    assert box.processes.attach(process.id).wait().stdout == "a"
    assert [each.data for each in process.logs()] == [b"a", b"end\n"]
    assert box.processes.list()[0].exit.ok


def test_a_missing_program_fails_to_start(box):
    process = box.processes.start(["no-such-program"])
    assert process.failed_to_start
    assert process.wait().exit_code == 127
    assert not box.processes.start("exit 127").failed_to_start


def test_a_terminal_and_signals(box):
    process = box.processes.start("read a; stty size; exec cat", terminal=sandfork.TerminalSize())
    process.resize(sandfork.TerminalSize(10, 33))
    process.write(b"\n")
    seen = b""
    while b"10 33" not in seen:
        seen += process.read(timeout=60).data
    process.signal(signal.SIGTERM)
    assert process.wait().signal == signal.SIGTERM
    other = box.processes.start(["sleep", "100"])
    other.kill()
    assert not other.wait().ok


def test_ports_both_ways():
    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(418)

    with http.server.HTTPServer(("127.0.0.1", 0), Hello) as server:
        port = server.server_port
        threading.Thread(target=server.handle_request, daemon=True).start()
        with sandfork.create_sandbox(network="deny-all", host_ports=[port]) as box:
            assert "418" in box.run(["curl", "-si", f"localhost:{port}"]).stdout
            box.files.write("index.html", "inside")
            assert box.processes.start("python3 -um http.server 8000").read().stream == "stdout"
            exposed = box.ports.expose(8000)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(exposed.url).read() == b"inside"
            assert box.network.status().exposed == [exposed]
            assert box.ports.expose(8000, any_user=True).any_user
            box.ports.close(8000)
            assert box.network.status().exposed == []
            box.network.add_host_port(f"{port}:81")
            assert box.info().host_ports == [f"{port}:81", port]
            box.network.remove_host_port(port)
            assert box.info().host_ports == [f"{port}:81"]


def test_a_policy_of_denies_alone_adds_to_the_one_in_force():
    policy = sandfork.NetworkPolicy
    with sandfork.create_sandbox(network=policy(deny=["x.test"])) as box:
        assert box.info().network == policy("allow-all", [], ["x.test"])
        box.network.set_policy(policy(allow=["*.test"]))
        box.network.set_policy(policy(deny=["y.test"]))
        assert box.info().network == policy("deny-all", ["*.test"], ["y.test"])
        box.network.set_policy(policy(allow=[], deny=["z.test"]))
        assert box.info().network == policy("deny-all", [], ["z.test"])


def test_a_policy_is_changed_and_its_refusals_are_listed(box):
    box.network.set_policy(sandfork.NetworkPolicy(allow=["one.test"]))
    assert not box.run("getent hosts two.test").ok
    assert "two.test" in [each.host for each in box.network.status().refused]
    box.network.set_policy("deny-all")
    assert box.info().network == sandfork.NetworkPolicy("deny-all", [], [])


def test_a_variable_of_the_host_is_read_again_and_never_exported(provider, monkeypatch, tmp_path):
    monkeypatch.setenv("TEST_TOKEN", "first")
    with sandfork.create_sandbox(env={"A": "given"}, host_env={"B": "${TEST_TOKEN}"}) as source:
        saved = source.snapshot()
    monkeypatch.setenv("TEST_TOKEN", "second")
    shown = []
    for with_env in None, False, True:
        start = saved
        if with_env is not None:
            provider.export_snapshot(saved, tmp_path / "file", since=saved, with_env=with_env)
            start = provider.import_snapshot(tmp_path / "file", onto=saved)
        with sandfork.create_sandbox(from_snapshot=start) as copy:
            shown.append(copy.run('echo "$A,$B"').stdout)
    assert shown == ["given,second\n", ",\n", "given,\n"]


def test_snapshot_fork_rollback_and_diff(box, provider, unique):
    box.files.write("a", "1\n")
    saved = box.snapshot(unique)
    forks = box.fork_many(3)
    for number, fork in enumerate(forks):
        fork.files.write("a", f"fork {number}\n")
    assert [fork.files.read_text("a") for fork in forks] == ["fork 0\n", "fork 1\n", "fork 2\n"]
    assert forks[0].info().network.mode == "deny-all"
    [change] = forks[1].diff(saved, patch=True, within=box.cwd)
    assert (change.kind, change.path) == ("modified", "/workspace/a")
    assert "+fork 1" in change.patch
    forks[1].rollback(unique)
    assert forks[1].files.read_text("a") == "1\n"
    with sandfork.create_sandbox(provider=provider, from_snapshot=saved) as restored:
        assert restored.info().from_snapshot == saved.id
    assert provider.find_snapshot(unique) == saved
    assert "/workspace/a" in [each.path for each in provider.diff(saved)]


def test_a_snapshot_travels_as_a_file(box, provider, tmp_path):
    first = box.snapshot()
    box.files.write("a", "1")
    provider.export_snapshot(box.snapshot(), tmp_path / "part", since=first)
    copy = provider.import_snapshot(tmp_path / "part", onto=first)
    with sandfork.create_sandbox(from_snapshot=copy) as restored:
        assert restored.files.read_text("a") == "1"


def test_a_provider_with_a_store_of_its_own(tmp_path_factory, provider, unique):
    assert provider.capabilities()["snapshot"] == "filesystem"
    assert "failed" not in [each.verdict for each in provider.diagnose()]
    assert provider.tag_image("default", unique).name == unique
    assert unique in [each.name for each in provider.list_images()]
    assert provider.delete_image(unique)
    other = sandfork.Provider(home=tmp_path_factory.mktemp("store"))
    assert (other.list_sandboxes(), other.check(), other.collect_garbage()) == ([], [], [])
    assert dataclasses.astuple(other.disk_usage()[0]) == ("images", 0, 0)


def test_a_hosted_provider_gets_its_variables(tmp_path):
    serve = [
        sys.executable,
        "-B",
        Path(__file__).parents[2] / "tests/remote/mocks/serve.py",
        "daytona",
    ]
    env = os.environ | {"SANDFORK_PROGRAM": shutil.which("sandfork")}
    with subprocess.Popen(
        serve, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as mock_service:
        variables = json.loads(mock_service.stdout.readline())["variables"]
        hosted = sandfork.Provider("daytona", home=tmp_path, variables=variables)
        with sandfork.create_sandbox(provider=hosted) as box:
            box.files.write("a", "1")
            assert (box.provider.name, box.run("cat a -", input="2").stdout) == ("daytona", "12")
        assert hosted.list_sandboxes() == []
