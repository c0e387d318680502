#include "environments/settings_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <utility>

#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::environments {
namespace {

constexpr std::size_t kLongest = std::size_t{1} << 20U;

const toml::node& node_of(const void* node) { return *static_cast<const toml::node*>(node); }

}  // namespace

struct Setting::File {
  std::string path;
  toml::table top;
  mutable std::vector<std::string> expanded_variables{};
};

Setting::Setting(std::shared_ptr<const File> file, const void* node, std::string key)
    : file_(std::move(file)), node_(node), key_(std::move(key)) {}

Setting Setting::read(const std::filesystem::path& file) {
  if (!stat_at(AT_FDCWD, file)) return {nullptr, nullptr, ""};
  return parse(read_regular(file, kLongest), file);
}

Setting Setting::read_existing(const std::filesystem::path& file) {
  Setting top = read(file);
  if (!top) fail_input("there is no file " + quote(file.native()));
  return top;
}

Setting Setting::parse(const std::string& text, const std::string& name) {
  const std::string path = printable(name);
  if (text.find('\0') != std::string::npos || !is_utf8(text))
    fail_input(path + " is not UTF-8; save it as that");
  try {
    auto parsed = std::make_shared<const File>(File{path, toml::parse(text)});
    const toml::node* top = &parsed->top;
    return {std::move(parsed), top, ""};
  } catch (const toml::parse_error& error) {
    const auto lines = split(text, '\n');
    const std::size_t line = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
    // Quote the line only up to its value, which may be an API key.
    const std::string_view start = trimmed(lines[line - 1].substr(0, lines[line - 1].find('=')));
    fail_input(path + ":" + std::to_string(line) + ": at " + quote(start) + ": " +
               printable(error.description()));
  }
}

void Setting::refuse(const std::string& problem) const {
  fail_input(file_->path + ":" + std::to_string(node_of(node_).source().begin.line) + ": " +
             (key_.empty() ? "" : printable(key_) + ": ") + problem);
}

std::vector<std::string> Setting::keys() const {
  if (!*this) return {};
  const toml::table* table = node_of(node_).as_table();
  if (table == nullptr)
    refuse("it must be a table, such as [" + printable(key_) + "] with KEY = VALUE lines below it");
  std::vector<std::string> names;
  for (const auto& [name, value] : *table) names.emplace_back(name.str());
  return names;
}

Setting Setting::operator[](const std::string& key) const {
  const toml::table* table = *this ? node_of(node_).as_table() : nullptr;
  return {file_, table != nullptr ? table->get(key) : nullptr,
          key_.empty() ? key : key_ + "." + key};
}

void Setting::allow_only(const std::vector<std::string>& keys) const {
  for (const std::string& key : this->keys()) {
    if (std::ranges::count(keys, key) == 0)
      (*this)[key].refuse("there is no such key; " + suggest(key, keys));
  }
}

std::string Setting::text() const {
  const auto* value = node_of(node_).as_string();
  if (value == nullptr) refuse("it must be text, in quotes");
  return value->get();
}

std::size_t Setting::choice(const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, text());
  if (found == choices.end())
    refuse("it cannot be " + quote(text()) + "; " + suggest(text(), choices));
  return static_cast<std::size_t>(found - choices.begin());
}

std::vector<Setting> Setting::list() const {
  if (!*this) return {};
  const toml::array* array = node_of(node_).as_array();
  if (array == nullptr)
    refuse(node_of(node_).is_table()
               ? "it must be a list, so write its heading as [[" + printable(key_) + "]]"
               : "it must be a list, in [brackets]");
  std::vector<Setting> items;
  for (const toml::node& item : *array) items.push_back({file_, &item, key_});
  return items;
}

std::vector<std::string> Setting::texts() const {
  std::vector<std::string> all;
  for (const Setting& item : list()) all.push_back(item.text());
  return all;
}

std::vector<std::string> Setting::text_or_texts() const {
  return *this && is_text() ? std::vector{text()} : texts();
}

void Setting::require_format(std::int64_t newest) const {
  const Setting format = (*this)["format"];
  if (format && format.integer(1, INT32_MAX) > newest)
    format.refuse("this file is for a newer sandfork; upgrade this one");
}

std::string Setting::expanded() const {
  return checking([&, value = text()] {
    std::ranges::move(variables_in(value), std::back_inserter(file_->expanded_variables));
    return expand_variables(value);
  });
}

std::vector<std::string> Setting::expanded_variables() const { return file_->expanded_variables; }

std::map<std::string, std::string> Setting::expanded_table() const {
  std::map<std::string, std::string> table;
  for (const std::string& key : keys()) table[key] = (*this)[key].expanded();
  return table;
}

Setting Setting::required(const std::string& key) const {
  keys();
  if (!(*this)[key]) refuse("it needs the key " + quote(key));
  return (*this)[key];
}

bool Setting::is_text() const { return node_of(node_).is_string(); }

bool Setting::boolean() const {
  const auto* value = node_of(node_).as_boolean();
  if (value == nullptr) refuse("it must be true or false, without quotes");
  return value->get();
}

std::int64_t Setting::integer(std::int64_t least, std::int64_t most) const {
  const auto* value = node_of(node_).as_integer();
  if (value == nullptr || value->get() < least || value->get() > most)
    refuse("it must be a whole number from " + std::to_string(least) + " to " +
           std::to_string(most) + ", without quotes");
  return value->get();
}

double Setting::number(double least, double most) const {
  const std::optional<double> value = node_of(node_).value<double>();
  if (value && *value >= least && *value <= most) return *value;
  std::ostringstream problem;
  problem << "it must be a number from " << least << " to " << most << ", without quotes";
  refuse(problem.str());
}

std::chrono::milliseconds Setting::duration() const {
  if (!is_text()) refuse(R"(it must be a duration in quotes, such as "30s" or "5m")");
  return checking([&] { return parse_duration("it", text()); });
}

std::string Setting::json() const {
  std::ostringstream text;
  text << toml::json_formatter(node_of(node_));
  return text.str();
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best =
          std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

std::string suggest(const std::string& word, const std::vector<std::string>& known) {
  const auto distance = [&](const std::string& each) {
    return edit_distance(lower_case(word), each);
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 3))
    return "did you mean " + quote(nearest) + "?";
  return "use " + (known.size() > 1 ? "one of " + join(known, ", ") : known[0]);
}

}  // namespace sandfork::environments
