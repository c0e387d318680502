#include "apps/e2b_server/times.hpp"

#include <algorithm>
#include <ctime>

#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

using std::chrono::milliseconds;

Time now() { return std::chrono::floor<milliseconds>(std::chrono::system_clock::now()); }

std::int64_t to_unix_ms(Time time) {
  return std::chrono::floor<milliseconds>(time.time_since_epoch()).count();
}

Time from_unix_ms(std::uint64_t count) {
  const auto most = static_cast<std::uint64_t>(to_unix_ms(Time::max()));
  return Time(milliseconds(static_cast<std::int64_t>(std::min(count, most))));
}

std::string timestamp(Time time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  std::string text = format_time(whole);
  const std::string digits = std::to_string(1000 + to_unix_ms(time) - to_unix_ms(whole));
  return text.insert(text.size() - 1, "." + digits.substr(1));
}

std::optional<Time> parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* after_seconds = ::strptime(text.c_str(), "%FT%T", &parts);
  if (after_seconds == nullptr) return std::nullopt;
  const std::string rest = after_seconds;
  const std::size_t zone_at = rest.find_first_of("Z+-");
  std::tm zone{};
  if (zone_at != std::string::npos && ::strptime(&rest[zone_at], "%z", &zone) == nullptr)
    return std::nullopt;
  const std::string fraction = rest.substr(0, zone_at);
  const auto thousandths =
      parse_number<std::uint64_t>(((fraction.empty() ? "." : fraction) + "000").substr(1, 3));
  if (!thousandths) return std::nullopt;
  const std::int64_t seconds = std::max<std::int64_t>(::timegm(&parts) - zone.tm_gmtoff, 0);
  return from_unix_ms((static_cast<std::uint64_t>(seconds) * 1000) + *thousandths);
}

}  // namespace sandfork::e2b_server
