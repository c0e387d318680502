// The folder that an attempt is kept in. docs/reference/records.md has the format.
#pragma once

#include <filesystem>
#include <string>

#include <sandfork/experiment.hpp>

#include "agents/core/event_json.hpp"
#include "base/json/json.hpp"
#include "base/sys/fd.hpp"
#include "evals/attempt/mask.hpp"

namespace sandfork::evals {

inline constexpr int kRecordFormat = 2;
/// It is written last, so an attempt that has it is whole.
inline constexpr const char* kResultFile = "result.json";
inline constexpr const char* kRunFile = "run.json";
/// In place of an eval's name, for an attempt that answers one prompt and has no checks.
inline constexpr const char* kPromptEval = "prompt";

std::filesystem::path runs_folder(const std::filesystem::path& project);
/// With a file that keeps it out of git.
void make_runs_folder(const std::filesystem::path& project);
/// Makes its folder, with `kRunFile` of these members, and returns its id. Ids sort by time.
std::string start_run(const std::filesystem::path& project, const std::vector<Json::Member>& plan);
/// There, a path is from the project, which may move.
Json path_for_run_file(const std::filesystem::path& project, const std::filesystem::path& path);
std::filesystem::path path_from_run_file(const std::filesystem::path& project, const Json& path);
/// By such a name, a run's snapshots are found even if a crash kept their attempt from being
/// recorded.
std::string snapshot_prefix(const std::string& run);
std::string new_snapshot_name(const std::string& run);
std::filesystem::path folder_of(const std::filesystem::path& project, const Attempt& attempt);

/// What is in `kResultFile`.
using agents::to_json;
Json to_json(const Attempt& attempt);
Json to_json(const CheckResult& check);
Json to_json(const Limits& limits);
/// Makes an attempt's folder, without the files of an earlier try.
Fd make_empty_record(const std::filesystem::path& folder);
void write_attempt(const std::filesystem::path& project, const Attempt& attempt);
/// The same, but with all other files as they are in `from`, apart from the mask.
void copy_attempt(const std::filesystem::path& from, const std::filesystem::path& project,
                  const Attempt& attempt, const Mask& mask);
/// For an attempt that is recorded already, and has been graded again.
void rewrite_grading(const std::filesystem::path& project, const Attempt& attempt);

/// Of a file that has a `format`. Fails if it is damaged, or of a later release.
Json read_record(const std::filesystem::path& file);
/// From `kResultFile` alone.
Attempt attempt_from_json(const Json& result);

}  // namespace sandfork::evals
