// The page is in report/. This fills in its data.
#include "evals/report/report.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/report/report_attempt.hpp"
#include "evals/results/run_json.hpp"

namespace sandfork {
namespace {

using namespace evals;

/// A browser should be able to open a file, or an attempt that is served, of this size.
constexpr std::size_t kBytesOfAPage = std::size_t{64} << 20U;
constexpr std::size_t kBytesOfAnAttemptInAFile = std::size_t{4} << 20U;
constexpr std::size_t kBytesOfAReason = 400;

std::string asset(const std::string& name) {
  const std::string path = helper_folder() + "/report/" + name;
  return read_all(open_regular(AT_FDCWD, path).get(), SIZE_MAX, path);
}

/// As `Attempt::continued_attempt` spells it.
std::string path_of(const Attempt& attempt) {
  return fmt::format("{}/{}/{}/{}", attempt.run, attempt.experiment, attempt.eval, attempt.number);
}

/// It needs no escapes in a URL or an attribute.
std::string key_of(const Attempt& attempt) { return to_hex(path_of(attempt)); }

/// Nothing if its run has been removed.
std::optional<Attempt> find_attempt(const Runs& runs, const std::string& path) {
  try {
    for (Attempt& each : runs.read(path.substr(0, path.find('/'))).attempts) {
      if (path_of(each) == path) return std::move(each);
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

/// The run's attempts, and then those of other runs that they continue, so that links to them work.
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

/// What each attempt may take of a file. Small attempts leave their room to the large ones.
std::size_t share_of_file(const Runs& runs, const std::vector<Attempt>& attempts) {
  if (attempts.size() * kBytesOfAnAttemptInAFile <= kBytesOfAPage) return kBytesOfAnAttemptInAFile;
  std::vector<std::size_t> sizes;
  for (const Attempt& listed : attempts)
    best_effort([&] { sizes.push_back(size_of_details(runs.attempt(listed))); });
  return std::min(kBytesOfAnAttemptInAFile, fair_share(std::move(sizes), kBytesOfAPage));
}

/// No text in it can end the element.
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
  const std::string place = "<!--DATA-->";
  return page.replace(page.find(place), place.size(), data_element("run", overview) + details);
}

}  // namespace

std::string Runs::report(const Run& run) const {
  const std::vector<Attempt> attempts = attempts_on_page(*this, run);
  const std::size_t bytes = share_of_file(*this, attempts);
  // Each attempt by itself, so that the page parses only the one that is opened.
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
