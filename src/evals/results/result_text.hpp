// Formats the figures and sentences that the terminal, the report and JUnit share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

// The four `format_` functions add digits so that no figure is rounded to all or to nothing.
// report/assets/common.js follows the same rule.

/// Returns a text such as `60%` or `99.6%`.
std::string format_percent(double share);
/// Formats a difference of shares, such as `+12` or `-0.4`.
std::string format_points(double difference);
std::string format_score(double score);
std::string format_cost(double dollars);

/// Returns a text such as `1 eval` or `2 evals`.
std::string count_of(std::size_t count, std::string_view noun);
/// Returns the verdict's name, with `not graded` for `ungraded`.
std::string_view label_of(Verdict verdict);
/// Returns a text such as `4 CPUs, 2 GiB of memory`, or "" if there are no limits.
std::string describe_limits(const Limits& limits);

/// Returns sentences on what a pass rate leaves out, and on what else its reader should know.
std::vector<std::string> notes_on(const ExperimentSummary& summary);
/// Returns sentences on what an attempt's verdict and reason do not say.
std::vector<std::string> notes_on(const Attempt& attempt);
/// Names the changes outside the workspace that a gate needs, and says how to allow them.
std::string explain_outside_changes(const std::vector<std::string>& paths);

/// Returns a check's reason without its later lines, which repeat the end of `out` and `err`.
std::string reason_beside_output(const CheckResult& check);
/// Returns the commands that open the attempt as the agent left it, and as its checks saw it.
std::vector<std::string> commands_to_open(const Attempt& attempt);

}  // namespace sandfork::evals
