// The benchmark procedures, which docs/reference/benchmarks.md describes. standard_procedures.cpp
// has those of BoxRouter, Inc.: Common Methodology 1.0.18 and Snapshot and Restore 1.1.14 ("the
// method"), whose parameters are under CC BY 4.0. Commands and paths are theirs, byte for byte.
#pragma once

#include <string>
#include <vector>

#include "apps/bench/trial.hpp"

namespace sandfork::bench {

struct Procedure {
  std::string name{};
  std::string about{};
  void (*run)(BenchTrial& trial, const std::string& variant) = nullptr;
  std::vector<std::string> variants{""};
  /// More variants, which are so heavy that they run only if the user names them.
  std::vector<std::string> on_request{};
  std::vector<Capability> needs{Capability::snapshot};
  /// The stage by which providers are ranked, and outliers found.
  std::string headline = "total";
  /// The stages that add up to the headline, for the chart.
  std::vector<std::string> parts{};
  std::size_t trials = 40;
  std::size_t parallel = 10;
  /// The number of successes that a result needs to be ranked.
  std::size_t ranked_from = 20;
  std::chrono::seconds lifetime = std::chrono::minutes(15);
  /// Whether the headline is a creation, so that a fast outlier may come from a warm pool.
  bool may_be_pooled = false;
  /// Whether the headline is also shown as a rate per second.
  bool is_rate = false;
};

inline constexpr std::string_view kLoadRuntimes =
    "python3 -c 'import json, sqlite3, ssl, asyncio, urllib.request, email.parser, "
    "xml.etree.ElementTree' && node -e 'require(\"crypto\"); require(\"zlib\"); require(\"http\")' "
    "&& git --version";

std::vector<Procedure> method_procedures();
/// Returns our own procedures, which are in additional_procedures.cpp.
std::vector<Procedure> hidden_cost_procedures();
/// Returns our procedures for busy sandboxes, which are in live_procedures.cpp.
std::vector<Procedure> live_procedures();
/// Gives procedures the settings that all of our own share, such as one trial at a time.
std::vector<Procedure> as_additional(std::vector<Procedure> procedures);
/// Waits until the provider has deleted its trash, if it can tell. Returns the milliseconds.
double await_empty_trash(BenchTrial& trial);

/// Returns the 4 KiB that `files` writes and reads.
std::string files_payload();

// The rest of this file is the steps of Snapshot and Restore, which other procedures reuse.

struct Saved {
  const Snapshot& snapshot;
  double milliseconds;
};
struct Restored {
  const Sandbox& sandbox;
  double milliseconds;
};

void write_marker(BenchTrial& trial, const Sandbox& sandbox);
void verify_marker(BenchTrial& trial, const Sandbox& sandbox);
Saved save(BenchTrial& trial, const Sandbox& source, const SnapshotOptions& options = {});
void retire_source(BenchTrial& trial, const Sandbox& source);
Restored restore(BenchTrial& trial, const Snapshot& snapshot);
/// Restores, loads the runtimes, checks the marker and destroys. Records `restore` and
/// `load_runtimes` with this suffix, and returns their sum.
double restore_and_load(BenchTrial& trial, const Snapshot& snapshot,
                        const std::string& suffix = "");

}  // namespace sandfork::bench
