// The values of options. Each function names the option in its `invalid_input` error.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

namespace sandfork::cli {

/// A number and a unit: `500ms`, `30s`, `1.5m`, `2h`, `1d`.
std::chrono::milliseconds parse_duration(const std::string& option, const std::string& text);
/// Bytes, or a number and a unit, each 1024 times the last: `512M`, `1.5g`, `2GB`, `2GiB`.
std::uint64_t parse_size(const std::string& option, const std::string& text);
double parse_decimal(const std::string& option, const std::string& text);
/// `on` or `off`.
bool parse_switch(const std::string& option, const std::string& text);
/// From 1 to `most`.
std::size_t parse_count(const std::string& option, const std::string& text, std::size_t most);
/// `KEY=VALUE` each. The last of a key wins.
std::map<std::string, std::string> parse_pairs(const std::string& option,
                                               const std::vector<std::string>& texts);
std::uint16_t parse_port(const std::string& option, const std::string& text);
NetworkMode parse_network(const std::string& text);
PullPolicy parse_pull_policy(const std::string& text);
/// `TERM`, `SIGTERM` or `15`.
int parse_signal(const std::string& text);

}  // namespace sandfork::cli
