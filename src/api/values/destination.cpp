#include "api/values/destination.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::size_t kMaxHostName = 253;
constexpr std::size_t kMaxLabel = 63;
constexpr std::size_t kMaxUrl = 2048;
constexpr const char* kPortRange = "a port is a number from 1 to 65535";

std::optional<std::uint16_t> parse_port(std::string_view text) {
  const auto port = parse_number<std::uint16_t>(text);
  return port == 0 ? std::nullopt : port;
}

std::string explain_bad_host(std::string_view host) {
  if (host.find_first_of(", ") != std::string_view::npos)
    return "give one at a time, with no space";
  if (host.find('*') != std::string_view::npos) return "a wildcard is '*' or starts with '*.'";
  if (host.starts_with('.')) return "write '*.NAME' for all that is below a name";
  if (std::ranges::any_of(host, [](char c) { return static_cast<unsigned char>(c) > 0x7F; }))
    return "write a name in its ASCII form, with 'xn--'";
  return "use a name, '*.NAME', an address or a CIDR, optionally with ':PORT'";
}

/// Whether any server could read `..` in the path, even by decoding twice or taking `\` for `/`.
bool may_escape_upwards(std::string_view path) {
  std::string plain = lower_case(path);
  for (std::size_t size = 0; size != plain.size();) {
    size = plain.size();
    for (const auto& [escape, character] :
         {std::pair{"%25", "%"}, {"%2e", "."}, {"%2f", "/"}, {"%5c", "/"}, {"%3b", ";"}}) {
      plain = replace_all(std::move(plain), escape, character);
    }
  }
  std::ranges::replace(plain, '\\', '/');
  return std::ranges::any_of(split(plain, '/'), [](std::string_view segment) {
    return segment.starts_with("..") &&
           (segment.size() == 2 || !is_alphanumeric(segment.substr(2, 1)));
  });
}

}  // namespace

std::optional<std::string> normal_host_name(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.size() > kMaxHostName) return std::nullopt;
  std::string name = lower_case(text);
  const auto labels = split(name, '.');
  const auto is_label = [](std::string_view label) {
    return !label.empty() && label.size() <= kMaxLabel && is_alphanumeric(label, "-_");
  };
  // Resolvers take `127.1` and `0x7f000001` for addresses.
  const bool is_number = labels.back().find_first_not_of("0123456789") == std::string_view::npos ||
                         labels.back().starts_with("0x");
  if (is_number || !std::ranges::all_of(labels, is_label)) return std::nullopt;
  return name;
}

HostAndPort split_port(std::string_view text) {
  if (text.starts_with('[')) {
    if (text.ends_with(']')) return {text.substr(1, text.size() - 2), std::nullopt};
    const std::size_t end = text.find("]:");
    if (end != std::string_view::npos) return {text.substr(1, end - 1), text.substr(end + 2)};
  }
  const auto parts = split(text, ':');
  if (parts.size() != 2) return {text, std::nullopt};
  return {parts[0], parts[1]};
}

NetworkRule NetworkRule::parse(std::string_view entry) {
  const auto refuse = [&](const std::string& reason) {
    fail_input(quote(entry) + " is not a valid network entry: " + reason);
  };
  if (entry.find("://") != std::string_view::npos) refuse("give a URL's host alone");
  const auto [host, port] = split_port(entry);
  NetworkRule rule{.port = port ? parse_port(*port) : std::nullopt};
  if (port && !rule.port) refuse(kPortRange);
  if (host == "*") return rule;

  if (const auto subnet = Subnet::parse(host)) {
    rule.kind = Kind::subnet;
    rule.subnet = subnet->aligned();
    if (rule.subnet.first != subnet->first)
      refuse("the range that holds this address is " + rule.subnet.text());
    return rule;
  }
  rule.kind = host.starts_with("*.") ? Kind::below_name : Kind::name;
  const std::string_view name = host.substr(rule.kind == Kind::below_name ? 2 : 0);
  rule.name = normal_host_name(name).value_or("");
  if (rule.name.empty()) refuse(explain_bad_host(name));
  return rule;
}

bool NetworkRule::covers_name(std::string_view normal_name) const {
  return kind == Kind::anything || (kind == Kind::name && normal_name == name) ||
         (kind == Kind::below_name && normal_name.ends_with("." + name));
}

bool NetworkRule::covers_address(const IpAddress& address) const {
  return kind == Kind::anything || (kind == Kind::subnet && subnet.contains(address));
}

std::string without_query(const std::string& url) { return url.substr(0, url.find('?')); }

BaseUrl BaseUrl::parse(std::string_view url) {
  // No message quotes the URL, which may hold a password.
  if (url.size() > kMaxUrl) fail_input("it is longer than 2048 bytes");
  const std::string scheme = lower_case(url.substr(0, url.find("://")));
  if ((scheme != "http" && scheme != "https") || scheme.size() == url.size())
    fail_input("it must start with https:// or http://");
  const std::string_view rest = url.substr(scheme.size() + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  if (rest.find_first_of("?#") != std::string_view::npos ||
      authority.find('@') != std::string_view::npos) {
    fail_input("it can have no user, query or fragment");
  }
  BaseUrl base{.is_tls = scheme == "https", .path = std::string(rest.substr(authority.size()))};
  while (base.path.ends_with('/')) base.path.pop_back();
  if (!is_alphanumeric(base.path, "/-._~%!$&'()*+,;=:@") || may_escape_upwards(base.path))
    fail_input("its path holds '..', or a character that must be escaped");

  const auto [host, port] = split_port(authority);
  const auto address = IpAddress::parse(host);
  base.host = address ? address->text() : normal_host_name(host).value_or("");
  if (base.host.empty()) fail_input(quote(host) + " is not a host's name or address");
  const std::uint16_t usual_port = base.is_tls ? 443 : 80;
  base.port = port ? parse_port(*port).value_or(0) : usual_port;
  if (base.port == 0) fail_input(kPortRange);

  base.origin = scheme + "://" + host_in_url(base.host);
  if (base.port != usual_port) base.origin += ":" + std::to_string(base.port);
  return base;
}

bool BaseUrl::covers(std::string_view target) const {
  const std::string_view its_path = target.substr(0, target.find('?'));
  if (!its_path.starts_with('/')) return false;
  return path.empty() ||
         ((its_path == path || its_path.starts_with(path + "/")) && !may_escape_upwards(its_path));
}

}  // namespace sandfork
