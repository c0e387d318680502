#include "local/relay/key_mask.hpp"

#include <algorithm>
#include <utility>

#include "base/text/strings.hpp"

namespace sandfork::relay {

void KeyMask::hide(const std::string& key) {
  constexpr std::size_t kShortest = 8;
  // A shorter key may be a word, which ordinary text has in other cases.
  constexpr std::size_t kShortestInAnyCase = 20;
  if (key.size() >= kShortest) hide_exactly(key);
  if (key.size() < kShortestInAnyCase) return;
  hide_exactly(lower_case(key));
  std::string upper = key;
  for (char& c : upper) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  hide_exactly(upper);
}

void KeyMask::hide_exactly(const std::string& text) {
  if (std::ranges::count(keys_, text) > 0) return;
  keys_.push_back(text);
  // The longest key comes first, because one key may be part of another.
  std::ranges::sort(keys_, std::greater(), &std::string::size);
}

std::string KeyMask::apply(std::string text) const {
  for (const std::string& key : keys_)
    text = replace_all(std::move(text), key, std::string(key.size(), '*'));
  return text;
}

std::string KeyMask::add(std::string_view piece) {
  std::string text = apply(std::exchange(held_, {}).append(piece));
  const std::size_t longest = keys_.empty() ? 0 : keys_.front().size();
  for (std::size_t at = text.size() - std::min(text.size(), longest); at < text.size(); ++at) {
    const std::string_view tail = std::string_view(text).substr(at);
    if (std::ranges::any_of(keys_, [&](const std::string& key) { return key.starts_with(tail); })) {
      held_ = tail;
      text.resize(at);
    }
  }
  return text;
}

std::string KeyMask::finish() { return std::exchange(held_, {}); }

}  // namespace sandfork::relay
