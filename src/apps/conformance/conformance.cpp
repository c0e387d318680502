#include "apps/conformance/conformance.hpp"

#include <algorithm>
#include <csignal>
#include <future>
#include <random>

#include <sandfork/sandbox.hpp>

#include "base/errors.hpp"
#include "base/http/fetch.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::conformance {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeLimit = 2min;
constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

struct Fixture {
  /// The sandbox that all checks share.
  const Sandbox& sandbox;
  /// Creates another sandbox.
  std::function<Sandbox(CreateOptions)> create;
};

/// A check throws this exception if the image lacks a tool that it needs.
struct Skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ConformanceCheck {
  std::string name;
  Capability needs;
  /// The check fails by throwing.
  void (*run)(const Fixture&);
};

void require(bool is_so, const std::string& otherwise) {
  if (!is_so) throw std::runtime_error(otherwise);
}

void expect(const std::string& got, const std::string& wanted) {
  require(got == wanted, "got " + quote(got) + ", and not " + quote(wanted));
}

void expect_error(ErrorCode code, const std::function<void()>& action) {
  std::string got = "no error";
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code) return;
    got = error.what();
  }
  expect(got, std::string(to_string(code)));
}

std::string output_of(const Sandbox& sandbox, const Command& command, RunOptions options = {}) {
  options.timeout = kTimeLimit;
  const RunResult result = sandbox.run(command, options);
  require(result.ok(),
          "a command exited with " + std::to_string(result.exit_code) + ": " + quote(result.err));
  return result.out;
}

void need_tool(const Sandbox& sandbox, const std::string& tool) {
  if (!sandbox.run("command -v " + tool).ok()) throw Skipped("the image has no " + tool);
}

std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, std::minstd_rand(std::random_device()()));
  return bytes;
}

void streams(const Fixture& fixture) {
  const std::string input = noise(kMebibyte);
  const RunResult result = fixture.sandbox.run("cat; echo aside >&2; exit 3", {.input = input});
  require(result.out == input, "stdout differs from what was given on stdin");
  expect(result.err + std::to_string(result.exit_code), "aside\n3");
}

void context(const Fixture& fixture) {
  expect(output_of(fixture.sandbox, "echo $GIVEN $PWD"), "at creation /workspace\n");
  expect(output_of(fixture.sandbox, "echo $GIVEN $PWD $(id -u)",
                   {.env = {{"GIVEN", "now"}}, .cwd = "/", .user = "root"}),
         "now / 0\n");
  expect(output_of(fixture.sandbox, {"printf", "[%s]", "$HOME", "a b"}), "[$HOME][a b]");
}

void timeouts(const Fixture& fixture) {
  const RunResult result =
      fixture.sandbox.run("(sleep 1000 & echo $!); sleep 1000", {.timeout = 1s});
  require(result.timed_out, "the command did not time out");
  require(!fixture.sandbox.files().exists("/proc/" + std::string(trimmed(result.out))),
          "its orphan lives on");
}

void many_at_once(const Fixture& fixture) {
  std::vector<std::future<std::string>> outputs;
  while (outputs.size() < 8) {
    outputs.push_back(std::async(std::launch::async, [&, word = std::to_string(outputs.size())] {
      return output_of(fixture.sandbox, {"printf", word});
    }));
  }
  std::string all;
  for (auto& output : outputs) all += output.get();
  expect(all, "01234567");
}

void large_file(const Fixture& fixture) {
  const std::string bytes = noise(9 * kMebibyte);
  fixture.sandbox.files().write("new/large", bytes);
  output_of(fixture.sandbox, "mv new/large moved");
  require(fixture.sandbox.files().read("moved") == bytes, "the file came back changed");
  fixture.sandbox.files().remove("moved");
}

void folders(const Fixture& fixture) {
  const Files files = fixture.sandbox.files();
  files.write("a/b/tool", "#!/bin/sh\necho ran", {.mode = 0755});
  files.move("a", "c");
  expect(files.list("c/b").at(0).name, "tool");
  expect(output_of(fixture.sandbox, "c/b/tool"), "ran\n");
  files.remove("c", {.recursive = true});
  expect_error(ErrorCode::not_found, [&] { files.read("c/b/tool"); });
}

void background(const Fixture& fixture) {
  const std::string id = fixture.sandbox.processes()
                             .start("trap 'exit 9' TERM; read line; echo $line; sleep 1000 & wait",
                                    {.open_stdin = true})
                             .id();
  const Sandbox other_client = fixture.sandbox.provider().connect(fixture.sandbox.id());
  Process process = other_client.processes().attach(id);
  process.write("typed\n");
  expect(process.read({.timeout = kTimeLimit}).value_or(Output{}).bytes, "typed\n");
  process.signal(SIGTERM);
  expect(std::to_string(process.wait({.timeout = kTimeLimit}).exit_code), "9");
  process.kill();
}

void terminal(const Fixture& fixture) {
  Process process =
      fixture.sandbox.processes().start("stty size", {.terminal = TerminalSize{30, 100}});
  expect(process.wait({.timeout = kTimeLimit}).out, "30 100\r\n");
}

void listing(const Fixture& fixture) {
  const Labels labels{{"check", random_id("run")}};
  const Sandbox sandbox = fixture.create({.labels = labels});
  expect(sandbox.provider().list(labels).at(0).id, sandbox.id());
  sandbox.destroy();
  require(sandbox.provider().list(labels).empty(), "it is listed after it was destroyed");
  expect_error(ErrorCode::not_found, [&] { sandbox.run("true"); });
}

void ports(const Fixture& fixture) {
  need_tool(fixture.sandbox, "python3");
  fixture.sandbox.files().write("site/page", "served");
  Process server = fixture.sandbox.processes().start("python3 -u -m http.server 8123",
                                                     {.cwd = "site", .foreground = true});
  server.read({.timeout = kTimeLimit});
  const auto mode = fixture.sandbox.capabilities().mode(Capability::ports);
  const ExposedPort port =
      fixture.sandbox.ports().expose(8123, {.any_user = mode == CapabilityMode::public_url});
  const auto get = [&](const Headers& headers) {
    std::string body;
    const bool is_here = port.url.starts_with("http://127.");
    http::Client(http::roots_for(port.url))
        .send(
            {.url = port.url + "/page",
             .headers = headers,
             .proxy = is_here ? std::optional<std::string>("") : std::nullopt,
             .wait_context = {deadline_after(kTimeLimit)}},
            [](const http::ResponseHead&) {}, [&](std::string_view bytes) { body += bytes; });
    return body;
  };
  expect(get(port.headers), "served");
  if (mode == CapabilityMode::authenticated)
    require(get({}) != "served", "it is served without the headers too");
}

/// Writes a file in the working folder, and one outside it, where an agent would be installed.
void mark(const Sandbox& sandbox) {
  for (const char* path : {"mark", "/opt/mark"}) sandbox.files().write(path, "kept ");
}
std::string marks_in(const Sandbox& sandbox) { return output_of(sandbox, "cat mark /opt/mark"); }

void stop_and_start(const Fixture& fixture) {
  mark(fixture.sandbox);
  fixture.sandbox.processes().start("sleep 1000");
  fixture.sandbox.stop();
  const ScopeGuard restart_for_later_checks([&] { fixture.sandbox.start(); });
  expect_error(ErrorCode::conflict, [&] { fixture.sandbox.run("true"); });
  fixture.sandbox.start();
  expect(output_of(fixture.sandbox, "cat /proc/[0-9]*/comm | grep -cx sleep || true"), "0\n");
  expect(marks_in(fixture.sandbox), "kept kept ");
}

void snapshots(const Fixture& fixture) {
  const Sandbox source = fixture.create({});
  mark(source);
  const Snapshot snapshot = source.snapshot();
  const ScopeGuard remove([&] { source.provider().delete_snapshot(snapshot); });
  output_of(source, "echo changed > mark");
  source.destroy();
  expect(marks_in(fixture.create({.from = snapshot})), "kept kept ");
  source.provider().delete_snapshot(snapshot);
}

void live_snapshots(const Fixture& fixture) {
  Process process = fixture.sandbox.processes().start("cat", {.open_stdin = true});
  fixture.sandbox.fork();
  process.write("carries on");
  process.close_stdin();
  expect(process.wait({.timeout = kTimeLimit}).out, "carries on");
}

bool reaches_out(const Sandbox& sandbox) {
  return sandbox.run("curl -sf -m 10 -o /dev/null http://example.com").ok();
}

void need_open_network(const Sandbox& sandbox) {
  need_tool(sandbox, "curl");
  if (!reaches_out(sandbox)) throw Skipped("not even an open sandbox reaches example.com");
}

void require_closed(const Sandbox& sandbox) {
  require(!reaches_out(sandbox), "it reached example.com");
}

void closed_network(const Fixture& fixture) {
  need_open_network(fixture.sandbox);
  const Sandbox sandbox = fixture.create({.network = NetworkPolicy{NetworkMode::deny_all}});
  require_closed(sandbox);
  if (!sandbox.capabilities().supports(Capability::stop)) return;
  sandbox.stop();
  sandbox.start();
  require_closed(sandbox);
}

void network_change(const Fixture& fixture) {
  need_open_network(fixture.sandbox);
  fixture.sandbox.network().set_policy({NetworkMode::deny_all});
  require_closed(fixture.sandbox);
}

std::vector<ConformanceCheck> all_checks() {
  return {{"stdin, stdout, stderr and the exit status", Capability::run, streams},
          {"variables, folder, user and arguments", Capability::run, context},
          {"a timeout kills all that a command started", Capability::run, timeouts},
          {"commands from several threads", Capability::run, many_at_once},
          {"a large binary file", Capability::files, large_file},
          {"modes, moving, listing and removing", Capability::files, folders},
          {"a background process, from another client", Capability::processes, background},
          {"a terminal", Capability::terminal, terminal},
          {"listing and destroying", Capability::connect, listing},
          {"an exposed port", Capability::ports, ports},
          {"stop ends processes and keeps files", Capability::stop, stop_and_start},
          {"a snapshot outlives its source", Capability::snapshot, snapshots},
          {"processes carry on through a fork", Capability::live_snapshot, live_snapshots},
          {"deny-all", Capability::network, closed_network},
          {"closing a live sandbox's network", Capability::network_change, network_change}};
}

CheckOutcome outcome_of(const ConformanceCheck& check, const Fixture& fixture) {
  if (!fixture.sandbox.capabilities().supports(check.needs))
    return {check.name, "skipped", "it does not declare " + std::string(to_string(check.needs))};
  try {
    check.run(fixture);
    return {check.name, "passed"};
  } catch (const Skipped& reason) {
    return {check.name, "skipped", reason.what()};
  } catch (const std::exception& error) {
    return {check.name, "failed", error.what()};
  }
}

}  // namespace

void check_provider(const Provider& provider, const TaskOptions& options,
                    const std::function<void(const CheckOutcome&)>& on_outcome) {
  const auto create = [&](CreateOptions given) {
    given.provider = provider;
    given.stop = options.stop;
    given.on_progress = options.on_progress;
    return create_sandbox(given);
  };
  const Sandbox sandbox = create({.env = {{"GIVEN", "at creation"}}});
  for (const ConformanceCheck& check : all_checks()) {
    if (options.stop.stop_requested()) return;
    on_outcome(outcome_of(check, {sandbox, create}));
  }
}

}  // namespace sandfork::conformance
