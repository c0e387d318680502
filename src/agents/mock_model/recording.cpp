// Records a model's responses and replays them. A recording has one line of JSON for each turn.
#include <algorithm>

#include "agents/mock_model/mock_model.hpp"
#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

constexpr int kFormat = 1;
constexpr std::size_t kLongest = std::size_t{1} << 30U;

Fd open_to_add(const std::filesystem::path& file) {
  make_dirs(AT_FDCWD, split_path(file.native()).parent);
  return open_at(AT_FDCWD, file, {O_WRONLY | O_CREAT | O_APPEND, 0644});
}

}  // namespace

Recording Recording::read(const std::filesystem::path& file) {
  if (!stat_at(AT_FDCWD, file)) fail_input("there is no recording " + quote(file.native()));
  Recording recording{file};
  const std::string text = read_regular(file, kLongest);
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trimmed(line).empty()) continue;
    const Json& format =
        recording.turns.emplace_back(Json::parse(line, Json::kAnyNumberOfValues))["format"];
    if (format != kFormat)
      fail_input(printable(file.native()) + ":" + std::to_string(number) +
                 (format.count() > kFormat ? ": a newer sandfork recorded this; upgrade"
                                           : ": this is not a recorded turn"));
  }
  return recording;
}

Answerer Recording::answerer(const std::string& prompt, TurnPosition& position) const {
  Json chosen;
  for (const Json& turn : turns) {
    const bool is_better = chosen["conversation"] != position.conversation ||
                           turn["conversation"] == position.conversation;
    if (turn["prompts"] == position.prompts && is_better) chosen = turn;
  }
  if (chosen.is_null())
    fail_input("the recording " + quote(name) + " has no turn with the prompt " + quote(prompt) +
               " after the same earlier prompts");
  position.conversation = chosen["conversation"].text();
  return [file = name, left = chosen["answers"].items()](const std::string& path,
                                                         const Json& request) mutable {
    const auto next = std::ranges::find_if(left, [&](const Json& answer) {
      return answer["path"] == path && answer["model"] == request["model"];
    });
    if (next == left.end())
      fail_input("the recording " + quote(file) + " has no answer left from the model " +
                 quote(request["model"].text()) + " at " + quote(path) + "; record it again");
    const Json answer = std::move(*next);
    left.erase(next);
    const auto status =
        static_cast<int>(std::clamp<std::uint64_t>(answer["status"].count(), 200, 599));
    return http::Response{status, printable(answer["content_type"].text()), answer["body"].text()};
  };
}

void ModelRecorder::require_writable(const std::filesystem::path& file) {
  try {
    open_to_add(file);
  } catch (const Error& error) {
    fail_input(error.what());
  }
}

ModelRecorder::ModelRecorder(const Sandbox& sandbox, std::string base_url,
                             std::filesystem::path file, const std::string& prompt,
                             const TurnPosition& position)
    : base_url_(std::move(base_url)),
      file_(std::move(file)),
      turn_(Json::object({{"format", kFormat},
                          {"conversation", position.conversation},
                          {"prompts", position.prompts},
                          {"prompt", prompt}})),
      observation_(
          sandbox.network().observe([this](const BrokeredRequest& request) { note(request); })) {}

void ModelRecorder::note(const BrokeredRequest& request) {
  // The broker shows the origin in its normal form.
  const BaseUrl base = BaseUrl::parse(without_query(base_url_));
  const std::string prefix = base.origin + base.path;
  if (!request.variable.empty() || request.method != "POST" || request.status == 0 ||
      !request.url.starts_with(prefix + "/"))
    return;
  if (request.truncated) fail(ErrorCode::exhausted, "an answer of the model is too long to record");
  answers_.emplace(
      request.started,
      Json::object({{"path", without_query(request.url).substr(prefix.size())},
                    {"model", Json::parse(request.request_body)["model"]},
                    {"status", request.status},
                    {"content_type", http::find_header(request.response_headers, "content-type")},
                    {"body", request.response_body}}));
}

void ModelRecorder::finish() {
  observation_.finish();
  std::vector<Json> answers;
  answers.reserve(answers_.size());
  for (const auto& [time, answer] : answers_) answers.push_back(answer);
  const Fd file = open_to_add(file_);
  const Lock alone = Lock::acquire(AT_FDCWD, file_);
  write_all(file.get(), turn_.with({{"answers", answers}}).dump() + "\n", file_.native());
}

}  // namespace sandfork::agents
