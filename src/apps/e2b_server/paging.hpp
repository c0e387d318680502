#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/place.hpp"

namespace sandfork::e2b_server {

struct Listed {
  Time time{};
  std::string id{};
  Json json{};
};

/// Returns the next item of a listing, and moves the place to it.
using NextListed = std::function<std::optional<Json>(Place&)>;

/// The newest first, unless `order` says otherwise. It asks for one item more than the page holds,
/// so the work for a page does not depend on the length of the listing.
void reply_with_page(Exchange& exchange, const NextListed& next);
/// For a listing that is always short.
void reply_with_page(Exchange& exchange, const std::vector<Listed>& all);

}  // namespace sandfork::e2b_server
