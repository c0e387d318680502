"""Run with the variables that `sandfork serve` prints."""

import asyncio
import os
import time
import unittest
import urllib.request
from datetime import UTC, datetime, timedelta
from pathlib import Path

from e2b import (
    AsyncSandbox,
    CommandExitException,
    NotFoundException,
    PtySize,
    Sandbox,
    SandboxQuery,
    Template,
    TimeoutException,
)

assert os.environ["E2B_API_URL"].startswith("http://127.0.0.1:")


class Sync(unittest.TestCase):
    def setUp(self):
        self.sandbox = Sandbox.create(metadata={"a b": "c&d%"}, envs={"A": "é"})
        self.addCleanup(self.sandbox.kill)

    def test_commands(self):
        commands = self.sandbox.commands
        self.assertEqual(commands.run("echo $A $PWD").stdout, "é /home/user\n")
        with self.assertRaises(CommandExitException) as raised:
            commands.run("exit 3")
        self.assertEqual(raised.exception.exit_code, 3)
        self.assertRaises(TimeoutException, commands.run, "sleep 100", timeout=0.5)
        reader = commands.run("head -n 1", background=True, stdin=True)
        self.assertIn(reader.pid, [each.pid for each in commands.list()])
        commands.send_stdin(reader.pid, "line\n")
        self.assertEqual(reader.wait().stdout, "line\n")
        self.assertFalse(commands.kill(reader.pid))

    def test_terminal(self):
        shell = self.sandbox.pty.create(PtySize(rows=31, cols=101))
        self.sandbox.pty.send_stdin(shell.pid, b"stty size; exit\n")
        screen = []
        shell.wait(on_pty=screen.append)
        self.assertIn(b"31 101", b"".join(screen))

    def test_files(self):
        files = self.sandbox.files
        content = os.urandom(3_000_000)
        for options in ({}, {"gzip": True}):
            files.write("deep/a", content, **options)
            self.assertEqual(files.read("deep/a", format="bytes"), content)
        names = ['b "1" \\ é', "c"]
        files.write_files([{"path": f"deep/{name}", "data": name} for name in names])
        self.assertEqual([each.name for each in files.list("deep")], ["a", *names])
        self.assertEqual(files.rename("deep/a", "z").size, len(content))
        self.assertFalse(files.make_dir("deep"))
        self.assertRaises(NotFoundException, files.get_info, "deep/a")
        with urllib.request.urlopen(self.sandbox.download_url("deep/c")) as reply:
            self.assertEqual(reply.read(), b"c")

    def test_watching(self):
        watch = self.sandbox.files.watch_dir("/tmp")
        self.sandbox.commands.run("mkdir /tmp/a; mv /tmp/a /tmp/b")
        seen = []
        deadline = time.monotonic() + 60
        while len(seen) < 3 and time.monotonic() < deadline:
            seen += [(event.type.value, event.name) for event in watch.get_new_events()]
        watch.stop()
        self.assertEqual(seen, [("create", "a"), ("rename", "a"), ("create", "b")])

    def test_lifecycle(self):
        sandbox = self.sandbox
        sandbox.set_timeout(1000)
        info = sandbox.get_info()
        self.assertGreater(info.end_at, datetime.now(UTC) + timedelta(seconds=900))
        listed = Sandbox.list(query=SandboxQuery(metadata={"a b": "c&d%"})).next_items()
        self.assertEqual([each.sandbox_id for each in listed], [sandbox.sandbox_id])
        self.assertEqual(len(sandbox.get_metrics()), 1)
        sandbox.files.write("state", "saved")
        snapshot = sandbox.create_snapshot()
        sandbox.pause()
        self.assertFalse(sandbox.is_running())
        for copy in (Sandbox.create(snapshot.snapshot_id), *sandbox.connect().fork()):
            self.assertEqual(copy.files.read("state"), "saved")
            self.assertTrue(copy.kill())
        self.assertRaises(NotFoundException, Sandbox.connect, copy.sandbox_id)

    def test_session_is_ordinary_metadata(self):
        with Sandbox.create(metadata={"session": "a"}) as one:
            one.files.write("note", "one's")
            with Sandbox.create(metadata={"session": "a"}) as other:
                self.assertFalse(other.files.exists("note"))

    def test_deleting_a_template_cancels_its_build(self):
        recipe = Template().from_base_image().run_cmd("sleep infinity")
        build = Template.build_in_background(recipe, "hung")
        self.assertTrue(Template.delete("hung"))
        status = Template.get_build_status(build)
        self.assertEqual(status.status.value, "error")
        self.assertIn("cancelled", status.reason.message)

    def test_size(self):
        with Sandbox.create(cpu_count=1, memory_mb=256) as sandbox:
            info = sandbox.get_info()
            self.assertEqual((info.cpu_count, info.memory_mb), (1, 256))

    def test_template(self):
        Path("context").mkdir()
        Path("context/note").write_text("copied")
        recipe = Template(file_context_path="context").from_base_image().copy("note", "/opt/note")
        Template.build(recipe.run_cmd("cp /opt/note again"), "mine", memory_mb=512)
        self.assertEqual([each.names for each in Template.list().next_items()], [["mine"]])
        filters = [{}, {"tags": ["other", "default"]}, {"tags": ["other"]}, {"statuses": ["error"]}]
        found = [len(Template.list_builds("mine", **each).next_items()) for each in filters]
        self.assertEqual(found, [1, 1, 0, 0])
        with Sandbox.create("mine") as sandbox:
            self.assertEqual(sandbox.files.read("again"), "copied")
            self.assertEqual(sandbox.get_info().memory_mb, 512)


class Async(unittest.IsolatedAsyncioTestCase):
    async def test_commands_overlap_and_a_watch_streams(self):
        async with await AsyncSandbox.create() as sandbox:
            events = asyncio.Queue()
            watch = await sandbox.files.watch_dir("/tmp", events.put_nowait)
            # None can end before all have begun.
            script = "touch /tmp/{}; until [ $(ls /tmp | wc -l) -ge 10 ]; do sleep 0.05; done"
            await asyncio.gather(*(sandbox.commands.run(script.format(n)) for n in range(10)))
            self.assertEqual((await events.get()).type.value, "create")
            await watch.stop()


unittest.main()
