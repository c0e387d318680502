#include "environments/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text/strings.hpp"

namespace sandfork::environments {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best =
          std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

std::string suggest(const std::string& word, const std::vector<std::string>& known) {
  const auto distance = [&](const std::string& each) {
    return edit_distance(lower_case(word), each);
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(2, nearest.size() / 3))
    return "did you mean " + quote(nearest) + "?";
  return "use " + (known.size() > 1 ? "one of " + join(known, ", ") : known[0]);
}

}  // namespace sandfork::environments
