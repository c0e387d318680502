// An attempt, for a terminal.
#pragma once

#include <string>

#include <sandfork/experiment.hpp>

namespace sandfork::cli {

/// Whole lines that are safe to show.
std::string describe(const Event& event);
/// Such as `1200 tokens, $0.0213, scripted`.
std::string describe_usage(const TokenUsage& usage, bool is_scripted);

}  // namespace sandfork::cli
