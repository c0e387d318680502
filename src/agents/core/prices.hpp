#pragma once

#include <sandfork/agent.hpp>

namespace sandfork::agents {

/// In US dollars.
inline double cost_of(const TokenUsage& usage, const Prices& prices) {
  const auto at = [](std::uint64_t tokens, double price) {
    return static_cast<double>(tokens) * price / 1e6;
  };
  return at(usage.input_tokens, prices.input) + at(usage.output_tokens, prices.output) +
         at(usage.cache_read_tokens, prices.cache_read.value_or(prices.input)) +
         at(usage.cache_creation_tokens, prices.cache_creation.value_or(prices.input));
}

}  // namespace sandfork::agents
