// The procedures for snapshots of busy sandboxes. They show whether such a snapshot costs only what
// has changed: in the time of the call, in the freeze, in disk space, and in the sandbox's speed.
#include <algorithm>
#include <array>

#include "apps/bench/data_set.hpp"
#include "apps/bench/gauges.hpp"
#include "apps/bench/standard_procedures.hpp"
#include "apps/bench/statistics.hpp"
#include "base/wait.hpp"

namespace sandfork::bench {
namespace {

struct LiveVariant {
  DataSet data;
  /// How often a procedure repeats its measurement within a trial.
  std::size_t rounds = 0;
  /// Whether a change is a complete rewrite, and not a small write.
  bool rewrites = false;
};

LiveVariant live_variant(const std::string& name) {
  constexpr std::size_t kMebibyte = std::size_t{1} << 20U;
  static const std::map<std::string, LiveVariant> variants{
      {"200-files", {{200, 100}, 2}},
      {"20000-files", {{20'000, 100}, 8}},
      // These files are empty, so that a million of them fit on a small disk.
      {"100000-files", {{100'000, 0}, 21}},
      {"1000000-files", {{1'000'000, 0}, 21}},
      {"1G", {{1, 1024 * kMebibyte}, 2}},
      {"5x2M", {{1, 2 * kMebibyte}, 5}},
      {"50x1G", {{1, 1024 * kMebibyte}, 50}},
      {"5x2M-rewritten", {{1, 2 * kMebibyte}, 5, true}},
      {"100x50MB", {{1, 50'000'000}, 100}},
      {"100x50MB-rewritten", {{1, 50'000'000}, 100, true}}};
  return variants.at(name);
}

/// Calls `round` so many times, but starts no further round after 30 s.
void repeat_briefly(std::size_t rounds, const std::function<void()>& round) {
  const Deadline deadline = deadline_after(30s);
  for (std::size_t done = 0; done < rounds && !has_passed(deadline); ++done) round();
}

/// Collects the times of a trial by stage, and records the median of each.
class Medians {
 public:
  explicit Medians(BenchTrial& trial) : trial_(&trial) {}

  void add(const std::string& stage, double milliseconds) {
    if (!times_.contains(stage)) order_.push_back(stage);
    times_[stage].push_back(milliseconds);
  }
  void add(const std::string& prefix, const Ticker::Gaps& gaps) {
    add(prefix + "freeze", gaps.longest);
    add(prefix + "freeze_sum", gaps.long_in_all);
  }

  /// Records every stage, and then the first stage of each pair divided by the second.
  void record(const std::vector<std::pair<std::string, std::string>>& ratios = {}) const {
    for (const std::string& stage : order_) {
      trial_->record(stage, median_of(times_.at(stage)));
      trial_->note(stage + "_samples", static_cast<double>(times_.at(stage).size()));
    }
    for (const auto& [stage, baseline] : ratios) {
      trial_->record(stage + "_ratio", median_of(times_.at(stage)) / median_of(times_.at(baseline)),
                     "times");
    }
  }

 private:
  BenchTrial* trial_;
  std::vector<std::string> order_;
  std::map<std::string, std::vector<double>> times_;
};

/// A snapshot, with the files that it must hold.
struct Checkpoint {
  const Snapshot* snapshot = nullptr;
  DataSet data;

  /// Restores the snapshot and verifies its files. Returns the milliseconds of the restore.
  double verify(BenchTrial& trial, std::size_t more_writes = 0) const {
    const Restored copy = restore(trial, *snapshot);
    data.verify(trial, copy.sandbox, more_writes);
    trial.destroy("Destroy restored sandbox", copy.sandbox);
    return copy.milliseconds;
  }
};

/// A sandbox that holds a data set, and in which a ticker runs.
struct BusySandbox {
  BusySandbox(BenchTrial& trial, DataSet files)
      : sandbox(trial.create_ready("Create source")),
        ticker(trial, sandbox),
        data(std::move(files)) {
    data.fill(trial, sandbox);
  }

  /// Takes a snapshot, and adds its time and its freeze to the stages that start with `prefix`.
  Checkpoint measure(BenchTrial& trial, Medians& medians, const std::string& prefix = "") {
    ticker.read();
    const Saved saved = save(trial, sandbox);
    medians.add(prefix + "snapshot", saved.milliseconds);
    medians.add(prefix, ticker.read());
    return {&saved.snapshot, data};
  }

  const Sandbox& sandbox;
  Ticker ticker;
  DataSet data;
};

/// Measures the baselines `idle_snapshot` and `idle_restore`, on sandboxes with one small file.
void measure_idle(BenchTrial& trial, Medians& medians, std::size_t rounds) {
  repeat_briefly(rounds, [&] {
    const Sandbox& source = trial.create_ready("Create idle source");
    write_marker(trial, source);
    const Saved saved = save(trial, source);
    const Restored copy = restore(trial, saved.snapshot);
    medians.add("idle_snapshot", saved.milliseconds);
    medians.add("idle_restore", copy.milliseconds);
    trial.destroy("Destroy restored sandbox", copy.sandbox);
    trial.destroy("Destroy idle source", source);
    trial.remove(saved.snapshot);
  });
  await_empty_trash(trial);
}

void live_changes(BenchTrial& trial, const std::string& name) {
  const LiveVariant variant = live_variant(name);
  Medians medians(trial);
  measure_idle(trial, medians, variant.rounds);
  BusySandbox source(trial, variant.data);
  Checkpoint unchanged = source.measure(trial, medians, "first_");
  DiskGauge disk(trial.provider());
  repeat_briefly(variant.rounds, [&] { unchanged = source.measure(trial, medians, "unchanged_"); });
  const std::optional<double> growth = disk.sample();
  Checkpoint changed;
  repeat_briefly(variant.rounds, [&] {
    source.data.write(trial, source.sandbox, 10);
    changed = source.measure(trial, medians);
  });
  medians.record({{"unchanged_snapshot", "idle_snapshot"}, {"snapshot", "idle_snapshot"}});
  if (growth) trial.record("unchanged_disk", *growth / 1024, "KiB");
  retire_source(trial, source.sandbox);
  unchanged.verify(trial);
  changed.verify(trial);
}

/// Measures the baseline `plain_copy`, in a sandbox of its own.
void measure_plain_copy(BenchTrial& trial, Medians& medians, DataSet data) {
  const Sandbox* sandbox = nullptr;
  trial.step("Create a sandbox for the plain copy", 5min, [&] {
    CreateOptions options = trial.options_from(nullptr);
    // A snapshot may use all the cores of the host, so the copy may too.
    if (trial.provider().capabilities().mode(Capability::limits) == CapabilityMode::full)
      options.limits.cpus.reset();
    sandbox = &trial.adopt(create_sandbox(options));
    trial.await_ready(*sandbox);
  });
  data.fill(trial, *sandbox);
  medians.add("plain_copy", data.copy(trial, *sandbox));
  trial.destroy("Destroy the sandbox of the plain copy", *sandbox);
  await_empty_trash(trial);
}

void live_copy(BenchTrial& trial, const std::string& name) {
  const DataSet data = live_variant(name).data;
  Medians medians(trial);
  // Both sides start each round in a new sandbox, since a second copy would find warmer caches.
  repeat_briefly(3, [&] {
    measure_plain_copy(trial, medians, data);
    BusySandbox source(trial, data);
    const Checkpoint saved = source.measure(trial, medians);
    retire_source(trial, source.sandbox);
    medians.add("restore", saved.verify(trial));
    trial.remove(*saved.snapshot);
    await_empty_trash(trial);
  });
  medians.record({{"snapshot", "plain_copy"}});
}

void live_writer(BenchTrial& trial, const std::string& name) {
  const LiveVariant variant = live_variant(name);
  Medians medians(trial);
  await_empty_trash(trial);
  BusySandbox source(trial, variant.data);
  Ticker writer(trial, source.sandbox, source.data.script());
  // Each snapshot is paired with the number of writes that it may or may not have.
  const auto measure = [&](const std::string& prefix) {
    trial.step("Let the writer work", 30s, [] { sleep_for(100ms); });
    source.data.writes = writer.read().ticks;
    const Checkpoint saved = source.measure(trial, medians, prefix);
    const Ticker::Gaps gaps = writer.read();
    medians.add(prefix + "writer_stall", gaps.longest);
    return std::pair(saved, gaps.ticks - saved.data.writes);
  };
  const auto first = measure("first_");
  auto last = first;
  repeat_briefly(variant.rounds, [&] { last = measure(""); });
  medians.record();
  retire_source(trial, source.sandbox);
  for (const auto& [saved, writes] : {first, last}) saved.verify(trial, writes);
}

void live_rename(BenchTrial& trial, const std::string& name) {
  Medians medians(trial);
  await_empty_trash(trial);
  BusySandbox source(trial, live_variant(name).data);
  const Checkpoint before = source.measure(trial, medians, "first_");
  medians.add("rename", source.data.rename(trial, source.sandbox));
  medians.add("rename_", source.ticker.read());
  const Checkpoint after = source.measure(trial, medians);
  medians.record();
  retire_source(trial, source.sandbox);
  before.verify(trial);
  after.verify(trial);
}

void live_history(BenchTrial& trial, const std::string& name) {
  constexpr std::size_t kMostCopies = 4;
  const LiveVariant variant = live_variant(name);
  Medians medians(trial);
  measure_idle(trial, medians, std::min<std::size_t>(variant.rounds, 21));
  BusySandbox source(trial, variant.data);
  DiskGauge disk(trial.provider());
  disk.sample_in_background();
  std::vector<Checkpoint> all;
  // A provider that cannot tell its disk usage is assumed to copy the whole file each time.
  const auto size = static_cast<double>(variant.data.bytes);
  do {
    source.data.write(trial, source.sandbox, 1);
    all.push_back(source.measure(trial, medians));
  } while (all.size() < variant.rounds &&
           disk.sample().value_or(size * static_cast<double>(all.size())) < size * kMostCopies);
  trial.record("taken", static_cast<double>(all.size()), "snapshots");
  disk.record(trial);
  medians.add("restore", all.back().verify(trial));
  retire_source(trial, source.sandbox);
  medians.add("middle_restore", all[(all.size() - 1) / 2].verify(trial));
  medians.add("oldest_restore", all.front().verify(trial));
  medians.record({{"restore", "idle_restore"}});
}

void live_churn(BenchTrial& trial, const std::string& name) {
  const LiveVariant variant = live_variant(name);
  Medians medians(trial);
  await_empty_trash(trial);
  DiskGauge disk(trial.provider());
  disk.sample_in_background();
  BusySandbox source(trial, variant.data);
  Checkpoint latest;
  for (std::size_t round = 0; round < variant.rounds; ++round) {
    if (variant.rewrites) {
      source.data.fill(trial, source.sandbox);
    } else {
      source.data.write(trial, source.sandbox, 1);
    }
    const Checkpoint previous = std::exchange(latest, source.measure(trial, medians));
    disk.sample();
    if (previous.snapshot) trial.remove(*previous.snapshot);
  }
  medians.record();
  disk.record(trial);
  retire_source(trial, source.sandbox);
  latest.verify(trial);
}

void live_work(BenchTrial& trial, const std::string& name) {
  const LiveVariant variant = live_variant(name);
  Medians medians(trial);
  await_empty_trash(trial);
  BusySandbox source(trial, variant.data);
  BusySandbox plain(trial, variant.data);
  std::array turns{std::pair{&source, ""}, std::pair{&plain, "plain_"}};
  // Each round follows a snapshot, so that it pays for the first change to each file after one.
  Checkpoint latest = source.measure(trial, medians);
  repeat_briefly(variant.rounds, [&] {
    for (const auto& [busy, prefix] : turns) {
      medians.add(prefix + std::string("files"), busy->data.work_on_files(trial, busy->sandbox));
      medians.add(prefix + std::string("writes"),
                  busy->data.work_on_one_file(trial, busy->sandbox));
    }
    std::ranges::reverse(turns);
    latest = source.measure(trial, medians);
  });
  medians.record({{"files", "plain_files"}, {"writes", "plain_writes"}});
  retire_source(trial, source.sandbox);
  latest.verify(trial);
}

}  // namespace

std::vector<Procedure> live_procedures() {
  std::vector<Procedure> all{
      {.name = "live-changes",
       .about = "A snapshot of a busy sandbox in which none, or 10, of N files have changed",
       .run = live_changes,
       .variants = {"200-files", "100000-files"},
       .on_request = {"1000000-files"},
       .headline = "snapshot"},
      {.name = "live-copy",
       .about = "A snapshot of a busy sandbox with new files, its freeze, and a plain copy",
       .run = live_copy,
       .variants = {"200-files", "20000-files", "1G"},
       .headline = "snapshot"},
      {.name = "live-writer",
       .about = "Snapshots and their freezes, while a process writes every millisecond",
       .run = live_writer,
       .variants = {"200-files", "20000-files", "1G"},
       .headline = "snapshot"},
      {.name = "live-rename",
       .about = "A snapshot of a busy sandbox after a directory of N files is renamed",
       .run = live_rename,
       .variants = {"200-files", "20000-files"},
       .headline = "snapshot"},
      {.name = "live-history",
       .about = "N snapshots of a busy sandbox, each after a small write to a large file",
       .run = live_history,
       .variants = {"5x2M", "50x1G"},
       .headline = "snapshot"},
      {.name = "live-churn",
       .about = "N times: change a file, take a snapshot, and delete the previous one",
       .run = live_churn,
       .variants = {"5x2M", "5x2M-rewritten", "100x50MB", "100x50MB-rewritten"},
       .headline = "snapshot"},
      {.name = "live-work",
       .about = "Work on files in a busy sandbox that is snapshotted, and in one that is not",
       .run = live_work,
       .variants = {"200-files", "20000-files"},
       .headline = "files"},
  };
  for (Procedure& procedure : all) {
    procedure.needs = {Capability::snapshot, Capability::live_snapshot, Capability::processes};
    procedure.trials = 3;
  }
  return as_additional(std::move(all));
}

}  // namespace sandfork::bench
