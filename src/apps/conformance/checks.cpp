#include "apps/conformance/checks.hpp"

#include <algorithm>
#include <csignal>
#include <future>
#include <random>

#include "base/errors.hpp"
#include "base/http/fetch.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::conformance {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 2min;
constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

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
  options.timeout = kPatience;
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

void streams(const Bench& bench) {
  const std::string input = noise(kMebibyte);
  const RunResult result = bench.sandbox.run("cat; echo aside >&2; exit 3", {.input = input});
  require(result.out == input, "stdout differs from what was given on stdin");
  expect(result.err + std::to_string(result.exit_code), "aside\n3");
}

void context(const Bench& bench) {
  expect(output_of(bench.sandbox, "echo $GIVEN $PWD"), "at creation /workspace\n");
  expect(output_of(bench.sandbox, "echo $GIVEN $PWD $(id -u)",
                   {.env = {{"GIVEN", "now"}}, .cwd = "/", .user = "root"}),
         "now / 0\n");
  expect(output_of(bench.sandbox, {"printf", "[%s]", "$HOME", "a b"}), "[$HOME][a b]");
}

void timeouts(const Bench& bench) {
  const RunResult result = bench.sandbox.run("(sleep 1000 & echo $!); sleep 1000", {.timeout = 1s});
  require(result.timed_out, "the command did not time out");
  require(!bench.sandbox.files().exists("/proc/" + std::string(trimmed(result.out))),
          "its orphan lives on");
}

void many_at_once(const Bench& bench) {
  std::vector<std::future<std::string>> outputs;
  while (outputs.size() < 8) {
    outputs.push_back(std::async(std::launch::async, [&, word = std::to_string(outputs.size())] {
      return output_of(bench.sandbox, {"printf", word});
    }));
  }
  std::string all;
  for (auto& output : outputs) all += output.get();
  expect(all, "01234567");
}

void large_file(const Bench& bench) {
  const std::string bytes = noise(9 * kMebibyte);
  bench.sandbox.files().write("new/large", bytes);
  output_of(bench.sandbox, "mv new/large moved");
  require(bench.sandbox.files().read("moved") == bytes, "the file came back changed");
  bench.sandbox.files().remove("moved");
}

void folders(const Bench& bench) {
  const Files files = bench.sandbox.files();
  files.write("a/b/tool", "#!/bin/sh\necho ran", {.mode = 0755});
  files.move("a", "c");
  expect(files.list("c/b").at(0).name, "tool");
  expect(output_of(bench.sandbox, "c/b/tool"), "ran\n");
  files.remove("c", {.recursive = true});
  expect_error(ErrorCode::not_found, [&] { files.read("c/b/tool"); });
}

void background(const Bench& bench) {
  const std::string id = bench.sandbox.processes()
                             .start("trap 'exit 9' TERM; read line; echo $line; sleep 1000 & wait",
                                    {.open_stdin = true})
                             .id();
  const Sandbox other_client = bench.sandbox.provider().connect(bench.sandbox.id());
  Process process = other_client.processes().attach(id);
  process.write("typed\n");
  expect(process.read({.timeout = kPatience}).value_or(Output{}).bytes, "typed\n");
  process.signal(SIGTERM);
  expect(std::to_string(process.wait({.timeout = kPatience}).exit_code), "9");
  process.kill();
}

void terminal(const Bench& bench) {
  Process process =
      bench.sandbox.processes().start("stty size", {.terminal = TerminalSize{30, 100}});
  expect(process.wait({.timeout = kPatience}).out, "30 100\r\n");
}

void listing(const Bench& bench) {
  const Labels labels{{"check", random_id("run")}};
  const Sandbox sandbox = bench.create({.labels = labels});
  expect(sandbox.provider().list(labels).at(0).id, sandbox.id());
  sandbox.destroy();
  require(sandbox.provider().list(labels).empty(), "it is listed after it was destroyed");
  expect_error(ErrorCode::not_found, [&] { sandbox.run("true"); });
}

void ports(const Bench& bench) {
  need_tool(bench.sandbox, "python3");
  bench.sandbox.files().write("site/page", "served");
  Process server = bench.sandbox.processes().start("python3 -u -m http.server 8123",
                                                   {.cwd = "site", .foreground = true});
  server.read({.timeout = kPatience});
  const auto mode = bench.sandbox.capabilities().mode(Capability::ports);
  const ExposedPort port =
      bench.sandbox.ports().expose(8123, {.any_user = mode == CapabilityMode::public_url});
  const auto get = [&](const Headers& headers) {
    std::string body;
    const bool is_here = port.url.starts_with("http://127.");
    http::Client(http::roots_for(port.url))
        .send(
            {.url = port.url + "/page",
             .headers = headers,
             .proxy = is_here ? std::optional<std::string>("") : std::nullopt,
             .wait_context = {deadline_after(kPatience)}},
            [](const http::ResponseHead&) {}, [&](std::string_view bytes) { body += bytes; });
    return body;
  };
  expect(get(port.headers), "served");
  if (mode == CapabilityMode::authenticated)
    require(get({}) != "served", "it is served without the headers too");
}

/// Outside the working folder too, where an agent is installed.
void mark(const Sandbox& sandbox) {
  for (const char* path : {"mark", "/opt/mark"}) sandbox.files().write(path, "kept ");
}
std::string marks_in(const Sandbox& sandbox) { return output_of(sandbox, "cat mark /opt/mark"); }

void stop_and_start(const Bench& bench) {
  mark(bench.sandbox);
  bench.sandbox.processes().start("sleep 1000");
  bench.sandbox.stop();
  const ScopeGuard for_the_others([&] { bench.sandbox.start(); });
  expect_error(ErrorCode::conflict, [&] { bench.sandbox.run("true"); });
  bench.sandbox.start();
  expect(output_of(bench.sandbox, "cat /proc/[0-9]*/comm | grep -cx sleep || true"), "0\n");
  expect(marks_in(bench.sandbox), "kept kept ");
}

void snapshots(const Bench& bench) {
  const Sandbox source = bench.create({});
  mark(source);
  const Snapshot snapshot = source.snapshot();
  const ScopeGuard remove([&] { source.provider().delete_snapshot(snapshot); });
  output_of(source, "echo changed > mark");
  source.destroy();
  expect(marks_in(bench.create({.from = snapshot})), "kept kept ");
  source.provider().delete_snapshot(snapshot);
}

void live_snapshots(const Bench& bench) {
  Process process = bench.sandbox.processes().start("cat", {.open_stdin = true});
  bench.sandbox.fork();
  process.write("carries on");
  process.close_stdin();
  expect(process.wait({.timeout = kPatience}).out, "carries on");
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

void closed_network(const Bench& bench) {
  need_open_network(bench.sandbox);
  const Sandbox sandbox = bench.create({.network = NetworkPolicy{NetworkMode::deny_all}});
  require_closed(sandbox);
  if (!sandbox.capabilities().supports(Capability::stop)) return;
  sandbox.stop();
  sandbox.start();
  require_closed(sandbox);
}

void network_change(const Bench& bench) {
  need_open_network(bench.sandbox);
  bench.sandbox.network().set_policy({NetworkMode::deny_all});
  require_closed(bench.sandbox);
}

}  // namespace

std::vector<Check> all_checks() {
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

}  // namespace sandfork::conformance
