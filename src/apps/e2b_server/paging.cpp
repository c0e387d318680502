#include "apps/e2b_server/paging.hpp"

#include "apps/e2b_server/http_error.hpp"

namespace sandfork::e2b_server {

void reply_with_page(ApiExchange& exchange, const NextItem& next) {
  constexpr std::uint64_t kLongestPage = 100;
  const std::uint64_t limit = exchange.query_count("limit").value_or(kLongestPage);
  if (limit < 1 || limit > kLongestPage) reject(400, "limit must be from 1 to 100");
  const std::string order = exchange.query("order");
  if (!order.empty() && order != "asc" && order != "desc") reject(400, "order must be asc or desc");
  const std::string after = exchange.query("nextToken");
  if (!after.empty() && !parse_timestamp(after.substr(0, after.find('_'))))
    reject(400, "nextToken is not one that this server gave");

  PageCursor cursor{after, order == "asc"};
  JsonList page(exchange);
  while (page.size() < limit) {
    const std::optional<Json> item = next(cursor);
    if (!item) break;
    page.add(*item);
  }
  Headers headers;
  if (PageCursor beyond = cursor; page.size() == limit && next(beyond))
    headers.emplace_back("X-Next-Token", cursor.token);
  exchange.reply_with_text(200, page.finish(), headers);
}

void reply_with_page(ApiExchange& exchange, const std::vector<ListItem>& all) {
  std::map<std::string, Json> by_token;
  for (const ListItem& each : all) by_token[PageCursor::token_of(each.time, each.id)] = each.json;
  reply_with_page(exchange, [&](PageCursor& cursor) {
    const Json* item = cursor.advance(by_token);
    return item == nullptr ? std::nullopt : std::optional(*item);
  });
}

}  // namespace sandfork::e2b_server
