// Our own benchmark procedures. They measure what one small snapshot of an idle sandbox does not
// show: large states, long chains, running processes, a cold cache and deferred work.
#include <algorithm>

#include "apps/bench/standard_procedures.hpp"
#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::bench {
namespace {

using namespace std::chrono_literals;

/// The scripts that fill a sandbox with more than the marker, and that check a restored copy.
struct Workload {
  const char* fill;
  const char* check;
};

const Workload& workload_named(const std::string& name) {
  static const std::map<std::string, Workload> states{
      {"marker", {"true", "true"}},
      {"20000-files",
       {"mkdir state && cd state && seq 20000 | split -l 1 -a 4",
        "[ $(cat state/* | wc -l) = 20000 ]"}},
      // The bytes are random, so that no provider gains by compressing them.
      {"1G", {"head -c 1G /dev/urandom > state", "[ $(wc -c < state) = 1073741824 ]"}},
      {"4G", {"head -c 4G /dev/urandom > state", "[ $(wc -c < state) = 4294967296 ]"}}};
  return states.at(name);
}

/// Drops files from the page cache. The kernel keeps what Python has mapped, so `dd` drops those
/// files after Python has exited.
constexpr const char* kDropCachedFiles = R"sh(python3 - > /tmp/mapped <<'END' &&
import os
for folder, folders, names in os.walk("/"):
    if folder == "/":
        folders[:] = set(folders) - {"proc", "sys", "dev"}
    for path in (os.path.join(folder, name) for name in names):
        if os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
print(*{line[line.index("/"):] for line in open("/proc/self/maps") if "/" in line}, sep="", end="")
END
while read -r path; do dd if="$path" iflag=nocache count=0 status=none || exit; done < /tmp/mapped)sh";

const Sandbox& source_with(BenchTrial& trial, const std::string& state) {
  const Sandbox& source = trial.create_ready("Create source");
  trial.prepare("Fill", 10min, source, workload_named(state).fill);
  write_marker(trial, source);
  return source;
}

void restore_and_check(BenchTrial& trial, const Sandbox& source, const Saved& saved,
                       const std::string& state) {
  retire_source(trial, source);
  const Restored copy = restore(trial, saved.snapshot);
  trial.record("snapshot", saved.milliseconds);
  trial.record("restore", copy.milliseconds);
  trial.record("total", saved.milliseconds + copy.milliseconds);
  verify_marker(trial, copy.sandbox);
  trial.prepare("Verify state", 5min, copy.sandbox, workload_named(state).check);
}

void size(BenchTrial& trial, const std::string& state) {
  const Sandbox& source = source_with(trial, state);
  restore_and_check(trial, source, save(trial, source), state);
}

void sync(BenchTrial& trial, const std::string& state) {
  const Sandbox& source = source_with(trial, state);
  restore_and_check(trial, source, save(trial, source, {.sync = true}), state);
}

void live(BenchTrial& trial, const std::string& state) {
  const Sandbox& source = source_with(trial, state);
  trial.step("Start a process", 30s, [&] { source.processes().start({"sleep", "3600"}); });
  const Saved saved = save(trial, source);
  trial.step("See that it lives", 30s, [&] {
    if (source.processes().list().at(0).exit) fail_trial("it has exited");
  });
  restore_and_check(trial, source, saved, state);
}

constexpr std::size_t kStartedAhead = 2;

void ahead(BenchTrial& trial, const std::string&) {
  trial.provider().start_ahead(kStartedAhead);
  const ScopeGuard end_spares([&] { trial.provider().start_ahead(0); });
  const Sandbox& source = source_with(trial, "marker");
  trial.step("Let the spares start", 30s, [] { sleep_for(20ms); });
  restore_and_check(trial, source, save(trial, source), "marker");
}

/// Builds a chain in which each sandbox starts from the previous snapshot, and adds a file.
void depth(BenchTrial& trial, const std::string& variant) {
  const Sandbox* source = &trial.create_ready("Create source");
  for (std::size_t link = 1; link < std::stoul(variant); ++link) {
    trial.prepare("Add a file", 30s, *source, {"touch", std::to_string(link)});
    const Snapshot& snapshot = save(trial, *source).snapshot;
    trial.destroy("Destroy link", *source);
    source = &restore(trial, snapshot).sandbox;
  }
  write_marker(trial, *source);
  restore_and_check(trial, *source, save(trial, *source), "marker");
}

void cold(BenchTrial& trial, const std::string&) {
  const Sandbox& source = source_with(trial, "marker");
  const Saved saved = save(trial, source);
  trial.record("snapshot", saved.milliseconds);
  trial.prepare("Drop cached files", 5min, source, kDropCachedFiles);
  trial.destroy("Destroy source", source);
  trial.record("total", saved.milliseconds + restore_and_load(trial, saved.snapshot));
}

void carry_on(BenchTrial& trial, const std::string&) {
  const Sandbox& source = source_with(trial, "marker");
  const auto command = [&] {
    return trial.step("Command", 30s, [&] { trial.output_of(source, {"true"}); });
  };
  trial.record("command_before", command());
  const double saving = save(trial, source).milliseconds;
  const double after = command();
  trial.record("snapshot", saving);
  trial.record("command_after", after);
  trial.record("total", saving + after);
  trial.probe_machine(source);
}

bool has_trash(const Provider& provider) {
  return provider.capabilities().supports(Capability::storage) &&
         std::ranges::any_of(provider.disk_usage(), [](const DiskUsage& usage) {
           return usage.kind == "trash" && usage.count > 0;
         });
}

/// The clock runs until all is deleted, so that work which was put off is counted.
void cycles(BenchTrial& trial, const std::string& variant) {
  const std::size_t count = std::stoul(variant);
  if (variant.ends_with("-ahead")) trial.provider().start_ahead(kStartedAhead);
  const auto end_spares = [&] { trial.provider().start_ahead(0); };
  const ScopeGuard after_a_failure(end_spares);
  const Sandbox& source = trial.create_ready("Create source");
  trial.probe_machine(source);
  const double total = milliseconds_of([&] {
    for (std::size_t cycle = 0; cycle < count; ++cycle) {
      const std::string number = std::to_string(cycle);
      trial.step("Change a file", 30s, [&] { source.files().write("cycle", number); });
      const Snapshot& snapshot = save(trial, source).snapshot;
      const Sandbox& copy = restore(trial, snapshot).sandbox;
      const std::string found = trial.prepare("Read it", 30s, copy, {"cat", "cycle"});
      if (found != number) fail_trial("it reads " + quote(found) + ", not " + number);
      trial.destroy("Destroy restored sandbox", copy);
      trial.remove(snapshot);
    }
    trial.destroy("Destroy source", source);
    end_spares();
    trial.note("emptying_trash_ms", await_empty_trash(trial));
  });
  trial.record("cycle", total / static_cast<double>(count));
}

}  // namespace

double await_empty_trash(BenchTrial& trial) {
  return trial.step("Wait for an empty trash", 5min,
                    [&] { trial.await([&] { return !has_trash(trial.provider()); }); });
}

std::vector<Procedure> as_additional(std::vector<Procedure> procedures) {
  for (Procedure& procedure : procedures) {
    procedure.parallel = 1;
    procedure.ranked_from = 3;
    procedure.lifetime = 45min;
  }
  return procedures;
}

std::vector<Procedure> hidden_cost_procedures() {
  const std::vector<std::string> both{"snapshot", "restore"};
  return as_additional({
      {.name = "size",
       .about = "A snapshot and a restore, by the amount of data in the sandbox",
       .run = size,
       .variants = {"marker", "20000-files", "1G", "4G"},
       .parts = both,
       .trials = 10},
      {.name = "depth",
       .about = "A snapshot and a restore at the end of a chain of N snapshots",
       .run = depth,
       .variants = {"1", "10", "100", "1000"},
       .parts = both,
       .trials = 10},
      {.name = "live",
       .about = "A snapshot and a restore while a process is running",
       .run = live,
       .variants = {"marker", "20000-files", "1G"},
       .needs = {Capability::snapshot, Capability::live_snapshot, Capability::processes},
       .parts = both,
       .trials = 10},
      {.name = "ahead",
       .about = "A snapshot and a restore, with two sandboxes started ahead",
       .run = ahead,
       .parts = both,
       .trials = 20},
      {.name = "sync",
       .about = "A snapshot that would survive a power cut, and a restore",
       .run = sync,
       .variants = {"marker", "20000-files", "1G"},
       .parts = both,
       .trials = 10},
      {.name = "cold",
       .about = "snapshot-restore with the sandbox's files dropped from the page cache",
       .run = cold,
       .parts = {"snapshot", "restore", "load_runtimes"},
       .trials = 20},
      {.name = "carry-on",
       .about = "A snapshot, and the source's next command",
       .run = carry_on,
       .parts = {"snapshot", "command_after"}},
      {.name = "cycles",
       .about = "N cycles of snapshot, restore, run and destroy, until all is deleted",
       .run = cycles,
       .variants = {"50", "500", "500-ahead"},
       .needs = {Capability::snapshot, Capability::files},
       .headline = "cycle",
       .trials = 3,
       .is_rate = true},
  });
}

}  // namespace sandfork::bench
