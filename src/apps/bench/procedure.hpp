// What can be measured. docs/reference/benchmarks.md describes each.
#pragma once

#include <string>
#include <vector>

#include "apps/bench/trial.hpp"

namespace sandfork::bench {

struct Procedure {
  std::string name{};
  std::string about{};
  void (*run)(Trial& trial, const std::string& variant) = nullptr;
  std::vector<std::string> variants{""};
  std::vector<Capability> needs{Capability::snapshot};
  /// The stage by which providers are ranked, and outliers found.
  std::string headline = "total";
  /// The stages that add up to it, for the chart.
  std::vector<std::string> parts{};
  std::size_t trials = 40;
  std::size_t parallel = 10;
  /// The successes that a rank needs.
  std::size_t ranked_from = 20;
  std::chrono::seconds lifetime = std::chrono::minutes(15);
  /// The headline is a creation, so a fast outlier may be a warm pool's doing, and stays.
  bool may_be_pooled = false;
  /// The headline is also shown as so many a second.
  bool is_rate = false;
};

const std::vector<Procedure>& all_procedures();
const Procedure& procedure_named(const std::string& name);

}  // namespace sandfork::bench
