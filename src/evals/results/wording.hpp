// The figures and sentences that the terminal, the report and JUnit share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

// These four add digits until a figure does not read as all or nothing, unless it is.
// report/common.js follows the same rule.

/// Such as `60%` or `99.6%`.
std::string format_percent(double share);
/// A difference of shares, such as `+12` or `-0.4`.
std::string format_points(double difference);
std::string format_score(double score);
std::string format_cost(double dollars);

/// Such as `1 eval` or `2 evals`.
std::string count_of(std::size_t count, std::string_view noun);
/// As `to_string`, but `ungraded` is `not graded`.
std::string_view label_of(Verdict verdict);
/// Such as `4 CPUs, 2.0 GiB of memory`. Empty if there are none.
std::string describe_limits(const Limits& limits);

/// Sentences on what a pass rate leaves out, and on whatever else a reader of it should know.
std::vector<std::string> notes_on(const ExperimentSummary& summary);
/// Sentences on what an attempt's verdict and reason do not say.
std::vector<std::string> notes_on(const Attempt& attempt);
/// Names the changes outside the workspace that a gate needs, and says how to allow them.
std::string explain_outside_changes(const std::vector<std::string>& paths);

/// A check's reason, without the later lines, which repeat the end of its `out` and `err`.
std::string reason_beside_output(const CheckResult& check);
/// The commands that open the attempt as the agent left it, and as its checks saw it.
std::vector<std::string> commands_to_open(const Attempt& attempt);

}  // namespace sandfork::evals
