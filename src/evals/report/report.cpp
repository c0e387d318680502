#include "evals/report/report.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "agents/core/event_json.hpp"
#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/grading/patch_parser.hpp"
#include "evals/results/result_text.hpp"
#include "evals/results/run_json.hpp"

namespace sandfork {
namespace {

using namespace evals;
using agents::to_json;

/// A browser should be able to open a file, or an attempt that is served, of this size.
constexpr std::size_t kBytesOfAPage = std::size_t{64} << 20U;
constexpr std::size_t kBytesOfAnAttemptInAFile = std::size_t{4} << 20U;
constexpr std::size_t kBytesOfAReason = 400;

/// The bytes that an event, a span or a file takes in JSON, apart from its texts.
constexpr std::size_t kBytesOfAnItem = 150;
/// A shorter excerpt would say nothing, so the lists are shortened instead.
constexpr std::size_t kShortestText = 240;
constexpr std::size_t kShortestList = 4;
/// The output of a check explains the verdict, so it gets the room of this many other texts.
constexpr std::size_t kShareOfOutput = 8;

/// Makes an attempt's JSON, with a limit on each text and on each list.
class Details {
 public:
  Details(std::size_t longest_text, std::size_t longest_list)
      : longest_text_(longest_text), longest_list_(longest_list) {}

  /// Only measures the texts and lists, which is much quicker than making the JSON.
  static Details measure(const Attempt& attempt, std::size_t longest_list) {
    Details details(0, longest_list);
    details.is_measuring_ = true;
    details.of(attempt);
    return details;
  }

  Json of(const Attempt& attempt) {
    const bool has_several_turns = attempt.turns.size() > 1;
    const auto check = [&](const CheckResult& each) { return check_json(each); };
    const auto note = [&](const std::string& each) { return output(each); };
    const auto turn = [&](const SavedTurn& each) {
      return turn_json(each, has_several_turns)
          .with({{"number", &each - attempt.turns.data() + 1}});
    };
    const Json details = Json::object({{"reason", output(attempt.reason)},
                                       {"notes", array_of(notes_on(attempt), note)},
                                       {"limits", describe_limits(attempt.limits)},
                                       {"checks", array_of(attempt.checks, check)},
                                       {"setup_output", output(attempt.setup_output)},
                                       {"commands", commands_to_open(attempt)},
                                       {"files", files_json(attempt.patch)},
                                       {"ignored_files", files_json(attempt.ignored_patch)},
                                       {"left_out_of_patch", output(attempt.left_out_of_patch)},
                                       {"turns", list(attempt.turns, turn)},
                                       {"setup", Json::parse(attempt.setup)}});
    return details.with({{"is_cut", is_cut_}});
  }

  const std::vector<std::size_t>& text_sizes() const { return text_sizes_; }
  const std::vector<std::size_t>& list_sizes() const { return list_sizes_; }
  std::size_t bytes_of_items() const { return kBytesOfAnItem * items_; }

 private:
  Json text(std::string_view whole, std::size_t shares = 1) {
    if (is_measuring_) {
      if (!whole.empty()) text_sizes_.insert(text_sizes_.end(), shares, whole.size() / shares);
      return {};
    }
    const std::string shown = excerpt(whole, std::min(longest_text_, whole.size()) * shares);
    is_cut_ = is_cut_ || shown != whole;
    return shown;
  }

  Json output(std::string_view whole) { return text(whole, kShareOfOutput); }

  /// Replaces the middle of a long list with `{"left_out": COUNT}`.
  template <class Item, class Convert>
  Json list(const std::vector<Item>& items, const Convert& convert) {
    list_sizes_.push_back(items.size());
    const std::size_t kept = std::min(items.size(), longest_list_);
    const std::size_t left_out = items.size() - kept;
    items_ += kept;
    is_cut_ = is_cut_ || left_out > 0;
    std::vector<Json> converted;
    for (std::size_t i = 0; i < kept; ++i) {
      if (i == kept / 2 && left_out > 0)
        converted.push_back(Json::object({{"left_out", left_out}}));
      Json item = convert(items[i < kept / 2 ? i : i + left_out]);
      if (!is_measuring_) converted.push_back(std::move(item));
    }
    return converted;
  }

  Json check_json(const CheckResult& check) {
    return Json::object({{"label", text(check.label)},
                         {"verdict", to_string(check.verdict)},
                         {"score", check.score},
                         {"weight", check.weight},
                         {"reason", output(reason_beside_output(check))},
                         {"stdout", output(check.out)},
                         {"stderr", output(check.err)}});
  }

  Json files_json(const std::string& patch) {
    return list(files_in_patch(patch), [&](const PatchFile& file) {
      return Json::object({{"path", file.path},
                           {"traits", file.traits},
                           {"added", file.added},
                           {"removed", file.removed},
                           {"hunks", text(file.hunks)}});
    });
  }

  /// Gives each argument as a name and a text, so that a command of several lines stays readable.
  Json arguments_json(const JsonText& input) {
    const Json parsed = Json::parse(input);
    std::vector<Json> arguments;
    for (const auto& [name, value] : parsed.members())
      arguments.push_back(Json::array({name, text(value.is_null() ? "null" : value.display())}));
    if (!parsed.is_object() && !input.empty())
      arguments.push_back(Json::array({"input", text(parsed.is_text() ? parsed.text() : input)}));
    return arguments;
  }

  Json event_json(const Event& event) {
    const Json shown = text(event.text);
    const Json arguments = arguments_json(event.input);
    if (is_measuring_) return {};
    return to_json(Event{.type = event.type,
                         .role = event.role,
                         .id = event.id,
                         .name = event.name,
                         .tool = event.tool,
                         .outcome = event.outcome,
                         .options = event.options})
        .with({{"text", shown}, {"input", arguments}});
  }

  Json span_json(const Span& span) {
    return Json::object({{"id", span.id},
                         {"parent_id", span.parent_id},
                         {"name", text(span.name)},
                         {"start_ms", to_json(span.start)},
                         {"end_ms", to_json(span.end)},
                         {"failed", span.failed}});
  }

  Json turn_json(const SavedTurn& turn, bool with_patch) {
    return Json::object(
        {{"status", to_string(turn.status)},
         {"ended_by", to_json(turn.ended_by)},
         {"duration_ms", to_json(turn.duration)},
         {"snapshot", or_null(turn.snapshot)},
         {"stderr", text(turn.err)},
         {"files", with_patch ? files_json(turn.patch) : Json::array()},
         {"events", list(turn.events, [&](const Event& each) { return event_json(each); })},
         {"spans", list(turn.spans, [&](const Span& each) { return span_json(each); })}});
  }

  std::size_t longest_text_;
  std::size_t longest_list_;
  bool is_measuring_ = false;
  bool is_cut_ = false;
  std::size_t items_ = 0;
  std::vector<std::size_t> text_sizes_;
  std::vector<std::size_t> list_sizes_;
};

std::size_t size_of(const Details& measured) {
  return std::reduce(measured.text_sizes().begin(), measured.text_sizes().end(),
                     measured.bytes_of_items());
}

/// Returns the greatest cap under which the sizes add up to at most `total`, or else SIZE_MAX.
std::size_t fair_share(std::vector<std::size_t> sizes, std::size_t total) {
  std::ranges::sort(sizes);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::size_t share = total / (sizes.size() - i);
    if (sizes[i] > share) return share;
    total -= sizes[i];
  }
  return SIZE_MAX;
}

std::string asset(const std::string& name) {
  return read_regular(helper_folder() + "/report/" + name, SIZE_MAX);
}

/// Returns the attempt's path as `Attempt::continued_attempt` spells it.
std::string path_of(const Attempt& attempt) {
  return fmt::format("{}/{}/{}/{}", attempt.run, attempt.experiment, attempt.eval, attempt.number);
}

/// Returns a key that needs no escapes in a URL or an attribute.
std::string key_of(const Attempt& attempt) { return to_hex(path_of(attempt)); }

/// Returns nothing if the attempt's run has been removed.
std::optional<Attempt> find_attempt(const Runs& runs, const std::string& path) {
  std::optional<Attempt> found;
  succeeds([&] {
    for (Attempt& each : runs.read(path.substr(0, path.find('/'))).attempts) {
      if (path_of(each) == path) found = std::move(each);
    }
  });
  return found;
}

/// Returns the run's attempts, and then the attempts that they continue, so that links work.
std::vector<Attempt> attempts_on_page(const Runs& runs, const Run& run) {
  std::vector<Attempt> all = run.attempts;
  std::set<std::string> known{""};
  for (const Attempt& attempt : all) known.insert(path_of(attempt));
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!known.insert(all[i].continued_attempt).second) continue;
    if (auto source = find_attempt(runs, all[i].continued_attempt))
      all.push_back(std::move(*source));
  }
  return all;
}

Json listing_json(const Attempt& attempt) {
  const bool needs_outside = std::ranges::any_of(
      attempt.checks, [](const CheckResult& check) { return !check.outside_changes.empty(); });
  return brief_json(attempt).with({{"run", attempt.run},
                                   {"path", path_of(attempt)},
                                   {"key", key_of(attempt)},
                                   {"reason", excerpt(attempt.reason, kBytesOfAReason)},
                                   {"is_flagged", !attempt.flags.empty()},
                                   {"is_retried", !attempt.retried.empty()},
                                   {"needs_outside_changes", needs_outside}});
}

Json read_details(const Runs& runs, const Attempt& listed, std::size_t bytes) {
  try {
    return details_of(runs.attempt(listed), bytes);
  } catch (const Error& error) {
    return details_of(listed, bytes).with({{"damage", error.what()}});
  }
}

/// Returns the bytes that each attempt may take. Small attempts leave their room to large ones.
std::size_t share_of_file(const Runs& runs, const std::vector<Attempt>& attempts) {
  if (attempts.size() * kBytesOfAnAttemptInAFile <= kBytesOfAPage) return kBytesOfAnAttemptInAFile;
  std::vector<std::size_t> sizes;
  for (const Attempt& listed : attempts)
    succeeds([&] { sizes.push_back(size_of_details(runs.attempt(listed))); });
  return std::min(kBytesOfAnAttemptInAFile, fair_share(std::move(sizes), kBytesOfAPage));
}

/// Escapes `<`, so that no text in the data can end the element.
std::string data_element(const std::string& id, const Json& data) {
  return R"(<script type="application/json" id=")" + id + "\">" +
         replace_all(data.dump(), "<", "\\u003c") + "</script>\n";
}

std::string page_of(const Run& run, const std::vector<Attempt>& attempts,
                    const std::string& details) {
  const Json overview = overview_json(run).with({{"attempts", array_of(attempts, listing_json)}});
  std::string script;
  for (const char* name : {"common.js", "text.js", "overview.js", "attempt.js", "main.js"})
    script += asset(name);
  std::string page = replace_all(asset("page.html"), "@NONCE@", random_id("only"));
  page = replace_all(std::move(page), "/*STYLE*/", asset("style.css"));
  page = replace_all(std::move(page), "/*SCRIPT*/", script);
  const std::string marker = "<!--DATA-->";
  return page.replace(page.find(marker), marker.size(), data_element("run", overview) + details);
}

}  // namespace

std::size_t evals::size_of_details(const Attempt& attempt) {
  return size_of(Details::measure(attempt, SIZE_MAX));
}

Json evals::details_of(const Attempt& attempt, std::size_t bytes) {
  Details measured = Details::measure(attempt, SIZE_MAX);
  if (size_of(measured) <= bytes) return Details(SIZE_MAX, SIZE_MAX).of(attempt);
  const std::size_t most_items = bytes / (kBytesOfAnItem + kShortestText);
  const std::size_t longest_list =
      std::max(kShortestList, fair_share(measured.list_sizes(), most_items));
  if (longest_list != SIZE_MAX) measured = Details::measure(attempt, longest_list);
  const std::size_t for_texts = bytes - std::min(bytes, measured.bytes_of_items());
  return Details(std::max(kShortestText, fair_share(measured.text_sizes(), for_texts)),
                 longest_list)
      .of(attempt);
}

std::string Runs::report(const Run& run) const {
  const std::vector<Attempt> attempts = attempts_on_page(*this, run);
  const std::size_t bytes = share_of_file(*this, attempts);
  // Each attempt has its own element, so that the page parses only the one that is opened.
  std::string details;
  for (const Attempt& listed : attempts)
    details += data_element(key_of(listed), read_details(*this, listed, bytes));
  return page_of(run, attempts, details);
}

std::string evals::served_page(const Runs& runs, const Run& run) {
  return page_of(run, attempts_on_page(runs, run), "");
}

std::optional<std::string> evals::served_attempt(const Runs& runs, const Run& run,
                                                 std::string_view key) {
  for (const Attempt& listed : attempts_on_page(runs, run)) {
    if (key_of(listed) == key) return read_details(runs, listed, kBytesOfAPage).dump();
  }
  return std::nullopt;
}

}  // namespace sandfork
