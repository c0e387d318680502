// What a sandbox sends to its relay, and a client to the server.
#include "base/http/body.hpp"
#include "base/http/query.hpp"
#include "fuzz.hpp"
#include "local/relay/dns.hpp"
#include "local/relay/dns_message.hpp"
#include "local/relay/site_watcher.hpp"

namespace sandfork::fuzz {

void try_input(std::string_view input) {
  if (const auto question = relay::Question::parse(input)) {
    require(input.starts_with(question->bytes));
    normal_host_name(question->name);
  }
  if (const auto answer = relay::DnsAnswer::parse(input))
    require(answer->message.size() <= input.size());
  relay::address_of_reverse_name(input);
  static const BaseUrl base = BaseUrl::parse("https://a.test/v1");
  require(!base.covers(input) || input.starts_with("/v1"));
  http::parse_query(input);
  allowing_errors([&] {
    std::string body = "--b\r\nContent-Disposition: form-data; " + std::string(input);
    http::FormReader form("multipart/form-data; boundary=b",
                          [&] { return std::exchange(body, {}); });
    while (form.next_part()) continue;
  });
  // Random bytes would seldom get past these.
  for (const char* start : {"", "\x16\3\1", "POST / HTTP/1.1\r\n",
                            "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"}) {
    allowing_errors([&] {
      relay::SiteWatcher watcher;
      watcher.add(start);
      watcher.add(input.substr(0, input.size() / 2));
      watcher.add(input.substr(input.size() / 2));
    });
  }
}

}  // namespace sandfork::fuzz
