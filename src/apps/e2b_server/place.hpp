#pragma once

#include <iterator>
#include <map>
#include <string>

#include "apps/e2b_server/times.hpp"

namespace sandfork::e2b_server {

/// A place in a listing that is ordered by time. What comes or goes between pages does not move it.
struct Place {
  static std::string token_of(Time time, const std::string& id) {
    return timestamp(time) + "_" + id;
  }

  /// Moves to the next entry, and returns its value. Returns null at the end.
  template <class Value>
  const Value* advance(const std::map<std::string, Value>& by_token) {
    auto next = by_token.upper_bound(token);
    if (!is_ascending) {
      next = token.empty() ? by_token.end() : by_token.lower_bound(token);
      next = next == by_token.begin() ? by_token.end() : std::prev(next);
    }
    if (next == by_token.end()) return nullptr;
    token = next->first;
    return &next->second;
  }

  /// That of the last item that was passed. It is empty at the start.
  std::string token{};
  bool is_ascending = false;
};

}  // namespace sandfork::e2b_server
