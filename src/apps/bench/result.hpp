// From trials to a result: outliers, statistics and ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/bench/procedure.hpp"
#include "apps/bench/statistics.hpp"
#include "base/json/json.hpp"

namespace sandfork::bench {

/// With fewer successes, the worst trial is shown in place of the 95th percentile.
inline constexpr std::size_t kSuccessesForTail = 20;

/// Of one variant on one provider.
struct Result {
  std::string provider{};
  std::string variant{};
  /// Whether its sandboxes have the method's 2 CPUs and 4 GiB, and not the provider's own size.
  bool is_sized = false;
  /// Why it was not tried.
  std::string left_out{};
  /// Why it ended short of the planned successes.
  std::string stopped{};
  /// Every attempt, in the order in which they began.
  std::vector<TrialRecord> trials{};
  /// Among the results of its variant.
  std::optional<std::size_t> rank{};
  /// Over the successes.
  std::vector<std::pair<std::string, Summary>> stages{};

  std::size_t successes() const;
  const Summary* stage(const std::string& name) const;
};

/// Remarks on isolated values, and excludes the fast ones that nothing explains.
void judge_outliers(const Procedure& procedure, std::vector<TrialRecord>& trials);

/// Fills in stages and ranks. Keeps the order of the variants, and puts the fastest of each first.
void conclude(const Procedure& procedure, std::vector<Result>& results);

Json to_json(const Procedure& procedure, const Result& result);

}  // namespace sandfork::bench
