#include "base/http/fetch.hpp"

#include <curl/curl.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"

namespace sandfork::http {
namespace {

const TrustedRoots& host_roots() {
  static const TrustedRoots roots = parse_roots(read_certificates(host_certificate_files()));
  return roots;
}

}  // namespace

TrustedRoots roots_for(const std::string& url) {
  start_up();
  // Reading the certificates takes longer than many a request.
  return lower_case(url).starts_with("https:") ? host_roots() : parse_roots("");
}

void download(const std::string& url, const Sink& on_body, const WaitContext& wait) {
  constexpr int kMostRedirects = 10;
  Request request{.url = url, .wait_context = wait};
  ResponseHead head;
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    Client(roots_for(request.url))
        .send(
            request, [&](ResponseHead response) { head = std::move(response); },
            [&](std::string_view bytes) {
              if (head.status == 200) on_body(bytes);
            });
    if (head.status == 200) return;
    const auto location = find_header(head.headers, "location");
    if (head.status / 100 != 3 || !location) break;
    request.url = resolve_url(request.url, *location);
  }
  fail(head.status == 404 ? ErrorCode::not_found : ErrorCode::unavailable,
       "the server answered " + std::to_string(head.status) + " " + head.reason);
}

std::string without_keys(std::string text, const std::string& url, const Env& headers) {
  constexpr std::size_t kShortestKey = 8;
  const auto mask_after = [&](std::string_view field, std::size_t separator) {
    const std::string_view key = field.substr(separator + 1);
    if (key.size() >= kShortestKey) text = replace_all(std::move(text), key, "***");
  };
  for (const auto& [name, value] : headers) mask_after(value, value.rfind(' '));
  if (const std::size_t query = url.find('?'); query != std::string::npos) {
    for (const std::string_view field : split(std::string_view(url).substr(query + 1), '&'))
      mask_after(field, field.find('='));
  }
  return text;
}

Timeout retry_after(const Headers& headers) {
  const auto value = find_header(headers, "retry-after");
  if (!value) return std::nullopt;
  if (const auto seconds = parse_number<std::uint32_t>(*value))
    return std::chrono::seconds(*seconds);
  const time_t date = curl_getdate(value->c_str(), nullptr);
  if (date < 0) return std::nullopt;
  return std::chrono::seconds(std::max<time_t>(date - ::time(nullptr), 0));
}

void post_json(const std::string& url, const Env& headers, const std::string& body,
               const Sink& on_body, const WaitContext& wait) {
  Request request{.method = "POST",
                  .url = url,
                  .headers = {headers.begin(), headers.end()},
                  .body = [left = body]() mutable { return std::exchange(left, {}); },
                  .length = body.size(),
                  .wait_context = wait};
  if (!find_header(request.headers, "content-type"))
    request.headers.emplace_back("Content-Type", "application/json");
  ResponseHead head;
  const auto require_success = [&](std::string_view start) {
    if (head.status / 100 == 2) return;
    const std::string words = without_keys(std::string(trimmed(start)), url, headers);
    throw StatusError(head, "the server answered " + std::to_string(head.status) +
                                (words.empty() ? "" : ": " + quote(words)));
  };
  Client(roots_for(url))
      .send(
          request, [&](ResponseHead response) { head = std::move(response); },
          [&](std::string_view bytes) {
            require_success(bytes);
            on_body(bytes);
          });
  require_success("");
}

}  // namespace sandfork::http
