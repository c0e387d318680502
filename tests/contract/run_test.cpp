// Tests running a command to its end on every provider.
#include <csignal>
#include <future>
#include <stdexcept>

#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

// Each child is hard to kill in its own way: a new session, an orphan, and one that ignores
// signals.
constexpr const char* kStartStrays =
    "setsid sleep 1000 & (setsid sleep 1000 &); (trap '' TERM HUP; sleep 1000) & "
    "while [ $(pgrep -cx sleep) -lt 3 ]; do :; done; ";

TEST_P(Contract, StreamsStayApartAndByteExact) {
  const Sandbox sandbox = create();
  const std::string out = random_bytes(3'000'000);
  const std::string err = random_bytes(1'000'001);
  sandbox.files().write("out", out);
  sandbox.files().write("err", err);
  const RunResult result = sandbox.run("cat err >&2 & cat out; wait; exit 3");
  EXPECT_TRUE(result.out == out);
  EXPECT_TRUE(result.err == err);
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_FALSE(result.ok() || result.out_truncated || result.err_truncated || result.timed_out);
}

TEST_P(Contract, ArgvGoesThroughNoShell) {
  EXPECT_EQ(output_of(create(), {"printf", "[%s]", "$HOME", "a b", "", "\xff\n*"}),
            "[$HOME][a b][][\xff\n*]");
}

TEST_P(Contract, OutputPastTheCapIsFlagged) {
  const Sandbox sandbox = create();
  const RunResult capped = sandbox.run("printf 12345; printf 1234 >&2", {.max_output = 4});
  EXPECT_EQ(capped.out, "1234");
  EXPECT_TRUE(capped.out_truncated);
  EXPECT_EQ(capped.err, "1234");
  EXPECT_FALSE(capped.err_truncated);
}

TEST_P(Contract, StreamedOutputHasNoCap) {
  std::size_t streamed = 0;
  const RunResult result =
      create().run("head -c 100000000 /dev/zero",
                   {.on_stdout = [&](std::string_view bytes) { streamed += bytes.size(); }});
  EXPECT_EQ(streamed, 100'000'000U);
  EXPECT_EQ(result.out.size(), kDefaultMaxOutput);
  EXPECT_TRUE(result.out_truncated);
}

TEST_P(Contract, OutputIsStreamedWhileTheCommandRuns) {
  const Sandbox sandbox = create();
  const Sink reply = [&](std::string_view) { sandbox.files().write("reply", "heard"); };
  EXPECT_EQ(output_of(sandbox, "echo ask >&2; until [ -e reply ]; do sleep 0.01; done; cat reply",
                      {.on_stderr = reply}),
            "heard");
}

TEST_P(Contract, StdinIsClosedUnlessGiven) {
  const Sandbox sandbox = create();
  EXPECT_EQ(output_of(sandbox, "cat"), "");
  const std::string input = random_bytes(8'000'000);
  EXPECT_TRUE(output_of(sandbox, "cat", {.input = input}) == input);
  EXPECT_EQ(output_of(sandbox, "head -c 2", {.input = input}), input.substr(0, 2));
  EXPECT_EQ(output_of(sandbox, "true", {.input = input}), "");
}

TEST_P(Contract, ABackgroundChildDoesNotHangRunAndRunsOn) {
  const Sandbox sandbox = create();
  EXPECT_EQ(output_of(sandbox, "sleep 1000 & echo done"), "done\n");
  EXPECT_EQ(output_of(sandbox, "pgrep -cx sleep"), "1\n");

  // Writing to the streams that it inherited neither kills nor blocks the background child.
  output_of(sandbox, "(until [ -e go ]; do sleep 0.01; done; seq 1000000 && touch wrote) &");
  sandbox.files().write("go", "");
  EXPECT_TRUE(eventually([&] { return sandbox.files().exists("wrote"); }));
}

TEST_P(Contract, ATimeoutKillsEverythingAndKeepsTheOutput) {
  const Sandbox sandbox = create();
  output_of(sandbox, "tail -f /dev/null &");
  const RunResult result =
      sandbox.run(kStartStrays + "echo so far; echo too >&2; wait"s, {.timeout = 2s});
  EXPECT_TRUE(result.timed_out);
  EXPECT_FALSE(result.ok());
  EXPECT_EQ(result.out, "so far\n");
  EXPECT_EQ(result.err, "too\n");
  EXPECT_EQ(sandbox.run("pgrep -cx sleep; pgrep -cx tail").out, "0\n1\n");
}

TEST_P(Contract, ATimeoutEndsACommandThatNeverStopsWriting) {
  EXPECT_TRUE(create().run("yes", {.timeout = 200ms, .max_output = 0}).timed_out);
}

TEST_P(Contract, CancellingOrThrowingKillsEverything) {
  const Sandbox sandbox = create();
  const std::string script = kStartStrays + "echo up; wait"s;
  const std::stop_source source;
  const Sink cancel = [&](std::string_view) { source.request_stop(); };
  EXPECT_FAILS(cancelled, "",
               sandbox.run(script, {.stop = source.get_token(), .on_stdout = cancel}));
  EXPECT_EQ(sandbox.run("pgrep -cx sleep").out, "0\n");

  const Sink give_up = [](std::string_view) { throw std::logic_error("the user's own"); };
  EXPECT_THROW(sandbox.run(script, {.on_stdout = give_up}), std::logic_error);
  EXPECT_EQ(sandbox.run("pgrep -cx sleep").out, "0\n");
}

TEST_P(Contract, StatusesReadAsInAShell) {
  const Sandbox sandbox = create();
  const RunResult killed = sandbox.run("kill -USR1 $$");
  EXPECT_EQ(killed.exit_code, 128 + SIGUSR1);
  EXPECT_EQ(killed.signal, SIGUSR1);

  const RunResult missing = sandbox.run({"no-such-program"});
  EXPECT_EQ(missing.exit_code, 127);
  EXPECT_THAT(missing.err, HasSubstr("no-such-program"));
  EXPECT_EQ(sandbox.run({"/etc/passwd"}).exit_code, 126);
}

TEST_P(Contract, EnvAndCwdApplyToOneCommand) {
  const Sandbox sandbox = create({.env = {{"A", "1"}, {"B", "2"}}});
  sandbox.files().write("bin/tool", "#!/bin/sh\necho $A $B $PWD", {.mode = 0755});
  EXPECT_EQ(
      output_of(sandbox, {"tool"}, {.env = {{"B", "3"}, {"PATH", "/workspace/bin"}}, .cwd = "bin"}),
      "1 3 /workspace/bin\n");
  EXPECT_EQ(output_of(sandbox, "bin/tool"), "1 2 /workspace\n");
  EXPECT_FAILS(not_found, "/workspace/nowhere", sandbox.run("true", {.cwd = "nowhere"}));
}

TEST_P(Contract, CommandsRunAsTheChosenUser) {
  const Sandbox sandbox = create();
  const auto identity = [&](const std::string& user) {
    return output_of(sandbox, "echo $(id -u) $(id -G) $HOME", {.user = user});
  };
  EXPECT_EQ(identity(""), "1000 1000 /home/user\n");
  EXPECT_EQ(identity("root"), "0 0 /root\n");
  EXPECT_EQ(identity("1000:tty"), "1000 5 /home/user\n");
  EXPECT_EQ(identity("4321"), "4321 0 /\n");
  output_of(sandbox, "sudo usermod -aG staff user");
  EXPECT_EQ(identity("user"), "1000 1000 50 /home/user\n");

  EXPECT_FAILS(not_found, "'1x'", identity("1x"));
  EXPECT_FAILS(not_found, "'-1'", identity("-1"));
  EXPECT_FAILS(invalid_input, "4294967296", identity("4294967296"));
  EXPECT_FAILS(invalid_input, "'user:'", identity("user:"));
}

TEST_P(Contract, BadCommandsAreRefused) {
  const Sandbox sandbox = create();
  EXPECT_FAILS(invalid_input, "empty", sandbox.run(std::vector<std::string>{}));
  EXPECT_FAILS(invalid_input, "NUL", sandbox.run("echo \0"s));
  EXPECT_FAILS(invalid_input, "128 KiB", sandbox.run(std::string(200'000, ' ')));
  EXPECT_FAILS(invalid_input, "timeout", sandbox.run("true", {.timeout = 0s}));
}

TEST_P(Contract, CommandsFromManyThreadsKeepTheirOwnOutput) {
  const Sandbox sandbox = create();
  std::vector<std::future<std::string>> outputs;
  while (outputs.size() < 32) {
    const std::string input = std::to_string(outputs.size());
    outputs.push_back(std::async(std::launch::async, [&sandbox, input] {
      return sandbox.run("cat", {.input = input}).out;
    }));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) EXPECT_EQ(outputs[i].get(), std::to_string(i));
}

}  // namespace
}  // namespace sandfork::test
