#include "base/json/json.hpp"

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

namespace sandfork {
namespace {

using Node = nlohmann::json;

constexpr std::size_t kMostLevels = 128;

/// Says which limit the text exceeds, or returns "" if it exceeds none.
std::string excess_in(std::string_view text, std::size_t most_values) {
  const Json::Shape shape = Json::shape_of(text);
  if (shape.depth > kMostLevels)
    return "it is nested more than " + std::to_string(kMostLevels) + " deep";
  if (shape.values > most_values)
    return "it has more than " + std::to_string(most_values) + " values";
  return "";
}

// NOLINTNEXTLINE(misc-no-recursion): `Json::parse` limits the depth.
bool holds(const Node& node, std::string_view part) {
  if (node.is_string()) return node.get_ref<const std::string&>().find(part) != std::string::npos;
  if (!node.is_structured()) return false;
  // NOLINTNEXTLINE(readability-use-anyofallof): that would recurse through the library too.
  for (const Node& inner : node) {
    if (holds(inner, part)) return true;
  }
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): `Json::parse` limits the depth.
Node changed(const Node& node, const std::function<std::string(const std::string&)>& change) {
  if (node.is_string()) return change(node.get_ref<const std::string&>());
  if (!node.is_structured()) return node;
  Node copy = node.is_array() ? Node::array() : Node::object();
  for (const auto& [key, inner] : node.items())
    (node.is_array() ? copy.emplace_back() : copy[change(key)]) = changed(inner, change);
  return copy;
}

/// Replaces lone surrogates, which JavaScript writes when it cuts a text and the parser refuses.
std::string without_lone_surrogates(std::string text) {
  constexpr std::size_t kEscape = 6;
  constexpr unsigned kHigh = 0xD800;
  constexpr unsigned kLow = 0xDC00;
  const auto half_at = [&](std::size_t at) {
    unsigned unit = 0;
    if (at + kEscape <= text.size() && text.compare(at, 2, "\\u") == 0)
      std::from_chars(&text[at + 2], &text[at + kEscape], unit, 16);
    return unit & 0xFC00U;
  };
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    if (half_at(at) == kHigh && half_at(at + kEscape) == kLow) {
      at += kEscape;
    } else if (half_at(at) == kHigh || half_at(at) == kLow) {
      text.replace(at, kEscape, "\\ufffd");
    }
  }
  return text;
}

/// At an error, the parser quotes all that it has read since the last string or number, with eight
/// bytes for each line end or tab. So where very many of those come together, they become spaces.
std::string with_few_line_ends_together(std::string text) {
  constexpr std::size_t kMost = 1000;
  std::size_t count = 0;
  for (char& byte : text) {
    if (byte == '"' || (byte >= '0' && byte <= '9')) count = 0;
    if ((byte == '\n' || byte == '\r' || byte == '\t') && ++count > kMost) byte = ' ';
  }
  return text;
}

std::string for_the_parser(std::string_view text) {
  return with_few_line_ends_together(without_lone_surrogates(std::string(text)));
}

}  // namespace

Json Json::owning(Node node) { return Json(std::make_shared<const Node>(std::move(node))); }
Json Json::part(const Node& inner) const {
  return Json(std::shared_ptr<const Node>(node_, &inner));
}

const Node& Json::node() const {
  static const Node null;
  return node_ ? *node_ : null;
}

Json::Json(std::string_view text) : Json(owning(text)) {}
Json::Json(bool truth) : Json(owning(truth)) {}
Json::Json(double number) : Json(owning(number)) {}
Json::Json(std::int64_t number) : Json(owning(number)) {}
Json::Json(const std::vector<std::string>& texts) : Json(owning(texts)) {}
Json::Json(const std::map<std::string, std::string>& texts) : Json(owning(texts)) {}

Json::Json(const std::vector<Json>& items) {
  Node array = Node::array();
  for (const Json& item : items) array.push_back(item.node());
  *this = owning(std::move(array));
}

Json Json::object(const std::vector<Member>& members) { return Json().with(members); }

Json Json::parse(std::string_view text, std::size_t most_values) {
  if (!excess_in(text, most_values).empty()) return {};
  Node node = Node::parse(for_the_parser(text), nullptr, false);
  return node.is_discarded() ? Json() : owning(std::move(node));
}

std::string Json::problem_in(std::string_view text, std::size_t most_values) {
  if (std::string excess = excess_in(text, most_values); !excess.empty()) return excess;
  try {
    const Node node = Node::parse(for_the_parser(text));
    return "";
  } catch (const Node::exception& error) {
    const std::string_view message = error.what();
    const std::size_t start = message.find("] ") + 2;
    constexpr std::size_t kLongest = 300;  // The parser quotes an oversized number in full.
    return std::string(
        message.substr(start, std::min(message.find("; last read") - start, kLongest)));
  }
}

bool Json::is_null() const { return node().is_null(); }
bool Json::is_text() const { return node().is_string(); }
bool Json::is_number() const { return node().is_number(); }
bool Json::is_object() const { return node().is_object(); }
bool Json::is_array() const { return node().is_array(); }

Json Json::operator[](std::string_view key) const {
  const auto found = node().find(key);
  return found == node().end() ? Json() : part(*found);
}

std::vector<Json> Json::items() const {
  std::vector<Json> all;
  if (!is_array()) return all;
  for (const Node& item : node()) all.push_back(part(item));
  return all;
}

std::vector<Json::Member> Json::members() const {
  std::vector<Member> all;
  if (!is_object()) return all;
  for (const auto& [key, value] : node().get_ref<const Node::object_t&>())
    all.emplace_back(key, part(value));
  return all;
}

std::string Json::text() const { return is_text() ? node().get<std::string>() : ""; }

std::vector<std::string> Json::texts() const {
  std::vector<std::string> all;
  for (const Json& item : items()) all.push_back(item.text());
  return all;
}

bool Json::is_true() const { return node() == true; }
double Json::number() const { return is_number() ? node().get<double>() : 0; }

std::uint64_t Json::count() const {
  if (node().is_number_integer() && number() >= 0) return node().get<std::uint64_t>();
  return static_cast<std::uint64_t>(std::clamp(number(), 0.0, 1e18));
}

Json Json::with(const std::vector<Member>& members) const {
  Node copy = is_object() ? node() : Node::object();
  for (const auto& [key, value] : members) copy[key] = value.node();
  return owning(std::move(copy));
}

Json Json::compact() const {
  std::vector<Member> kept = members();
  std::erase_if(kept, [](const Member& member) { return member.second.is_null(); });
  return object(kept);
}

bool Json::mentions(std::string_view part) const { return holds(node(), part); }
Json Json::with_texts(const std::function<std::string(const std::string&)>& change) const {
  return owning(changed(node(), change));
}
bool Json::operator==(const Json& other) const { return node() == other.node(); }

std::string Json::dump() const {
  return node().dump(-1, ' ', false, Node::error_handler_t::replace);
}
std::string Json::pretty() const {
  return node().dump(2, ' ', true, Node::error_handler_t::replace) + "\n";
}
std::string Json::display() const { return is_text() || is_null() ? text() : dump(); }

Json::Shape Json::shape_of(std::string_view text) {
  Shape shape;
  std::size_t depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (byte == '\\') ++at;
    } else if (byte == ',') {
      ++shape.values;
    } else if (byte == '[' || byte == '{') {
      ++shape.values;
      shape.depth = std::max(shape.depth, ++depth);
    } else if ((byte == ']' || byte == '}') && depth > 0) {
      --depth;
    }
  }
  return shape;
}

}  // namespace sandfork
