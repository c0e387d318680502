#include "apps/e2b_server/fields.hpp"

#include <cmath>

#include "apps/e2b_server/http_error.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

void require_type(bool holds, const std::string& name, const std::string& kind) {
  if (!holds) reject(400, name + " must be " + kind);
}

}  // namespace

Fields::Fields(Json object, const std::string& name) : object_(std::move(object)) {
  require_type(object_.is_null() || object_.is_object(), name, "an object");
}

Fields Fields::parse(std::string_view text) {
  if (trimmed(text).empty()) return Fields(Json());
  const Json parsed = Json::parse(text);
  if (parsed.is_null()) {
    const std::string problem = Json::problem_in(text);
    if (!problem.empty()) reject(400, "the body is not JSON: " + problem);
  }
  return Fields(parsed);
}

std::string Fields::text(const std::string& name) const {
  require_type(!has(name) || object_[name].is_text(), name, "a string");
  return object_[name].text();
}

std::optional<bool> Fields::flag(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  const Json value = object_[name];
  require_type(value.is_true() || value == Json(false), name, "true or false");
  return value.is_true();
}

std::optional<std::uint64_t> Fields::count(const std::string& name, std::uint64_t least,
                                           std::uint64_t most) const {
  if (!has(name)) return std::nullopt;
  const double number = object_[name].number();
  require_type(object_[name].is_number() && number == std::floor(number) &&
                   number >= static_cast<double>(least) && number <= static_cast<double>(most),
               name,
               "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  return static_cast<std::uint64_t>(number);
}

std::vector<Json> Fields::items(const std::string& name) const {
  require_type(!has(name) || object_[name].is_array(), name, "an array");
  return object_[name].items();
}

std::vector<std::string> Fields::texts(const std::string& name) const {
  for (const Json& item : items(name)) require_type(item.is_text(), "each of " + name, "a string");
  return object_[name].texts();
}

std::map<std::string, std::string> Fields::pairs(const std::string& name) const {
  std::map<std::string, std::string> all;
  for (const auto& [key, value] : object(name).json().members()) {
    require_type(value.is_text(), quote(key) + " of " + name, "a string");
    all[key] = value.text();
  }
  return all;
}

std::vector<Fields> Fields::objects(const std::string& name) const {
  std::vector<Fields> all;
  for (const Json& item : items(name)) all.emplace_back(item, "each of " + name);
  return all;
}

void Fields::require_unused(std::initializer_list<std::string> names) const {
  for (const std::string& name : names) {
    const Json value = object_[name];
    if (has(name) && value != Json::object() && value != Json::array()) reject_unsupported(name);
  }
}

}  // namespace sandfork::e2b_server
