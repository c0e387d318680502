// Reads the members of a client's JSON object, and checks their types.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.hpp"

namespace sandfork::e2b_server {

/// A member may be missing or null. A member of the wrong type is rejected by name, because
/// `"allow_internet_access": "false"` must not be read as unset.
class Fields {
 public:
  explicit Fields(Json object, const std::string& name = "the body");
  /// Treats an empty text as an empty object.
  static Fields parse(std::string_view text);

  const Json& json() const { return object_; }
  bool has(const std::string& name) const { return !object_[name].is_null(); }
  std::string text(const std::string& name) const;
  std::optional<bool> flag(const std::string& name) const;
  std::optional<std::uint64_t> count(const std::string& name, std::uint64_t least,
                                     std::uint64_t most) const;
  std::vector<std::string> texts(const std::string& name) const;
  std::map<std::string, std::string> pairs(const std::string& name) const;
  Fields object(const std::string& name) const { return Fields(object_[name], name); }
  std::vector<Fields> objects(const std::string& name) const;
  /// Rejects the request as unsupported if any of these members is present and not empty.
  void require_unused(std::initializer_list<std::string> names) const;

 private:
  std::vector<Json> items(const std::string& name) const;

  Json object_;
};

}  // namespace sandfork::e2b_server
