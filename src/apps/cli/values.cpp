#include "apps/cli/values.hpp"

#include <strings.h>

#include <csignal>
#include <cstring>

#include "base/text/strings.hpp"

namespace sandfork::cli {

double parse_decimal(const std::string& option, const std::string& text) {
  const char* const end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    refuse_value(option, text, "a number, such as 2 or 0.5");
  return number;
}

bool parse_switch(const std::string& option, const std::string& text) {
  if (text != "on" && text != "off") refuse_value(option, text, "on or off");
  return text == "on";
}

std::size_t parse_count(const std::string& option, const std::string& text, std::size_t most) {
  const std::size_t count = parse_number<std::size_t>(text).value_or(0);
  if (count < 1 || count > most)
    refuse_value(option, text, "a number from 1 to " + std::to_string(most));
  return count;
}

std::map<std::string, std::string> parse_pairs(const std::string& option,
                                               const std::vector<std::string>& texts) {
  std::map<std::string, std::string> pairs;
  for (const std::string& text : texts) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) refuse_value(option, text, "KEY=VALUE");
    pairs[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return pairs;
}

std::uint16_t parse_port(const std::string& option, const std::string& text) {
  return static_cast<std::uint16_t>(parse_count(option, text, UINT16_MAX));
}

NetworkMode parse_network(const std::string& text) {
  for (const NetworkMode mode : {NetworkMode::deny_all, NetworkMode::allow_all}) {
    if (text == to_string(mode)) return mode;
  }
  refuse_value("--network", text, "deny-all or allow-all");
}

PullPolicy parse_pull_policy(const std::string& text) {
  for (const PullPolicy policy :
       {PullPolicy::if_not_present, PullPolicy::always, PullPolicy::never}) {
    if (text == to_string(policy)) return policy;
  }
  refuse_value("--pull", text, "if-not-present, always or never");
}

int parse_signal(const std::string& text) {
  const char* name = text.c_str() + (::strncasecmp(text.c_str(), "SIG", 3) == 0 ? 3 : 0);
  for (int number = 1; number < NSIG; ++number) {
    const char* known = ::sigabbrev_np(number);
    if (parse_number<int>(text) == number) return number;
    if (known != nullptr && ::strcasecmp(name, known) == 0) return number;
  }
  refuse_value("--signal", text, "a signal, such as TERM, INT or 15");
}

}  // namespace sandfork::cli
