// Reads and writes the folder that records an attempt. docs/reference/records.md has the format.
#pragma once

#include <filesystem>
#include <string>

#include <sandfork/experiment.hpp>

#include "agents/core/event_json.hpp"
#include "base/json/json.hpp"
#include "base/sys/fd.hpp"
#include "evals/attempt/record_mask.hpp"

namespace sandfork::evals {

inline constexpr int kRecordFormat = 2;
/// This file is written last, so a record that has it is complete.
inline constexpr const char* kResultFile = "result.json";
inline constexpr const char* kRunFile = "run.json";
/// The eval name of an attempt that answers one prompt and has no checks.
inline constexpr const char* kPromptEval = "prompt";
/// The stored `reason` of an attempt that the runner skipped. They are part of the record format.
inline constexpr const char* kSkippedByEarlyExit = "an earlier attempt has passed";
inline constexpr const char* kSkippedByBudget = "the budget is spent";

std::filesystem::path runs_folder(const std::filesystem::path& project);
/// Creates the runs folder, with a file that keeps it out of git.
void make_runs_folder(const std::filesystem::path& project);
/// Creates a run's folder and its `kRunFile`, and returns the run's id. Ids sort by time.
std::string start_run(const std::filesystem::path& project, const std::vector<Json::Member>& plan);
/// Paths in `kRunFile` are relative to the project, because the project may move.
Json path_for_run_file(const std::filesystem::path& project, const std::filesystem::path& path);
std::filesystem::path path_from_run_file(const std::filesystem::path& project, const Json& path);
/// The prefix finds a run's snapshots even if a crash kept their attempt from being recorded.
std::string snapshot_prefix(const std::string& run);
std::string new_snapshot_name(const std::string& run);
std::filesystem::path folder_of(const std::filesystem::path& project, const Attempt& attempt);

using agents::to_json;
/// Returns the content of `kResultFile`.
Json to_json(const Attempt& attempt);
Json to_json(const CheckResult& check);
Json to_json(const Limits& limits);
/// Makes an attempt's folder, without the files of an earlier try.
Fd make_empty_record(const std::filesystem::path& folder);
void write_attempt(const std::filesystem::path& project, const Attempt& attempt);
/// Writes the attempt's grading, and copies its other files from `from` through the mask.
void copy_attempt(const std::filesystem::path& from, const std::filesystem::path& project,
                  const Attempt& attempt, const RecordMask& mask);
/// Replaces the grading of an attempt that is already recorded.
void rewrite_grading(const std::filesystem::path& project, const Attempt& attempt);

/// Reads a JSON file that has a `format`. Fails if it is damaged, or from a later release.
Json read_record(const std::filesystem::path& file);
/// Returns the part of an attempt that `kResultFile` holds.
Attempt attempt_from_json(const Json& result);

}  // namespace sandfork::evals
