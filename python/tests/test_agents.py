import http.server
import json
import threading

import pytest
import sandfork
from sandfork import Event


def start(agent, box):
    agent.install(box)
    return agent.start(box)


def test_hooks_are_commands_or_functions(box):
    seen = []
    agent = sandfork.command_agent(
        "cat log -",
        post_setup=["echo 1 >log", lambda box: box.run("echo 2 >>log")],
        pre_teardown=[lambda box: seen.append(box.id)],
    )
    events = []
    with start(agent, box) as talk:
        turn = talk.send("3", on_event=events.append)
        assert (turn.status, turn.reply.split(), seen) == ("completed", ["1", "2", "3"], [])
    assert (events, seen) == (turn.events, [box.id])


def test_a_hook_that_raises(box):
    with pytest.raises(sandfork.StepFailedError, match="post_setup.*ZeroDivision") as raised:
        start(sandfork.command_agent("cat", post_setup=[lambda _: 1 / 0]), box)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_a_conversation_keeps_its_sandbox_until_its_hooks_have_run():
    seen = []
    agent = sandfork.command_agent("cat", pre_teardown=[lambda box: seen.append(box.run("true"))])
    talk = start(agent, sandfork.create_sandbox())
    assert talk.send("hi").reply == "hi"
    del talk
    assert seen[0].ok


def test_the_real_codex_with_a_script_a_skill_and_a_hook(tmp_path):
    (tmp_path / "guide.md").write_text("---\nname: guide\ndescription: Any task.\n---\nBe brief.\n")
    script = tmp_path / "script.toml"
    script.write_text("[[reply]]\nrun = 'cat note .agents/skills/*/*'\n[[reply]]\nsay = 'Done.'")
    agent = sandfork.codex_agent(
        project=tmp_path,
        skills=["guide.md"],
        post_setup=[lambda box: box.files.write("note", "hi")],
    )
    prepared = agent.prepare(sandfork.Environment(network="deny-all", trust_host_ca=True))
    assert "guide" in json.dumps(prepared.setup)
    with sandfork.create_sandbox(from_snapshot=prepared.snapshot) as box:
        assert agent.install(box) == prepared.setup
        model = sandfork.Model("gpt-5.5", script=script, prices=sandfork.Prices(1, 2))
        with agent.start(box, model=model) as talk:
            turn = talk.send("Read the note")
    assert (turn.status, turn.reply, turn.scripted) == ("completed", "Done.", True)
    [call] = [each for each in turn.events if each.type == "operation.started"]
    [output] = [each for each in turn.events if each.type == "operation.finished"]
    assert (call.tool, type(call.input)) == ("shell", dict)
    assert output.text.startswith("hi")
    assert "Be brief." in output.text
    assert turn.usage.cost_usd > 0


def test_the_options_of_the_known_agents_reach_the_library():
    plugin = sandfork.Plugin("p", sandfork.Marketplace("m", "owner/name", ref="v1"))
    server = sandfork.McpServer("s", command="npx", args=["-y"], env={"A": "1"})
    assert "hush" not in repr(sandfork.McpServer("s", url="http://a.test", headers={"k": "hush"}))
    skills = [sandfork.RepoSkills("owner/name", skills=["a"])]
    for make in (sandfork.claude_code_agent, sandfork.codex_agent):
        assert make(plugins=[plugin], mcp_servers=[server], skills=skills).name
        with pytest.raises(ValueError, match="`command` or.*`url`"):
            make(mcp_servers=[sandfork.McpServer("s")])
    assert sandfork.bub_agent(python_plugins=["some-plugin"]).name == "bub"
    with pytest.raises(ValueError, match="absent"):
        sandfork.claude_code_agent(settings_file="absent")


def test_an_agent_of_ones_own_asks_remembers_and_resumes():
    kept = []

    def send(turn):
        kept.append(turn)
        if turn.prompt == "ask":
            turn.emit(Event("input.requested", "Which?", id="q", options=["a", "b"]))
            return "waiting"
        turn.memory += turn.answers.get("q", turn.prompt)
        turn.keep_frame("raw")
        turn.emit(Event("operation.started", id="1", name="f", input={"x": [1]}))
        turn.emit(Event("message", f"{turn.model} {turn.memory}"))
        turn.add_usage(sandfork.TokenUsage(output_tokens=5))
        return None

    agent = sandfork.define_agent("mine", send)
    talk = agent.start(model="m")
    assert talk.send("ask").status == "waiting"
    turn = talk.respond({"q": "b"}, on_event=lambda _: None)
    assert (turn.reply, turn.frames, turn.usage.output_tokens) == ("m b", ["raw"], 5)
    assert turn.events[1].input == {"x": [1]}
    assert agent.start(model="n", resume=talk.state()).send("c").reply == "n bc"
    talk.start_over()
    assert talk.send("d").reply == "m d"
    with pytest.raises(sandfork.ConflictError, match="has returned"):
        kept[0].emit(Event("message"))


def test_what_an_agent_raises_errors_the_turn():
    turn = sandfork.define_agent("mine", lambda _: 1 / 0).start().send("go")
    assert turn.status == "errored"
    assert turn.error.startswith("ZeroDivisionError: division by zero (test_agents.py:")


def test_the_timeout_of_a_turn_ends_the_commands_of_an_agent(box):
    def send(turn):
        turn.sandbox.run("cat installed && sleep 1000", check=True)

    agent = sandfork.define_sandbox_agent("mine", send, install=lambda box: box.run(">installed"))
    turn = start(agent, box).send("go", timeout=0.5)
    assert (turn.status, turn.ended_by, turn.timed_out) == ("failed", "time", True)


CODEX_TURN = [
    {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "Hi"}},
    {"type": "turn.completed", "usage": {"input_tokens": 3, "output_tokens": 4}},
]


def test_a_converter_reads_one_turn_of_a_stream():
    converter = sandfork.FrameConverter("codex")
    stream = iter([*CODEX_TURN, json.dumps(CODEX_TURN[0])])
    turn = converter.read_turn(stream)
    assert (turn.status, turn.reply, turn.usage.output_tokens) == ("completed", "Hi", 4)
    assert "broke off" in converter.read_turn(stream).error
    claude = sandfork.FrameConverter("claude").read_turn([{"type": "result", "subtype": "success"}])
    pi = sandfork.FrameConverter("pi").read_turn([b'{"type": "agent_end"}'])
    assert (claude.status, pi.status) == ("completed", "completed")


def test_an_agent_may_return_a_whole_turn():
    agent = sandfork.define_agent(
        "mine", lambda _: sandfork.FrameConverter("codex").read_turn(CODEX_TURN)
    )
    turn = agent.start().send("go")
    assert (turn.reply, turn.usage.input_tokens, len(turn.frames)) == ("Hi", 3, 2)
    result = {"steps": [{"content": [{"type": "text", "text": "Hello"}]}]}
    assert sandfork.turn_from_ai_sdk(result).reply == "Hello"


def test_an_endpoint_gets_the_body_of_a_function():
    class Chat(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            delta = body["said"] + self.headers["x-a"]
            for kind in ("start", "text-start", "text-delta", "text-end", "finish"):
                text = {"delta": delta} if kind == "text-delta" else {}
                frame = json.dumps({"type": kind, "id": "1"} | text)
                self.wfile.write(f"data: {frame}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        agent = sandfork.ui_message_stream_agent(
            f"http://127.0.0.1:{server.server_port}",
            headers={"x-a": "!"},
            body=lambda turn: {"said": turn.prompt},
        )
        assert agent.start().send("go").reply == "go!"
