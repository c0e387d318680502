#include "apps/bench/standard_procedures.hpp"

#include <nettle/sha3.h>

#include <algorithm>
#include <future>

#include <sandfork/error.hpp>

#include "apps/bench/statistics.hpp"
#include "apps/bench/stopwatch.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::bench {
namespace {

constexpr std::string_view kMarker = "boxrouter-snapshot-marker/v1";
constexpr const char* kWriteMarker =
    "mkdir -p /workspace/snapshot && printf %s boxrouter-snapshot-marker/v1 > "
    "/workspace/snapshot/marker";
constexpr int kCalls = 100;

Saved save_marked_source(BenchTrial& trial) {
  const Sandbox& source = trial.create_ready("Create source");
  write_marker(trial, source);
  const Saved saved = save(trial, source);
  trial.record("snapshot", saved.milliseconds);
  retire_source(trial, source);
  return saved;
}

void snapshot_restore(BenchTrial& trial, const std::string&) {
  const Saved saved = save_marked_source(trial);
  trial.record("total", saved.milliseconds + restore_and_load(trial, saved.snapshot));
}

void fork(BenchTrial& trial, const std::string&) {
  const Snapshot& snapshot = save_marked_source(trial).snapshot;
  for (const std::string position : {"_1", "_2", "_3", "_4"})
    trial.record("fork" + position, restore_and_load(trial, snapshot, position));
}

/// Returns a snapshot with unique content, so that no provider can have prepared a copy beforehand.
const Snapshot& unique_layer(BenchTrial& trial) {
  const Sandbox& source = trial.create_ready("Prepare a unique layer");
  trial.prepare("Write its id", 30s, source, "echo " + random_id("trial") + " > trial-id");
  const Snapshot& snapshot = save(trial, source).snapshot;
  retire_source(trial, source);
  return snapshot;
}

/// Returns `true`, or the part of `kLoadRuntimes` that starts with this program.
std::string script_for(const std::string& program) {
  if (program == "true") return program;
  const std::string_view rest = kLoadRuntimes.substr(kLoadRuntimes.find(program));
  return std::string(rest.substr(0, rest.find(" && ")));
}

void interactive(BenchTrial& trial, const std::string& variant) {
  const Snapshot& layer = unique_layer(trial);
  for (int count = 1; count <= 10; ++count) {
    const std::string position = "_" + std::to_string(count);
    const Sandbox* sandbox = nullptr;
    const double creating = trial.step("Create", 2min, [&] { sandbox = &trial.create(&layer); });
    const auto left = 2min - std::chrono::floor<BenchTrial::Limit>(creating * 1ms);
    const auto command = trial.time_script("First command", left, *sandbox, script_for(variant));
    trial.record("interactive" + position, creating + command.total);
    trial.note("create_ms" + position, creating);
    trial.note("inside_ms" + position, command.inside);
    const std::string uptime = trial.prepare("Read uptime", 30s, *sandbox, "cat /proc/uptime");
    trial.note("uptime_s" + position, std::strtod(uptime.c_str(), nullptr));
    trial.destroy("Destroy", *sandbox);
  }
}

void burst(BenchTrial& trial, const std::string& variant) {
  struct Member {
    std::optional<Sandbox> sandbox;
    Clock::time_point sent, answered;
    std::string failure;
  };
  const Snapshot& layer = unique_layer(trial);
  std::vector<Member> members(std::stoul(variant));
  trial.step("Burst", 5min, [&] {
    const CreateOptions options = trial.options_from(&layer);
    std::vector<std::future<void>> calls;
    // The promise is declared last, so that it releases the threads if one cannot be started.
    std::promise<void> start;
    const std::shared_future<void> started = start.get_future();
    calls.reserve(members.size());
    for (Member& member : members) {
      calls.push_back(std::async(std::launch::async, [&, started] {
        started.get();
        member.sent = Clock::now();
        try {
          trial.await_ready(member.sandbox.emplace(create_sandbox(options)));
        } catch (const Error& error) {
          member.failure = error.what();
        }
        member.answered = Clock::now();
      }));
    }
    start.set_value();
    for (auto& call : calls) call.get();
  });

  std::vector<std::string> failures;
  const Sandbox* last = nullptr;
  for (Member& member : members) {
    if (member.sandbox) last = &trial.adopt(std::move(*member.sandbox));
    if (!member.failure.empty()) failures.push_back(member.failure);
  }
  if (!failures.empty() || last == nullptr) {
    fail_trial(std::to_string(members.size() - failures.size()) + " of " + variant +
               " answered: " + failures.at(0));
  }
  const auto [first_sent, last_sent] = std::ranges::minmax_element(members, {}, &Member::sent);
  const auto last_answer = std::ranges::max_element(members, {}, &Member::answered);
  const double sending = milliseconds_in(last_sent->sent - first_sent->sent);
  trial.record("total", milliseconds_in(last_answer->answered - first_sent->sent));
  trial.note("sending_ms", sending);
  if (sending > 1000) trial.exclude("we took over a second to send the creations");
}

/// A trial is one sample: the median of its calls.
double median_of_calls(const std::function<double()>& call) {
  std::vector<double> times(kCalls);
  std::ranges::generate(times, call);
  return median_of(times);
}

void exec(BenchTrial& trial, const std::string&) {
  const Sandbox& sandbox = trial.create_ready("Create");
  trial.prepare("Untimed command", 30s, sandbox, "true");
  std::vector<double> totals;
  const double latency = median_of_calls([&] {
    const auto [total, inside] = trial.time_script("Command", 30s, sandbox, "true");
    totals.push_back(total);
    return total - inside;
  });
  trial.record("latency", latency);
  trial.record("total", median_of(totals));
  trial.probe_machine(sandbox);
}

void files(BenchTrial& trial, const std::string&) {
  const std::string folder = "/workspace/prim/list";
  const std::string path = "/workspace/prim/file-4kib.bin";
  const std::string payload = files_payload();
  std::vector<std::string> names;
  for (int number = 1000; number < 1200; ++number)
    names.push_back("f" + std::to_string(number).substr(1));

  const Sandbox& sandbox = trial.create_ready("Create");
  trial.prepare("Make the folder", 1min, sandbox,
                "mkdir -p " + folder + " && cd " + folder + " && touch " + join(names, " "));
  const Files calls = sandbox.files();
  const double listing = median_of_calls([&] {
    std::vector<FileInfo> found;
    const double taken = trial.step("List", 1min, [&] { found = calls.list(folder); });
    if (!std::ranges::equal(found, names, {}, &FileInfo::name)) fail_trial("the names are wrong");
    return taken;
  });
  const double writing = median_of_calls(
      [&] { return trial.step("Write", 1min, [&] { calls.write(path, payload); }); });
  const double reading = median_of_calls([&] {
    std::string bytes;
    const double taken = trial.step("Read", 1min, [&] { bytes = calls.read(path); });
    if (bytes != payload) fail_trial("the bytes are wrong");
    return taken;
  });
  trial.record("list", listing);
  trial.record("write", writing);
  trial.record("read", reading);
  trial.record("total", listing + writing + reading);
  trial.probe_machine(sandbox);
}

}  // namespace

std::string files_payload() {
  constexpr std::string_view kLabel = "boxrouter-primitives/file-4kib/v1";
  const std::vector<std::uint8_t> label(kLabel.begin(), kLabel.end());
  std::vector<std::uint8_t> bytes(4096);
  sha3_256_ctx context{};
  sha3_256_init(&context);
  sha3_256_update(&context, label.size(), label.data());
  sha3_256_shake(&context, bytes.size(), bytes.data());
  return {bytes.begin(), bytes.end()};
}

void write_marker(BenchTrial& trial, const Sandbox& sandbox) {
  trial.prepare("Write marker", 30s, sandbox, kWriteMarker);
}

void verify_marker(BenchTrial& trial, const Sandbox& sandbox) {
  const std::string marker =
      trial.prepare("Verify marker", 30s, sandbox, "cat /workspace/snapshot/marker");
  if (marker != kMarker) fail_trial("it reads " + quote(marker));
}

Saved save(BenchTrial& trial, const Sandbox& source, const SnapshotOptions& options) {
  const Snapshot* snapshot = nullptr;
  const double taken =
      trial.step("Snapshot", 10min, [&] { snapshot = &trial.snapshot(source, options); });
  return {*snapshot, taken};
}

void retire_source(BenchTrial& trial, const Sandbox& source) {
  trial.probe_machine(source);
  trial.destroy("Destroy source", source);
}

Restored restore(BenchTrial& trial, const Snapshot& snapshot) {
  const Sandbox* sandbox = nullptr;
  const double taken =
      trial.step("Create from Snapshot", 5min, [&] { sandbox = &trial.create(&snapshot); });
  return {*sandbox, taken};
}

double restore_and_load(BenchTrial& trial, const Snapshot& snapshot, const std::string& suffix) {
  const Restored copy = restore(trial, snapshot);
  const auto loading = trial.time_script("Load Runtimes", 100s, copy.sandbox, kLoadRuntimes);
  trial.record("restore" + suffix, copy.milliseconds);
  trial.record("load_runtimes" + suffix, loading.total);
  trial.note("load_runtimes_inside_ms" + suffix, loading.inside);
  verify_marker(trial, copy.sandbox);
  trial.destroy("Destroy restored sandbox", copy.sandbox);
  return copy.milliseconds + loading.total;
}

std::vector<Procedure> method_procedures() {
  return {
      {.name = "snapshot-restore",
       .about = "A snapshot, a sandbox made from it, and its first Python, Node.js and git",
       .run = snapshot_restore,
       .parts = {"snapshot", "restore", "load_runtimes"}},
      {.name = "fork",
       .about = "Four sandboxes from one snapshot, in turn, each loading Python, Node.js and git",
       .run = fork,
       .headline = "fork_1",
       .parts = {"restore_1", "load_runtimes_1"}},
      {.name = "interactive",
       .about = "From a creation to the end of a first command, ten times in turn",
       .run = interactive,
       .variants = {"true", "python3", "node", "git"},
       .headline = "interactive_1",
       .ranked_from = 1,
       .lifetime = 5min,
       .may_be_pooled = true},
      {.name = "burst",
       .about = "N creations at once, until each has run a command",
       .run = burst,
       .variants = {"5", "10", "20", "50"},
       .trials = 20,
       .parallel = 1,
       .ranked_from = 10,
       .may_be_pooled = true},
      {.name = "exec",
       .about = "What a call adds to a command's own time",
       .run = exec,
       .needs = {},
       .headline = "latency"},
      {.name = "files",
       .about = "Listing 200 files, and writing and reading 4 KiB",
       .run = files,
       .needs = {Capability::files},
       .parts = {"list", "write", "read"}},
  };
}

}  // namespace sandfork::bench
