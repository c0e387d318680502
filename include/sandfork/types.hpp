// Small types that several parts of the API share.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sandfork {

using Env = std::map<std::string, std::string>;
using Labels = std::map<std::string, std::string>;
/// HTTP headers as names and values, in their order. A name may come more than once.
using Headers = std::vector<std::pair<std::string, std::string>>;
using Time = std::chrono::system_clock::time_point;

/// A time limit. Unset means no limit.
using Timeout = std::optional<std::chrono::milliseconds>;

/// Receives bytes, piece by piece. A piece may end in the middle of a UTF-8 character.
using Sink = std::function<void(std::string_view bytes)>;

/// Fills the start of `buffer` and returns how many bytes it wrote: 0 at the end.
using Source = std::function<std::size_t(std::span<char> buffer)>;

struct Progress {
  enum class Kind {
    step,    ///< What long work is doing now. The next step replaces it.
    notice,  ///< Something the user should read.
  };
  Kind kind = Kind::step;
  std::string text{};
  /// Whether the step only counts finished work, as in "3 of 8 attempts done".
  bool is_count = false;
};
using OnProgress = std::function<void(const Progress&)>;

}  // namespace sandfork
