// Parses the values of options. Each function names the option in its `invalid_input` error.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

#include "base/text/quantities.hpp"

namespace sandfork::cli {

double parse_decimal(const std::string& option, const std::string& text);
/// Parses `on` or `off`.
bool parse_switch(const std::string& option, const std::string& text);
/// Parses a whole number from 1 to `most`.
std::size_t parse_count(const std::string& option, const std::string& text, std::size_t most);
/// Parses `KEY=VALUE` texts. If a key is repeated, its last value wins.
std::map<std::string, std::string> parse_pairs(const std::string& option,
                                               const std::vector<std::string>& texts);
std::uint16_t parse_port(const std::string& option, const std::string& text);
NetworkMode parse_network(const std::string& text);
PullPolicy parse_pull_policy(const std::string& text);
/// Parses a signal, such as `TERM`, `SIGTERM` or `15`.
int parse_signal(const std::string& text);

}  // namespace sandfork::cli
