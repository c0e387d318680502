#include "local/relay/broker.hpp"

#include <algorithm>

#include "api/values/network_layout.hpp"
#include "base/hash/base64.hpp"
#include "base/http/headers.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"
#include "local/relay/key_headers.hpp"

namespace sandfork::relay {
namespace {

/// git, pip and npm send a key from a URL or a .netrc this way.
void insert_into_basic(std::string& value, const std::string& stand_in, const std::string& key,
                       Mask& mask) {
  const std::string scheme = "basic ";
  if (!lower_case(value).starts_with(scheme)) return;
  const std::string plain = from_base64(value.substr(scheme.size())).value_or("");
  if (plain.find(stand_in) == std::string::npos) return;
  const std::string encoded = to_base64(replace_all(plain, stand_in, key));
  mask.hide(encoded);
  value = "Basic " + encoded;
}

/// An API may want several keys in one request, so the keys of `other` go along if they are for
/// this URL too.
bool is_due(const Broker::Entry& other, const Broker::Entry& entry, const http::RequestHead& head) {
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
      // At this status codex changes to plain HTTP at once. At any other it first tries five times.
      connection.reply(426, "Upgrade Required", "the broker does not carry WebSockets");
      continue;
    }
    // A server that follows TRACE sends the headers back.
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
    } else if (const auto objection = misplaced_stand_in(*entry, *head)) {
      gate_->note_refusal({"tcp", entry->url.host, entry->url.port}, *objection);
      connection.reply(403, "Forbidden", *objection);
    } else {
      pass_on(*entry, connection, std::move(*head));
    }
  }
}

std::optional<std::string> Broker::misplaced_stand_in(const Entry& entry,
                                                      const http::RequestHead& head) const {
  for (const Entry& each : entries_) {
    if (!is_due(each, entry, head)) continue;
    for (const auto& [variable, key] : each.keys) {
      const std::string stand_in = network::stand_in_for(variable);
      for (const auto& [name, value] : head.headers) {
        if (value.find(stand_in) != std::string::npos &&
            !may_hold_key(name, named_header(each, variable)))
          return explain_misplacement(each, variable, name);
      }
    }
  }
  return std::nullopt;
}

Mask Broker::insert_keys(const Entry& entry, http::RequestHead& head) const {
  Mask mask;
  mask.hide(entry.query);
  for (const Entry& each : entries_) {
    for (const auto& [variable, key] : each.keys) {
      mask.hide(key);
      if (!is_due(each, entry, head)) continue;
      const std::string stand_in = network::stand_in_for(variable);
      for (auto& [name, value] : head.headers) {
        if (!may_hold_key(name, named_header(each, variable))) continue;
        value = replace_all(std::move(value), stand_in, key);
        insert_into_basic(value, stand_in, key, mask);
      }
    }
  }
  // The mask cannot see into a compressed response, so one that comes anyway is decompressed.
  http::erase_header(head.headers, "accept-encoding");
  head.headers.emplace_back("Accept-Encoding", "identity");
  return mask;
}

void Broker::pass_on(const Entry& entry, http::ServerConnection& connection,
                     http::RequestHead head) const {
  const BaseUrl& base = entry.url;
  const std::string url = base.origin + head.target;
  Observers::Recording recording(*observers_, {entry.variable, head.method, url, head.headers});
  const auto on_head = [&](http::ResponseHead& response) {
    for (auto& [name, value] : response.headers) {
      // A client that follows this one could not reach the URL by its own name.
      if (lower_case(name) == "location" && value.starts_with(base.origin) &&
          base.covers(std::string_view(value).substr(base.origin.size()))) {
        value.replace(0, base.origin.size(), network::loopback_origin(entry.port));
      }
    }
    recording.facts().status = response.status;
    recording.facts().response_headers = response.headers;
  };
  const auto on_failure = [&](const Error& error) {
    recording.facts().error = error.what();
    if (error.code() == ErrorCode::unavailable && !connection.has_sent_head())
      gate_->note_refusal({"tcp", base.host, base.port},
                          "the broker got no response: " + recording.facts().error);
  };
  const Proxies& proxies = gate_->proxies();
  Mask mask = insert_keys(entry, head);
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

}  // namespace sandfork::relay
