#include "apps/e2b_server/paging.hpp"

#include <map>

#include "apps/e2b_server/rejection.hpp"
#include "apps/e2b_server/times.hpp"

namespace sandfork::e2b_server {

void reply_with_page(Exchange& exchange, const NextListed& next) {
  constexpr std::uint64_t kLongestPage = 100;
  const std::uint64_t limit = exchange.query_count("limit").value_or(kLongestPage);
  if (limit < 1 || limit > kLongestPage) reject(400, "limit must be from 1 to 100");
  const std::string order = exchange.query("order");
  if (!order.empty() && order != "asc" && order != "desc") reject(400, "order must be asc or desc");
  const std::string after = exchange.query("nextToken");
  if (!after.empty() && !parse_timestamp(after.substr(0, after.find('_'))))
    reject(400, "nextToken is not one that this server gave");

  Place place{after, order == "asc"};
  JsonList page(exchange);
  while (page.size() < limit) {
    const std::optional<Json> item = next(place);
    if (!item) break;
    page.add(*item);
  }
  Headers headers;
  if (Place beyond = place; page.size() == limit && next(beyond))
    headers.emplace_back("X-Next-Token", place.token);
  exchange.reply_with_text(200, page.finish(), headers);
}

void reply_with_page(Exchange& exchange, const std::vector<Listed>& all) {
  std::map<std::string, Json> by_token;
  for (const Listed& each : all) by_token[Place::token_of(each.time, each.id)] = each.json;
  reply_with_page(exchange, [&](Place& place) {
    const Json* item = place.advance(by_token);
    return item == nullptr ? std::nullopt : std::optional(*item);
  });
}

}  // namespace sandfork::e2b_server
