"""Signals, threads, forks, asyncio and the interpreter's exit."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sandfork
from sandfork import aio

# None of these commands ends until all have begun.
MEET = "touch /tmp/$1; flock -s /tmp/gate true"


def is_sleeping(box):
    return box.run(["pgrep", "-x", "sleep"]).ok


def close_gate(box):
    holder = box.processes.start("flock /tmp/gate sh -c 'echo; exec cat'", open_stdin=True)
    holder.read()
    return holder


@pytest.mark.parametrize(
    "call",
    [
        "box.run('sleep 1000')",
        "box.run('sleep 1000 & yes', on_stdout=len, max_output=0)",
        "asyncio.run(aio.Sandbox(box).run('sleep 1000'))",
        "agent.start(box).send('sleep 1000')",
    ],
)
def test_ctrl_c_kills_the_command_and_raises(box, program, eventually, call):
    child = program(
        f"""
        import asyncio, signal
        from sandfork import aio
        signal.signal(signal.SIGINT, signal.default_int_handler)
        box = sandfork.Provider().connect(sys.argv[1])
        agent = sandfork.command_agent('sh')
        agent.install(box)
        try:
            {call}
        except KeyboardInterrupt:
            print(box.run(["pgrep", "-x", "sleep"]).exit_code)
        """,
        box.id,
    )
    eventually(lambda: is_sleeping(box))
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60) == ("1\n", "")


def test_a_handler_that_returns_leaves_the_command_alone(box):
    def handler(*_):
        box.files.write("/tmp/handled", "")

    before = signal.signal(signal.SIGUSR1, handler)
    try:
        with ThreadPoolExecutor() as threads:
            waits = "touch /tmp/begun; until [ -e /tmp/handled ]; do sleep 0.01; done"
            begun = threads.submit(box.run, "until [ -e /tmp/begun ]; do sleep 0.01; done")
            begun.add_done_callback(lambda _: os.kill(os.getpid(), signal.SIGUSR1))
            assert box.run(waits, timeout=60).ok
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_threads_run_while_others_wait(box, eventually):
    gate = close_gate(box)
    with ThreadPoolExecutor(8) as threads:
        results = [threads.submit(box.run, ["sh", "-c", MEET, "", f"{n}.t"]) for n in range(8)]
        eventually(lambda: box.run("ls /tmp/*.t").stdout.count("\n") == 8)
        gate.kill()
    assert all(each.result().ok for each in results)


def test_a_second_reader_is_refused(box, eventually):
    process = box.processes.start("cat", open_stdin=True)

    def is_busy():
        with pytest.raises((sandfork.ConflictError, TimeoutError)) as raised:
            process.read(timeout=0)
        return raised.type is sandfork.ConflictError

    def wait():
        while True:
            try:
                return process.wait()
            except sandfork.ConflictError:
                continue

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(wait)
        eventually(is_busy)
        process.close_stdin()
    assert waiting.result().ok


def test_a_forked_child_uses_the_sandbox_and_does_not_end_it(box, unique, eventually):
    def child(number):
        with box:
            assert all(box.run(f"echo {number}").stdout == f"{number}\n" for _ in range(20))
        own = sandfork.create_sandbox(labels={"of": unique})
        os._exit(own.run("exit 7").exit_code)

    children = [multiprocessing.get_context("fork").Process(target=child, args=[n]) for n in (1, 2)]
    for each in children:
        each.start()
    assert all(box.run("echo 0").stdout == "0\n" for _ in range(20))
    for each in children:
        each.join()
    assert [each.exitcode for each in children] == [7, 7]
    assert box.run("true").ok
    eventually(lambda: not box.provider.list_sandboxes({"of": unique}))


def test_a_child_does_not_keep_the_input_of_a_command_open(box, eventually):
    gate = close_gate(box)
    with ThreadPoolExecutor() as threads:
        command = ["sh", "-c", f"head -c1 >/dev/null; {MEET}; wc -c", "", "begun"]
        counting = threads.submit(box.run, command, input=bytes(4 << 20), timeout=60)
        eventually(lambda: box.files.exists("/tmp/begun"))
        with multiprocessing.get_context("fork").Pool(1):
            gate.kill()
            assert counting.result().stdout == f"{(4 << 20) - 1}\n"


def test_a_child_cannot_take_the_output_of_its_parent(box):
    process = box.processes.start("echo hi")

    def child():
        with pytest.raises(sandfork.ConflictError, match="parent"):
            process.wait()

    forked = multiprocessing.get_context("fork").Process(target=child)
    forked.start()
    forked.join()
    assert (forked.exitcode, process.wait().stdout) == (0, "hi\n")


def test_the_exit_is_clean_with_daemon_threads_in_calls(program, unique, eventually):
    child = program(
        """
        import threading, time
        box = sandfork.create_sandbox(labels={"of": sys.argv[1]})
        agent = sandfork.command_agent("cat", pre_teardown=[lambda box: print("hook")])
        agent.install(box)
        talk = agent.start(box)
        def busy():
            while True:
                box.run("true")
        def called_back():
            box.run("yes", on_stdout=lambda _: time.sleep(0.001), max_output=0)
        for each in (busy, busy, called_back):
            threading.Thread(target=each, daemon=True).start()
        time.sleep(0.2)
        """,
        unique,
    )
    assert (*child.communicate(timeout=60), child.returncode) == ("hook\n", "", 0)
    eventually(lambda: not sandfork.Provider().list_sandboxes({"of": unique}))


async def test_a_hundred_commands_overlap(box):
    gate = close_gate(box)
    shared = aio.Sandbox(box)
    commands = asyncio.gather(*(shared.run(["sh", "-c", MEET, "", f"{n}.t"]) for n in range(100)))
    async with asyncio.timeout(120):
        while (await shared.run("ls /tmp/*.t")).stdout.count("\n") < 100:
            assert not commands.done()
            await asyncio.sleep(0.05)
    gate.kill()
    assert all(each.ok for each in await commands)


async def test_cancelling_kills_the_command(box):
    task = asyncio.create_task(aio.Sandbox(box).run("sleep 1000"))
    while not is_sleeping(box):
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not is_sleeping(box)


async def cancel_after_its_call(coroutine):
    before = set(threading.enumerate())
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    # This blocks the loop, so the task does not learn that its call has ended.
    for thread in set(threading.enumerate()) - before:
        thread.join()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_cancelled_read_loses_no_output(box):
    process = await aio.Sandbox(box).processes.start("printf a; exec cat", open_stdin=True)
    await cancel_after_its_call(process.read())
    assert (await process.read(timeout=30)).data == b"a"
    await process.write("b")
    await cancel_after_its_call(process.read())
    await process.write("c")
    await process.close_stdin()
    await cancel_after_its_call(process.wait())
    assert (await process.wait()).stdout == "bc"


async def test_a_cancelled_read_loses_no_file_event(box):
    async with aio.Sandbox(box).files.watch(".") as watch:
        box.files.mkdir("new")
        await cancel_after_its_call(watch.read())
        assert (await watch.read(timeout=30))[0].kind == "created"


async def test_a_cancelled_creation_leaves_nothing(unique):
    for delay in (0, 0.002, 0.005, 0.01, 0.3):
        task = asyncio.create_task(aio.create_sandbox(labels={"of": unique}, detached=True))
        await asyncio.sleep(0)
        time.sleep(delay)  # noqa: ASYNC251 - so the task does not learn that its call has ended.
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert sandfork.Provider().list_sandboxes({"of": unique}) == []


async def test_the_async_classes(unique):
    async with aio.create_sandbox(labels={"of": unique}) as box:
        await box.files.write("a", "1")
        async with box.fork() as fork:
            assert await fork.files.read_text("a") == "1"
            assert len(await box.provider.list_sandboxes({"of": unique})) == 2
        process = await box.processes.start("echo hi")
        assert [each.data async for each in process] == [b"hi\n"]
        async with box.files.watch() as watch:
            await box.files.mkdir("new")
            assert (await anext(aiter(watch))).path == "new"
        with pytest.raises(sandfork.NotFoundError):
            await box.files.stat("absent")
        with pytest.raises(TypeError, match="async"):
            await box.run("echo", on_stdout=asyncio.sleep)
        agent = sandfork.command_agent("tr a-z A-Z")
        await aio.call(agent.install, box.sync)
        async with aio.Conversation(await aio.call(agent.start, box.sync)) as talk:
            assert (await talk.send("abc")).reply == "ABC"
    assert await box.provider.list_sandboxes({"of": unique}) == []
