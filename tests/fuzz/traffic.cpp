// Fuzzes the parsers of what a sandbox sends to its relay, and of what a client sends to a server.
#include "base/http/body.hpp"
#include "fuzz.hpp"
#include "local/relay/dns.hpp"
#include "local/relay/server_name_parser.hpp"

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
  // Valid prefixes are added, because random bytes would seldom get past them.
  for (const char* start : {"", "\x16\3\1", "POST / HTTP/1.1\r\n",
                            "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"}) {
    allowing_errors([&] {
      relay::ServerNameParser parser;
      parser.add(start);
      parser.add(input.substr(0, input.size() / 2));
      parser.add(input.substr(input.size() / 2));
    });
  }
}

}  // namespace sandfork::fuzz
