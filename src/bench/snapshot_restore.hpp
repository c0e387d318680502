// BoxRouter's Snapshot and Restore procedure, through the public API alone.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "bench/statistics.hpp"

namespace sandfork::bench {

/// The method's workload, byte for byte.
inline constexpr std::string_view kLoadRuntimes =
    "python3 -c 'import json, sqlite3, ssl, asyncio, urllib.request, email.parser, "
    "xml.etree.ElementTree' && node -e 'require(\"crypto\"); require(\"zlib\"); require(\"http\")' "
    "&& git --version";

struct Plan {
  Provider provider{};
  std::optional<std::string> image{};
  NetworkPolicy network{};
  std::size_t trials = 40;
  std::size_t parallel = 10;
  std::stop_token stop{};
  OnProgress on_progress{};
};

/// Times are in milliseconds.
struct Trial {
  double snapshot = 0;
  double restore = 0;
  double load_runtimes = 0;
  /// The part of that between two readings of the sandbox's own clock.
  double runtimes_inside = 0;
  /// The first step that failed, and why. Empty for a success.
  std::string failure{};
};

struct Result {
  std::string provider{};
  std::vector<Trial> trials{};
  std::size_t successes = 0;
  /// Over the successes; empty if there were none.
  std::vector<std::pair<std::string, Summary>> stages{};
};

Result snapshot_restore(const Plan& plan);

}  // namespace sandfork::bench
