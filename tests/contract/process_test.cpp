// Tests background processes and terminals on every provider.
#include <csignal>

#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

/// Reads until `text` has come, and returns all that came.
std::string read_until(Process& process, const std::string& text) {
  std::string seen;
  while (seen.find(text) == std::string::npos) {
    const auto output = process.read({.timeout = 60s});
    if (!output) return "exited after: " + seen;
    seen += output->bytes;
  }
  return seen;
}

TEST_P(Contract, StartTellsWhetherTheProgramCouldBeRun) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  const Processes processes = sandbox.processes();
  for (const auto& [program, status] : {std::pair("no-such-program", 127), {"/etc/passwd", 126}}) {
    for (const bool follow : {false, true}) {
      Process process = processes.start({program}, {.follow = follow});
      EXPECT_TRUE(process.failed_to_start());
      const RunResult result = process.wait();
      EXPECT_EQ(result.exit_code, status);
      EXPECT_THAT(result.err, HasSubstr(program));
    }
  }
  EXPECT_FALSE(processes.start("exit 127").failed_to_start());
  EXPECT_FAILS(not_found, "/missing", processes.start("true", {.cwd = "/missing"}));
  EXPECT_FAILS(not_found, "stranger", processes.start("true", {.user = "stranger"}));
}

TEST_P(Contract, AnotherClientCanAttachWriteAndWait) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  const std::string id = sandbox.processes()
                             .start("echo first; cat; echo last >&2; exit 7", {.open_stdin = true})
                             .id();

  const Sandbox other_client = provider.connect(sandbox.id());
  const auto listed = other_client.processes().list();
  ASSERT_EQ(listed.size(), 1U);
  EXPECT_EQ(listed[0].id, id);
  EXPECT_FALSE(listed[0].exit);

  Process process = other_client.processes().attach(id);
  process.write("typed\n");
  process.close_stdin();
  const RunResult result = process.wait();
  EXPECT_EQ(result.out, "first\ntyped\n");
  EXPECT_EQ(result.err, "last\n");
  EXPECT_EQ(result.exit_code, 7);

  EXPECT_EQ(process.wait().out, result.out);
  EXPECT_EQ(sandbox.processes().attach(id).wait().out, result.out);
  EXPECT_EQ(sandbox.processes().list().at(0).exit.value_or(Exit{}).exit_code, 7);
  EXPECT_FAILS(conflict, "exited", process.write("more"));
  EXPECT_FAILS(not_found, "'nothing'", sandbox.processes().attach("nothing"));
}

TEST_P(Contract, ABackgroundProcessHasNoStdinUnlessAsked) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("cat; echo past; sleep 1000");
  EXPECT_EQ(read_until(process, "past\n"), "past\n");
  EXPECT_FAILS(conflict, "open_stdin", process.write("text"));
  EXPECT_EQ(process.logs().at(0).bytes, "past\n");
}

TEST_P(Contract, SignalsReachTheCommand) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("trap 'exit 9' TERM; sleep 1000 & echo up; wait");
  read_until(process, "up");
  EXPECT_FAILS(invalid_input, "999", process.signal(999));
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().exit_code, 9);
  process.signal(SIGTERM);
}

TEST_P(Contract, KillEndsWhatACommandLeftBehind) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  output_of(sandbox, "setsid sleep 1000 &");
  const auto listed = sandbox.processes().list();
  ASSERT_EQ(listed.size(), 1U);
  EXPECT_TRUE(listed[0].left_children);
  sandbox.processes().attach(listed[0].id).kill();
  EXPECT_EQ(sandbox.run("pgrep -cx sleep").out, "0\n");
}

TEST_P(Contract, GivingUpOnAWaitLosesNothing) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("echo one; cat; echo two", {.open_stdin = true});
  const std::stop_source source;
  const Sink cancel = [&](std::string_view) { source.request_stop(); };
  EXPECT_FAILS(cancelled, "", process.wait({.stop = source.get_token(), .on_stdout = cancel}));
  EXPECT_FAILS(timeout, "", process.wait({.timeout = 20ms}));
  process.close_stdin();
  EXPECT_EQ(process.wait().out, "one\ntwo\n");
}

TEST_P(Contract, ClosedStreamsAreNotAnExit) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process =
      sandbox.processes().start("exec >&- 2>&-; read line; exit 4", {.open_stdin = true});
  EXPECT_FAILS(timeout, "", process.wait({.timeout = 300ms}));
  process.close_stdin();
  EXPECT_EQ(process.wait().exit_code, 4);
}

TEST_P(Contract, ABackgroundProcessCanTimeOut) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  EXPECT_TRUE(sandbox.processes().start("sleep 1000", {.timeout = 50ms}).wait().timed_out);
}

TEST_P(Contract, UnreadOutputKeepsItsNewestPartAndFlagsTheGap) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("echo early >&2; seq 3000000");
  ASSERT_TRUE(eventually([&] { return sandbox.processes().list().at(0).exit.has_value(); }));
  const RunResult result = process.wait();
  EXPECT_TRUE(result.out_truncated);
  EXPECT_GE(result.out.size(), 1U << 20U);
  EXPECT_TRUE(output_of(sandbox, "seq 3000000", {.max_output = 1U << 30U}).ends_with(result.out));
  EXPECT_EQ(result.err, "early\n");
  EXPECT_FALSE(result.err_truncated);
}

TEST_P(Contract, AReaderThatStopsDoesNotHoldUpABackgroundProcess) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("echo up; cat; seq 3000000", {.open_stdin = true});
  read_until(process, "up");
  process.close_stdin();
  EXPECT_TRUE(eventually([&] { return sandbox.processes().list().at(0).exit.has_value(); }));
  EXPECT_TRUE(process.wait().out_truncated);
}

TEST_P(Contract, AHandleThatFollowsLosesNothingBeforeItsFirstRead) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("head -c 6M /dev/zero", {.follow = true});
  sandbox.run("sleep 0.2");
  EXPECT_EQ(process.wait().out.size(), 6U << 20U);

  sandbox.processes().start({"sleep", "1000"}, {.follow = true});
  EXPECT_EQ(sandbox.run("pgrep -cx sleep").out, "1\n");
}

TEST_P(Contract, AWriteThatWaitsCanBeCancelled) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("head -c 1; sleep 1000", {.open_stdin = true});
  std::stop_source stop;
  const std::jthread reader([&] {
    process.read();
    stop.request_stop();
  });
  EXPECT_FAILS(cancelled, "", process.write(std::string(4U << 20U, 'x'), stop.get_token()));
}

TEST_P(Contract, AForegroundProcessDropsNothingAndEndsWithItsHandle) {
  NEEDS(processes);
  const Sandbox sandbox = create();
  const RunResult all = sandbox.processes().start("seq 2000000", {.foreground = true}).wait();
  EXPECT_EQ(all.out.size(), 14'888'896U);
  EXPECT_FALSE(all.out_truncated);

  sandbox.processes().start({"sleep", "1000"}, {.foreground = true});
  EXPECT_EQ(sandbox.run("pgrep -cx sleep").out, "0\n");
}

TEST_P(Contract, ATerminalHasASizeAndJobControl) {
  NEEDS(terminal);
  const Sandbox sandbox = create();
  Process shell =
      sandbox.processes().start({"bash", "--norc"}, {.terminal = TerminalSize{30, 100}});
  shell.write("stty size > /dev/tty\n");
  EXPECT_THAT(read_until(shell, "30 100\r\n"), Not(HasSubstr("job control")));
  shell.resize({50, 132});
  shell.write("stty size; sh -c 'echo sleep$((1))ng; exec sleep 1000'\n");
  EXPECT_THAT(read_until(shell, "sleep1ng"), HasSubstr("50 132\r\n"));
  shell.write("\x03");
  read_until(shell, "$ ");
  shell.write("exit\n");
  EXPECT_EQ(shell.wait().exit_code, 128 + SIGINT);
}

TEST_P(Contract, ATerminalDeliversItsLastOutput) {
  NEEDS(terminal);
  const Sandbox sandbox = create();
  Process cat = sandbox.processes().start("cat; seq 20000", {.terminal = TerminalSize{}});
  cat.close_stdin();
  EXPECT_THAT(cat.wait().out, testing::EndsWith("19999\r\n20000\r\n"));
  EXPECT_FAILS(conflict, "terminal", sandbox.processes().start("sleep 1000").resize({1, 1}));
}

}  // namespace
}  // namespace sandfork::test
