#include "relay/broker.hpp"

#include <algorithm>

#include "base/base64.hpp"
#include "base/socket.hpp"
#include "base/text.hpp"
#include "http/headers.hpp"
#include "network/layout.hpp"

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
    if (entry->url.covers(head->target) && head->method != "TRACE" && head->method != "CONNECT") {
      pass_on(*entry, connection, std::move(*head));
    } else {
      const std::string& name = entry->variable;
      const std::string what = name.empty() ? "this port works only for requests to "
                                            : std::string(name)
                                                  .append(" works only for requests to ")
                                                  .append(name)
                                                  .append("_URL, which is ");
      connection.reply(
          403, "Forbidden",
          what + network::broker_origin(entry->port) + entry->url.path + ", and below it");
    }
  }
}

Mask Broker::insert_keys(const Entry& entry, http::RequestHead& head) const {
  Mask mask;
  mask.hide(entry.query);
  // An API may want several keys in one request.
  for (const Entry& each : entries_) {
    const bool is_due = each.url.origin == entry.url.origin && each.url.covers(head.target);
    for (const auto& [variable, key] : each.keys) {
      mask.hide(key);
      if (!is_due) continue;
      const std::string stand_in = network::stand_in_for(variable);
      for (auto& [name, value] : head.headers) {
        value = replace_all(std::move(value), stand_in, key);
        insert_into_basic(value, stand_in, key, mask);
      }
    }
  }
  // The mask could not see into a compressed response.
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
        value.replace(0, base.origin.size(), network::broker_origin(entry.port));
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
