#include "base/text/quantities.hpp"

#include <strings.h>

#include <array>
#include <cmath>
#include <ctime>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

void refuse_value(const std::string& option, const std::string& text, const std::string& expected) {
  fail_input(option + " takes " + expected + ", not " + quote(text));
}

std::chrono::milliseconds parse_duration(const std::string& option, const std::string& text) {
  constexpr double kDay = 86'400'000;
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits{
      {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", kDay}}};
  const char* const end = text.data() + text.size();
  double number = 0;
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  for (const auto& [unit, length] : kUnits) {
    const double milliseconds = std::round(number * length);
    if (std::string_view(parsed.ptr, end) == unit && milliseconds >= 1 &&
        milliseconds <= 36'500 * kDay) {
      return std::chrono::milliseconds(static_cast<std::int64_t>(milliseconds));
    }
  }
  refuse_value(option, text, "a duration from 1ms to 100 years, such as 500ms, 30s or 5m");
}

std::uint64_t parse_size(const std::string& option, const std::string& text) {
  double number = 0;
  const char* unit =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr;
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    for (const std::string& spelling : {prefix, prefix + "B", prefix + "iB"}) {
      if (::strcasecmp(unit, spelling.c_str()) == 0 && number >= 1 && number < 1e18)
        return static_cast<std::uint64_t>(number);
    }
    number *= 1024;
  }
  refuse_value(option, text, "a size, such as 512M or 2G");
}

std::string format_duration(std::chrono::nanoseconds duration) {
  const auto milliseconds = std::chrono::round<std::chrono::milliseconds>(duration).count();
  const auto seconds = milliseconds / 1000;
  if (seconds == 0) return std::to_string(milliseconds) + "ms";
  if (seconds < 60)
    return std::to_string(seconds) + "." + std::to_string(milliseconds / 100 % 10) + "s";
  return std::to_string(seconds / 60) + (seconds % 60 < 10 ? "m 0" : "m ") +
         std::to_string(seconds % 60) + "s";
}

std::string format_time(Time time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&seconds, &parts))};
}

}  // namespace sandfork
