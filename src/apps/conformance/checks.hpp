#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::conformance {

/// What a check works with.
struct Bench {
  /// Shared by all the checks.
  const Sandbox& sandbox;
  /// For another.
  std::function<Sandbox(CreateOptions)> create;
};

/// Thrown by a check that the image lacks a tool for.
struct Skipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Check {
  std::string name;
  Capability needs;
  /// Fails by throwing.
  void (*run)(const Bench&);
};

std::vector<Check> all_checks();

}  // namespace sandfork::conformance
