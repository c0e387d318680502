#include "local/relay/broker.hpp"

#include <algorithm>
#include <array>

#include "api/values/network_layout.hpp"
#include "base/hash/base64.hpp"
#include "base/http/headers.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

/// These words count anywhere in a header's name, as in `apikey` and `X-StorageApi-Token`.
constexpr std::array kCredentialWords{"auth", "bearer", "cookie", "credential", "jwt",
                                      "key",  "passw",  "secret", "token"};

/// These words mark a key or a token that only identifies something, such as `Idempotency-Key`,
/// `x-ms-documentdb-partitionkey` or the object metadata in `x-amz-meta-key`.
constexpr std::array kIdentifierWords{"-meta-",     "cache",     "continuation", "dedup",
                                      "encryption", "idempoten", "keyword",      "page-token",
                                      "partition",  "routing",   "surrogate",    "websocket"};

/// Swaps the placeholder in Basic credentials, which git, pip and npm make from a URL or a .netrc.
void insert_into_basic(std::string& value, const std::string& placeholder, const std::string& key,
                       KeyMask& mask) {
  const std::string scheme = "basic ";
  if (!lower_case(value).starts_with(scheme)) return;
  const std::string plain = from_base64(value.substr(scheme.size())).value_or("");
  if (plain.find(placeholder) == std::string::npos) return;
  const std::string encoded = to_base64(replace_all(plain, placeholder, key));
  mask.hide(encoded);
  value = "Basic " + encoded;
}

/// Whether the keys of `other` are for this URL too. An API may want several in one request.
bool shares_url(const Broker::Entry& other, const Broker::Entry& entry,
                const http::RequestHead& head) {
  return other.url.origin == entry.url.origin && other.url.covers(head.target);
}

std::string named_header(const Broker::Entry& entry, const std::string& variable) {
  const auto found = entry.headers.find(variable);
  return found == entry.headers.end() ? "" : found->second;
}

std::string explain_misplacement(const Broker::Entry& entry, const std::string& variable,
                                 const std::string& header) {
  const std::string named = named_header(entry, variable);
  const std::string start = "the key " + variable + " cannot go in the header " + quote(header);
  if (!named.empty()) return start + ", only in " + named;
  return start + ", which is not known to be for credentials; " +
         (entry.variable.empty()
              ? "lend the key under the name " + variable + ":" + printable(header)
              : "give the secret as " + variable + ":" + printable(header) + "@URL");
}

}  // namespace

void Broker::serve(const Fd& client) const {
  const auto entry = std::ranges::find(entries_, local_endpoint(client).port, &Entry::port);
  if (entry == entries_.end()) return;
  http::ServerConnection connection(client.get());
  while (auto head = connection.next_request()) {
    if (lower_case(http::find_header(head->headers, "upgrade").value_or("")) == "websocket") {
      // After a 426, codex changes to plain HTTP at once. After other statuses it tries five times.
      connection.reply(426, "Upgrade Required", "the broker does not carry WebSockets");
      continue;
    }
    // TRACE is refused because the server would send the headers back.
    if (!entry->url.covers(head->target) || head->method == "TRACE" || head->method == "CONNECT") {
      const std::string& name = entry->variable;
      const std::string what = name.empty() ? "this port works only for requests to "
                                            : std::string(name)
                                                  .append(" works only for requests to ")
                                                  .append(name)
                                                  .append("_URL, which is ");
      connection.reply(
          403, "Forbidden",
          what + network::loopback_origin(entry->port) + entry->url.path + ", and below it");
    } else if (const auto deny_reason = misplaced_placeholder(*entry, *head)) {
      enforcer_->record_refusal({"tcp", entry->url.host, entry->url.port}, *deny_reason);
      connection.reply(403, "Forbidden", *deny_reason);
    } else {
      forward(*entry, connection, std::move(*head));
    }
  }
}

std::optional<std::string> Broker::misplaced_placeholder(const Entry& entry,
                                                         const http::RequestHead& head) const {
  for (const Entry& each : entries_) {
    if (!shares_url(each, entry, head)) continue;
    for (const auto& [variable, key] : each.keys) {
      const std::string placeholder = network::placeholder_for(variable);
      for (const auto& [name, value] : head.headers) {
        if (value.find(placeholder) != std::string::npos &&
            !may_hold_key(name, named_header(each, variable)))
          return explain_misplacement(each, variable, name);
      }
    }
  }
  return std::nullopt;
}

KeyMask Broker::insert_keys(const Entry& entry, http::RequestHead& head) const {
  KeyMask mask;
  mask.hide(entry.query);
  for (const Entry& each : entries_) {
    for (const auto& [variable, key] : each.keys) {
      mask.hide(key);
      if (!shares_url(each, entry, head)) continue;
      const std::string placeholder = network::placeholder_for(variable);
      for (auto& [name, value] : head.headers) {
        if (!may_hold_key(name, named_header(each, variable))) continue;
        value = replace_all(std::move(value), placeholder, key);
        insert_into_basic(value, placeholder, key, mask);
      }
    }
  }
  // The mask cannot see into a compressed response, so one that comes anyway is decompressed.
  http::erase_header(head.headers, "accept-encoding");
  head.headers.emplace_back("Accept-Encoding", "identity");
  return mask;
}

void Broker::forward(const Entry& entry, http::ServerConnection& connection,
                     http::RequestHead head) const {
  const BaseUrl& base = entry.url;
  const std::string url = base.origin + head.target;
  RequestObservers::Recording recording(*observers_,
                                        {entry.variable, head.method, url, head.headers});
  const auto on_head = [&](http::ResponseHead& response) {
    for (auto& [name, value] : response.headers) {
      // The sandbox cannot reach the real URL, so a redirect must point at the broker.
      if (lower_case(name) == "location" && value.starts_with(base.origin) &&
          base.covers(std::string_view(value).substr(base.origin.size()))) {
        value.replace(0, base.origin.size(), network::loopback_origin(entry.port));
      }
    }
    recording.observed().status = response.status;
    recording.observed().response_headers = response.headers;
  };
  const auto on_failure = [&](const Error& error) {
    recording.observed().error = error.what();
    recording.observed().abandoned = error.code() == ErrorCode::cancelled;
    if (error.code() == ErrorCode::unavailable && !connection.has_sent_head())
      enforcer_->record_refusal({"tcp", base.host, base.port},
                                "the broker got no response: " + recording.observed().error,
                                RefusalCause::outage);
  };
  const HostProxies& proxies = enforcer_->proxies();
  KeyMask mask = insert_keys(entry, head);
  forwarder_->forward(
      connection, head,
      {.url = entry.query.empty()
                  ? url
                  : url + (url.find('?') == std::string::npos ? "?" : "&") + entry.query,
       .proxy = base.is_tls ? proxies.for_tunnel(base.host, base.port)
                            : proxies.for_plain_http(base.host, base.port),
       .mask = std::move(mask),
       .on_request_body = [&](std::string_view bytes) { recording.add_request_body(bytes); },
       .on_head = on_head,
       .on_response_body = [&](std::string_view bytes) { recording.add_response_body(bytes); },
       .on_failure = on_failure});
}

bool may_hold_key(std::string_view header, std::string_view named) {
  if (!named.empty()) return lower_case(header) == lower_case(named);
  // Many servers read `_` as `-`.
  std::string name = replace_all(lower_case(header), "_", "-");
  // `auth` must not match `author` or `authority`.
  if (name.find("authoriz") == std::string::npos && name.find("authoris") == std::string::npos)
    name = replace_all(std::move(name), "author", " ");
  const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
  return std::ranges::any_of(kCredentialWords, is_in_name) &&
         std::ranges::none_of(kIdentifierWords, is_in_name);
}

}  // namespace sandfork::relay
