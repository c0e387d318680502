#include "evals/attempt/attempt_record.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "agents/core/event_json.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "environments/project_identity.hpp"

namespace sandfork {
namespace {

using namespace agents;
using namespace evals;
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

Ending ending_in(const Json& json) {
  return enum_named(json["ended_by"].text(), Ending::interrupted).value_or(Ending::none);
}

Json turn_json(const SavedTurn& turn) {
  return Json::object(
      {{"status", to_string(turn.status)},
       {"usage", to_json(turn.usage)},
       {"duration_ms", to_json(turn.duration)},
       {"scripted", turn.scripted},
       {"timed_out", turn.timed_out},
       {"ended_by", to_json(turn.ended_by)},
       {"retry_after_ms", turn.retry_after ? Json(turn.retry_after->count()) : Json()},
       {"stderr", or_null(turn.err)},
       {"snapshot", or_null(turn.snapshot)},
       {"state", turn.state}});
}

SavedTurn turn_from_json(const Json& json) {
  return {
      {.status =
           enum_named(json["status"].text(), TurnStatus::errored).value_or(TurnStatus::errored),
       .usage = usage_from_json(json["usage"]),
       .scripted = json["scripted"].is_true(),
       .timed_out = json["timed_out"].is_true(),
       .duration = duration_from_json(json["duration_ms"]),
       .ended_by = json["timed_out"].is_true() && json["ended_by"].is_null() ? Ending::time
                                                                             : ending_in(json),
       .retry_after =
           json["retry_after_ms"].is_number() ? Timeout(json["retry_after_ms"].count()) : Timeout(),
       .err = json["stderr"].text()},
      json["snapshot"].text(),
      json["state"].text()};
}

std::optional<double> number_in(const Json& json) {
  return json.is_number() ? std::optional(json.number()) : std::nullopt;
}

Verdict verdict_in(const Json& json) {
  return enum_named(json["verdict"].text(), Verdict::ungraded).value_or(Verdict::errored);
}

CheckResult check_from_json(const Json& json) {
  return {.label = json["label"].text(),
          .verdict = verdict_in(json),
          .score = json["score"].number(),
          .weight = number_in(json["weight"]),
          .reason = json["reason"].text(),
          .question = json["question"].text(),
          .outside_changes = json["outside_changes"].texts()};
}

Limits limits_from_json(const Json& json) {
  Limits limits{.cpus = number_in(json["cpus"])};
  if (json["memory"].is_number()) limits.memory = json["memory"].count();
  if (json["disk"].is_number()) limits.disk = json["disk"].count();
  if (json["pids"].is_number()) limits.pids = static_cast<std::uint32_t>(json["pids"].count());
  return limits;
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

Json change_json(const Change& change) {
  return Json::object(
      {{"path", change.path}, {"kind", to_string(change.kind)}, {"type", to_string(change.type)}});
}

Change change_from_json(const Json& json) {
  return {enum_named(json["kind"].text(), Change::Kind::deleted).value_or(Change::Kind::modified),
          json["path"].text(),
          enum_named(json["type"].text(), FileType::other).value_or(FileType::other)};
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"passed", "failed", "errored", "skipped", "ungraded"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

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

Json evals::to_json(const CheckResult& check) {
  return Json::object({{"label", check.label},
                       {"verdict", to_string(check.verdict)},
                       {"score", check.score},
                       {"weight", check.weight},
                       {"reason", check.reason},
                       {"question", or_null(check.question)},
                       {"outside_changes", check.outside_changes}});
}

Json evals::to_json(const Limits& limits) {
  return Json::object({{"cpus", limits.cpus},
                       {"memory", limits.memory},
                       {"disk", limits.disk},
                       {"pids", limits.pids}});
}

Json evals::to_json(const Attempt& attempt) {
  return Json::object(
      {{"format", kRecordFormat},
       {"run", attempt.run},
       {"experiment", attempt.experiment},
       {"eval", attempt.eval},
       {"attempt", attempt.number},
       {"agent", attempt.agent},
       {"model", or_null(attempt.model)},
       {"scripted", attempt.scripted()},
       {"verdict", to_string(attempt.verdict)},
       {"reason", or_null(attempt.reason)},
       {"started_ms", to_json(attempt.started)},
       {"duration_ms", to_json(attempt.duration)},
       {"usage", to_json(attempt.usage())},
       {"turns", array_of(attempt.turns, turn_json)},
       {"workspace", or_null(attempt.workspace)},
       {"changes", array_of(attempt.changes, change_json)},
       {"provider", or_null(attempt.provider)},
       {"base", or_null(attempt.base)},
       {"skills_installed", attempt.skills_installed},
       {"skills_loaded", attempt.skills_loaded},
       {"regradable", attempt.is_regradable},
       {"checks",
        array_of(attempt.checks, [](const CheckResult& check) { return to_json(check); })},
       {"score", attempt.score},
       {"ended_by", to_json(attempt.ended_by)},
       {"limits", to_json(attempt.limits)},
       {"left_out_of_patch", or_null(attempt.left_out_of_patch)},
       {"flags", attempt.flags},
       {"judge_usage", to_json(attempt.judge_usage)},
       {"retried", attempt.retried},
       {"retried_usage", to_json(attempt.retried_usage)},
       {"early_exit", attempt.early_exit},
       {"earlier_verdict",
        attempt.earlier_verdict ? Json(to_string(*attempt.earlier_verdict)) : Json()},
       {"continued_from", or_null(attempt.continued_from)},
       {"continued_attempt", or_null(attempt.continued_attempt)},
       {"digests", attempt.digests}});
}

Attempt evals::attempt_from_json(const Json& result) {
  Attempt attempt{
      .run = result["run"].text(),
      .experiment = result["experiment"].text(),
      .eval = result["eval"].text(),
      .number = result["attempt"].count(),
      .agent = result["agent"].text(),
      .model = result["model"].text(),
      .verdict = verdict_in(result),
      .reason = result["reason"].text(),
      .started = time_from_json(result["started_ms"]),
      .duration = duration_from_json(result["duration_ms"]),
      .workspace = result["workspace"].text(),
      .base = result["base"].text(),
      .skills_installed = result["skills_installed"].texts(),
      .skills_loaded = result["skills_loaded"].texts(),
      .is_regradable = result["regradable"].is_true(),
      .score = number_in(result["score"]),
      .provider = result["provider"].text(),
      .ended_by = ending_in(result),
      .limits = limits_from_json(result["limits"]),
      .left_out_of_patch = result["left_out_of_patch"].text(),
      .flags = result["flags"].texts(),
      .judge_usage = usage_from_json(result["judge_usage"]),
      .retried = result["retried"].texts(),
      .retried_usage = usage_from_json(result["retried_usage"]),
      .early_exit = result["early_exit"].is_true(),
      .earlier_verdict = enum_named(result["earlier_verdict"].text(), Verdict::ungraded),
      .continued_from = result["continued_from"].text(),
      .continued_attempt = result["continued_attempt"].text()};
  for (const auto& [part, digest] : result["digests"].members())
    attempt.digests[part] = digest.text();
  for (const Json& check : result["checks"].items())
    attempt.checks.push_back(check_from_json(check));
  for (const Json& turn : result["turns"].items()) attempt.turns.push_back(turn_from_json(turn));
  for (const Json& change : result["changes"].items())
    attempt.changes.push_back(change_from_json(change));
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
    for (const Span& span : turn.spans) spans.push_back(to_json(span).with({which}));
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
    turn_of(span).spans.push_back(span_from_json(span));
  return attempt;
}

}  // namespace sandfork
