// Replaces keys in a response with as many asterisks, for servers that quote what they were sent.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sandfork::relay {

class KeyMask {
 public:
  /// Adds a key, unless it is so short that ordinary text would hold it by chance. A long key is
  /// also hidden in lower and in upper case.
  void hide(const std::string& key);

  bool is_empty() const { return keys_.empty(); }
  std::string apply(std::string text) const;

  /// Masks one piece of a stream. It holds back only what may be the start of a key.
  std::string add(std::string_view piece);
  std::string finish();

 private:
  void hide_exactly(const std::string& text);

  std::vector<std::string> keys_;
  std::string held_;
};

}  // namespace sandfork::relay
