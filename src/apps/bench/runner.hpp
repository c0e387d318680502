// Runs a procedure on several providers, in rounds, until each has enough successes or cannot get
// them. It then computes statistics and ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "apps/bench/standard_procedures.hpp"
#include "apps/bench/statistics.hpp"
#include "base/json/json.hpp"

namespace sandfork::bench {

/// With fewer successes, the worst trial is shown in place of the 95th percentile.
inline constexpr std::size_t kSuccessesForTail = 20;

/// The result of one variant on one provider.
struct BenchResult {
  std::string provider{};
  std::string variant{};
  /// Whether its sandboxes have the method's 2 CPUs and 4 GiB, and not the provider's own size.
  bool is_sized = false;
  /// The reason why no trial was run, if none was.
  std::string left_out{};
  /// The reason why the trials ended short of the planned successes, if they did.
  std::string stopped{};
  /// Every trial, in the order in which they began.
  std::vector<TrialRecord> trials{};
  /// The rank among the results of the same variant.
  std::optional<std::size_t> rank{};
  /// The statistics of each stage, over the successful trials.
  std::vector<std::pair<std::string, Summary>> stages{};

  std::size_t successes() const;
  const Summary* stage(const std::string& name) const;
  std::string unit_of(const std::string& stage) const;
};

struct BenchPlan {
  /// The procedure, with the variants, trials and parallelism that the user chose.
  Procedure procedure{};
  std::vector<Provider> providers{};
  std::optional<std::string> image{};
  NetworkMode network = NetworkMode::deny_all;
  /// The seed that decides in which order providers and variants run.
  std::uint32_t shuffle = 0;
  std::stop_token stop{};
  OnProgress on_progress{};
};

std::vector<Procedure> all_procedures();
Procedure procedure_named(const std::string& name);

/// Runs the plan. If it is stopped, it returns the results so far.
std::vector<BenchResult> run(const BenchPlan& plan);

/// Fills in stages and ranks. Keeps the order of the variants, and puts the fastest of each first.
void conclude(const Procedure& procedure, std::vector<BenchResult>& results);

Json to_json(const BenchPlan& plan, const std::vector<BenchResult>& results);

}  // namespace sandfork::bench
