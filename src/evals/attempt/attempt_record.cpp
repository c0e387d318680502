#include "evals/attempt/attempt_record.hpp"

#include <unistd.h>

#include <algorithm>

#include "agents/core/event_json.hpp"
#include "api/description/eval_records.hpp"
#include "api/description/record_json.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "environments/project_identity.hpp"

namespace sandfork {
namespace {

using namespace agents;
using namespace evals;
using description::from_stored;
using description::stored_json;
namespace fs = std::filesystem;

constexpr const char* kEvents = "events.jsonl";
constexpr const char* kFrames = "frames.jsonl";
constexpr const char* kSetup = "agent-setup.json";
constexpr const char* kPatch = "diff.patch";
constexpr const char* kIgnoredPatch = "ignored.patch";
constexpr const char* kTrace = "trace.json";
constexpr const char* kSetupOutput = "setup-output.txt";
/// The start of the names of the files that hold a check's output.
constexpr const char* kCheckFiles = "check-";

std::string patch_file(std::size_t turn) { return "turn-" + std::to_string(turn) + ".patch"; }

std::string output_file(std::size_t check, const char* stream) {
  return kCheckFiles + std::to_string(check) + "." + stream;
}

/// Returns "" if the file is missing. A run may come from elsewhere, so no symlink is followed.
std::string read_part(const fs::path& file) {
  constexpr std::size_t kLongest = std::size_t{1} << 30U;
  const Fd folder = open_dir(AT_FDCWD, split_path(file.native()).parent);
  if (!stat_at(folder.get(), file.filename())) return "";
  return read_all(open_regular(folder.get(), file.filename(), RESOLVE_NO_SYMLINKS).get(), kLongest,
                  file.native());
}

/// Format 1 has no `ended_by`, so it is derived from the reasons that this format stored. Such an
/// attempt keeps its verdict, but its saved work can be graded without running the agent again.
void add_ending_to_format_1(Attempt& attempt) {
  if (attempt.turns.empty()) return;
  if (attempt.turns.back().timed_out) attempt.ended_by = Ending::time;
  if (attempt.reason.starts_with("the agent wrote more than")) attempt.ended_by = Ending::output;
  if (attempt.reason.starts_with("the command exited with")) attempt.ended_by = Ending::exit_status;
  if (attempt.ended_by != Ending::none)
    attempt.is_regradable = attempt.checks.empty() && !attempt.turns.back().snapshot.empty();
}

/// Writes the files that grading produces. `kResultFile` comes last.
void write_grading(int folder, const Attempt& attempt) {
  for (const std::string& name : list_dir(folder)) {
    if (name.starts_with(kCheckFiles) || name == kSetupOutput)
      check(::unlinkat(folder, name.c_str(), 0), "remove", name);
  }
  const auto write = [&](const std::string& name, const std::string& text) {
    if (!text.empty()) replace_file(folder, name, text);
  };
  for (std::size_t i = 0; i < attempt.checks.size(); ++i) {
    write(output_file(i + 1, "stdout"), attempt.checks[i].out);
    write(output_file(i + 1, "stderr"), attempt.checks[i].err);
  }
  write(kSetupOutput, attempt.setup_output);
  replace_file(folder, kResultFile, to_json(attempt).pretty());
}

}  // namespace

std::string_view to_string(Verdict verdict) { return description::enumerator_name(verdict); }

TokenUsage Attempt::usage() const {
  TokenUsage total;
  for (const Turn& turn : turns) total += turn.usage;
  return total;
}

TokenUsage Attempt::total_usage() const {
  TokenUsage total = usage();
  total += judge_usage;
  return total += retried_usage;
}

bool Attempt::is_graded() const {
  return (verdict == Verdict::passed || verdict == Verdict::failed) &&
         (eval != kPromptEval || !checks.empty());
}

bool Attempt::scripted() const { return std::ranges::any_of(turns, &Turn::scripted); }

fs::path evals::runs_folder(const fs::path& project) {
  return (project / environments::kStateFolder / "runs").lexically_normal();
}

void evals::make_runs_folder(const fs::path& project) {
  environments::make_state_folder(project);
  make_dirs(AT_FDCWD, runs_folder(project));
}

std::string evals::start_run(const fs::path& project, const std::vector<Json::Member>& plan) {
  const Time now = std::chrono::system_clock::now();
  std::string time = format_time(now);
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':' || letter == 'Z'; });
  std::string id = replace_all(time, "T", "-") + random_id("").substr(0, 5);
  make_runs_folder(project);
  const Json record =
      Json::object({{"project", fs::canonical(project / ".").native()}})
          .with(plan)
          .with({{"format", kRecordFormat}, {"id", id}, {"started_ms", to_json(now)}});
  replace_file(make_dirs(AT_FDCWD, runs_folder(project) / id).get(), kRunFile, record.pretty());
  return id;
}

Json evals::path_for_run_file(const fs::path& project, const fs::path& path) {
  return path.empty() ? Json() : Json(fs::proximate(path, project / ".").native());
}

fs::path evals::path_from_run_file(const fs::path& project, const Json& path) {
  return path.is_text() ? (project / path.text()).lexically_normal() : fs::path();
}

std::string evals::snapshot_prefix(const std::string& run) { return "run-" + run + "-"; }

std::string evals::new_snapshot_name(const std::string& run) {
  return snapshot_prefix(run) + random_id("").substr(1);
}

fs::path evals::folder_of(const fs::path& project, const Attempt& attempt) {
  return runs_folder(project) / attempt.run / attempt.experiment / attempt.eval /
         std::to_string(attempt.number);
}

Json evals::to_json(const CheckResult& check) { return stored_json(check); }
Json evals::to_json(const Limits& limits) { return stored_json(limits); }

Json evals::to_json(const Attempt& attempt) {
  return stored_json(attempt).with({{"format", kRecordFormat}});
}

Attempt evals::attempt_from_json(const Json& result) {
  auto attempt = from_stored<Attempt>(result);
  const std::vector<Json> stored = result["turns"].items();
  for (std::size_t i = 0; i < stored.size(); ++i) {
    Turn& turn = attempt.turns[i];
    // A status that this release does not know must not pass for `completed`.
    turn.status = from_stored(stored[i]["status"], TurnStatus::errored);
    if (turn.timed_out && stored[i]["ended_by"].is_null()) turn.ended_by = Ending::time;
  }
  if (result["format"] == 1) add_ending_to_format_1(attempt);
  return attempt;
}

Fd evals::make_empty_record(const fs::path& folder) {
  fs::remove(folder / kResultFile);
  fs::remove_all(folder);
  return make_dirs(AT_FDCWD, folder);
}

void evals::write_attempt(const fs::path& project, const Attempt& attempt) {
  const Fd folder = make_empty_record(folder_of(project, attempt));
  std::string events;
  std::string frames;
  std::vector<Json> spans;
  std::size_t number = 0;
  for (const SavedTurn& turn : attempt.turns) {
    const Json::Member which{"turn", ++number};
    for (const Event& event : turn.events) events += to_json(event).with({which}).dump() + "\n";
    for (const std::string& frame : turn.frames)
      frames += Json::object({which, {"frame", frame}}).dump() + "\n";
    for (const Span& span : turn.spans) spans.push_back(stored_json(span).with({which}));
    if (attempt.turns.size() > 1) replace_file(folder.get(), patch_file(number), turn.patch);
  }
  replace_file(folder.get(), kEvents, events);
  replace_file(folder.get(), kFrames, frames);
  replace_file(folder.get(), kPatch, attempt.patch);
  replace_file(folder.get(), kTrace,
               Json::object({{"format", kRecordFormat}, {"spans", spans}}).dump() + "\n");
  if (!attempt.setup.empty()) replace_file(folder.get(), kSetup, attempt.setup);
  if (!attempt.ignored_patch.empty())
    replace_file(folder.get(), kIgnoredPatch, attempt.ignored_patch);
  write_grading(folder.get(), attempt);
}

void evals::copy_attempt(const fs::path& from, const fs::path& project, const Attempt& attempt,
                         const RecordMask& mask) {
  const Fd folder = make_dirs(AT_FDCWD, folder_of(project, attempt));
  for (const std::string& name : list_dir(open_dir(AT_FDCWD, from).get())) {
    if (name != kResultFile)
      replace_file(folder.get(), name, mask.applied_to_file(name, read_part(from / name)));
  }
  write_grading(folder.get(), attempt);
}

void evals::rewrite_grading(const fs::path& project, const Attempt& attempt) {
  write_grading(open_dir(AT_FDCWD, folder_of(project, attempt)).get(), attempt);
}

Json evals::read_record(const fs::path& file) {
  if (!stat_at(AT_FDCWD, file))
    fail(ErrorCode::not_found, "there is no record " + quote(file.native()));
  Json record = Json::parse(read_part(file), Json::kAnyNumberOfValues);
  if (record["format"].count() > kRecordFormat)
    fail(ErrorCode::unsupported,
         quote(file.native()) + " was written by a newer sandfork; upgrade to read it");
  if (record["format"].count() == 0) fail(ErrorCode::damaged, quote(file.native()) + " is damaged");
  return record;
}

Attempt read_attempt(const fs::path& folder) {
  Attempt attempt = attempt_from_json(read_record(folder / kResultFile));
  attempt.setup = read_part(folder / kSetup);
  attempt.patch = read_part(folder / kPatch);
  attempt.ignored_patch = read_part(folder / kIgnoredPatch);
  attempt.setup_output = read_part(folder / kSetupOutput);
  for (std::size_t i = 0; i < attempt.checks.size(); ++i) {
    attempt.checks[i].out = read_part(folder / output_file(i + 1, "stdout"));
    attempt.checks[i].err = read_part(folder / output_file(i + 1, "stderr"));
  }
  for (std::size_t i = 0; i < attempt.turns.size(); ++i)
    attempt.turns[i].patch =
        attempt.turns.size() == 1 ? attempt.patch : read_part(folder / patch_file(i + 1));
  const auto turn_of = [&](const Json& item) -> Turn& {
    if (item["turn"].count() - 1 >= attempt.turns.size())
      fail(ErrorCode::damaged, "the record in " + quote(folder.native()) + " is damaged");
    return attempt.turns[item["turn"].count() - 1];
  };
  const std::string events = read_part(folder / kEvents);
  for (const std::string_view line : split(events, '\n')) {
    if (trimmed(line).empty()) continue;
    const Json json = Json::parse(line, Json::kAnyNumberOfValues);
    Turn& turn = turn_of(json);
    if (auto event = event_from_json(json)) turn.events.push_back(std::move(*event));
  }
  for (const Json& span : read_record(folder / kTrace)["spans"].items())
    turn_of(span).spans.push_back(from_stored<Span>(span));
  return attempt;
}

}  // namespace sandfork
