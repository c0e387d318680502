#include "relay/broker.hpp"

#include <openssl/evp.h>

#include <algorithm>

#include "base/socket.hpp"
#include "base/text.hpp"
#include "http/headers.hpp"
#include "network/layout.hpp"

namespace sandfork::relay {
namespace {

/// With OpenSSL's encoder or decoder. Empty if that fails.
std::string base64(decltype(EVP_EncodeBlock)* convert, std::string_view text) {
  std::vector<unsigned char> out((2 * text.size()) + 8);
  const int size = convert(out.data(), reinterpret_cast<const unsigned char*>(text.data()),
                           static_cast<int>(text.size()));
  std::string result(out.begin(), out.begin() + std::max(size, 0));
  return result.erase(result.find_last_not_of('\0') + 1);  // The decoder's padding.
}

/// git, pip and npm send a key from a URL or a .netrc this way.
void insert_into_basic(std::string& value, const std::string& stand_in, const std::string& key,
                       Mask& mask) {
  const std::string scheme = "basic ";
  if (!lower_case(value).starts_with(scheme)) return;
  const std::string plain = base64(EVP_DecodeBlock, std::string_view(value).substr(scheme.size()));
  if (plain.find(stand_in) == std::string::npos) return;
  const std::string encoded = base64(EVP_EncodeBlock, replace_all(plain, stand_in, key));
  mask.hide(encoded);
  value = "Basic " + encoded;
}

}  // namespace

Broker::Broker(const std::vector<Secret>& secrets, const std::map<std::string, std::string>& keys,
               Gate& gate, Forwarder& forwarder)
    : gate_(&gate), forwarder_(&forwarder) {
  for (std::size_t i = 0; i < secrets.size(); ++i) {
    const Secret& secret = secrets[i];
    entries_.push_back({secret.variable, BaseUrl::parse(secret.url), network::broker_port(i),
                        network::broker_origin(i), network::stand_in_for(secret),
                        keys.at(secret.variable)});
  }
}

void Broker::serve(const Fd& client) {
  const auto entry = std::ranges::find(entries_, local_endpoint(client).port, &Entry::port);
  if (entry == entries_.end()) return;
  http::ServerConnection connection(client.get());
  while (auto head = connection.next_request()) {
    // A server that follows TRACE sends the headers back.
    if (entry->url.covers(head->target) && head->method != "TRACE" && head->method != "CONNECT") {
      pass_on(*entry, connection, std::move(*head));
    } else {
      connection.reply(403, "Forbidden",
                       entry->variable + " works only for requests to " + entry->variable +
                           "_URL, which is " + entry->inside_origin + entry->url.path +
                           ", and below it");
    }
  }
}

Mask Broker::insert_keys(const Entry& entry, http::RequestHead& head) const {
  Mask mask;
  // An API may want several keys in one request.
  for (const Entry& each : entries_) {
    mask.hide(each.key);
    if (each.url.origin != entry.url.origin || !each.url.covers(head.target)) continue;
    for (auto& [name, value] : head.headers) {
      value = replace_all(std::move(value), each.stand_in, each.key);
      insert_into_basic(value, each.stand_in, each.key, mask);
    }
  }
  // The mask could not see into a compressed response.
  http::erase_header(head.headers, "accept-encoding");
  head.headers.emplace_back("Accept-Encoding", "identity");
  return mask;
}

void Broker::pass_on(const Entry& entry, http::ServerConnection& connection,
                     http::RequestHead head) {
  const BaseUrl& base = entry.url;
  const std::string url = base.origin + head.target;
  Observers::Recording recording(observers_, {entry.variable, head.method, url, head.headers});
  const auto on_head = [&](http::ResponseHead& response) {
    for (auto& [name, value] : response.headers) {
      // A client that follows this one could not reach the URL by its own name.
      if (lower_case(name) == "location" && value.starts_with(base.origin) &&
          base.covers(std::string_view(value).substr(base.origin.size()))) {
        value.replace(0, base.origin.size(), entry.inside_origin);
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
      {.url = url,
       .proxy = base.is_tls ? proxies.for_tunnel(base.host, base.port)
                            : proxies.for_plain_http(base.host, base.port),
       .mask = std::move(mask),
       .on_request_body = [&](std::string_view bytes) { recording.add_request_body(bytes); },
       .on_head = on_head,
       .on_response_body = [&](std::string_view bytes) { recording.add_response_body(bytes); },
       .on_failure = on_failure});
}

}  // namespace sandfork::relay
