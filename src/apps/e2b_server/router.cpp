#include "apps/e2b_server/router.hpp"

#include <optional>

#include "apps/e2b_server/rejection.hpp"
#include "base/http/query.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> wanted = split(pattern, '/');
  const std::vector<std::string_view> given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index] == "*") {
      parts.push_back(http::url_decoded(given[index]));
    } else if (wanted[index] != given[index]) {
      return std::nullopt;
    }
  }
  return parts;
}

}  // namespace

void route(const Services& services, Exchange& exchange) {
  static const std::vector<Routes> groups{sandbox_routes(), template_routes(), usage_routes()};
  const std::string& method = exchange.head().method;
  for (const Routes& routes : groups) {
    for (const Route& each : routes) {
      auto parts = each.method == method ? match(each.pattern, exchange.path()) : std::nullopt;
      if (!parts) continue;
      exchange.admit(each.kind);
      each.handle({services, &exchange, std::move(*parts)});
      return;
    }
  }
  if (exchange.path().starts_with("/volume")) reject_unsupported("volumes");
  // Not 404, which an SDK would take for a thing that is gone.
  reject_unsupported(method + " " + quote(exchange.path()));
}

}  // namespace sandfork::e2b_server
