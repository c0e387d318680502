#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sandfork::relay {

/// Replaces keys with as many asterisks, for servers that quote what they were sent.
class Mask {
 public:
  /// Leaves out what is too short to be a key, which ordinary text would hold by chance. A long
  /// key is also hidden in lower and in upper case.
  void hide(const std::string& key);

  bool is_empty() const { return keys_.empty(); }
  std::string apply(std::string text) const;

  /// For text that comes in pieces. Holds back only what may be the start of a key.
  std::string add(std::string_view piece);
  std::string finish();

 private:
  void hide_exactly(const std::string& text);

  std::vector<std::string> keys_;
  std::string held_;
};

}  // namespace sandfork::relay
