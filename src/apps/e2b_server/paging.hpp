// Splits listings that are ordered by time into pages, with E2B's `nextToken`.
#pragma once

#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/times.hpp"

namespace sandfork::e2b_server {

/// A position in a listing. Items that come or go between pages do not move it.
struct PageCursor {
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

  /// The token of the last item that was passed. It is empty at the start.
  std::string token{};
  bool is_ascending = false;
};

struct ListItem {
  Time time{};
  std::string id{};
  Json json{};
};

/// Returns the next item of a listing, and moves the cursor to it.
using NextItem = std::function<std::optional<Json>(PageCursor&)>;

/// Replies with the newest items first, unless `order` says otherwise. It reads one item more than
/// the page holds, so the work does not depend on the length of the listing.
void reply_with_page(ApiExchange& exchange, const NextItem& next);
/// Replies with a page of a listing that is short enough to build whole.
void reply_with_page(ApiExchange& exchange, const std::vector<ListItem>& all);

}  // namespace sandfork::e2b_server
