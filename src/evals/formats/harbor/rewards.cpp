#include "evals/formats/harbor/rewards.hpp"

#include <charconv>
#include <cmath>

#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

[[noreturn]] void refuse(const std::string& file, const std::string& problem) {
  fail(ErrorCode::damaged, "the verifier's " + file + " " + problem);
}

Rewards parse_text(const std::string& text) {
  std::string_view number = trimmed(text);
  if (number.starts_with('+')) number.remove_prefix(1);
  double reward = NAN;
  if (std::from_chars(number.begin(), number.end(), reward).ptr != number.end() ||
      !std::isfinite(reward))
    refuse("reward.txt", "holds " + quote(trimmed(text)) + ", which is not one finite number");
  return {{"reward", reward}};
}

Rewards parse_json(const std::string& text) {
  if (const std::string problem = Json::problem_in(text); !problem.empty())
    refuse("reward.json", "is not JSON: " + problem);
  const Json json = Json::parse(text);
  if (json.is_number()) return {{"reward", json.number()}};
  Rewards rewards;
  for (const auto& [key, value] : json.members()) {
    // Python counts `true` and `false` as numbers.
    if (!value.is_number() && value != value.is_true())
      refuse("reward.json", "has " + quote(value.display()) + " under the key " + quote(key) +
                                "; Harbor takes only numbers there, so put notes in another file");
    rewards[key] = value.is_true() ? 1 : value.number();
  }
  if (rewards.empty()) refuse("reward.json", R"(has no reward; write such as {"reward": 1})");
  return rewards;
}

}  // namespace

bool has_reward(const Files& files) {
  return files.exists("/logs/verifier/reward.json") || files.exists("/logs/verifier/reward.txt");
}

Rewards read_rewards(const Files& files) {
  constexpr std::size_t kLongest = std::size_t{1} << 20U;
  const std::string folder = "/logs/verifier/";
  const bool is_json = files.exists(folder + "reward.json");
  const std::string name = is_json ? "reward.json" : "reward.txt";
  if (!has_reward(files))
    fail(ErrorCode::not_found, "the verifier wrote no reward to /logs/verifier");
  std::string text;
  files.read(folder + name, [&](std::string_view bytes) {
    if (text.append(bytes).size() > kLongest) refuse(name, "is longer than 1 MiB");
  });
  if (trimmed(text).empty()) refuse(name, "is empty");
  if (text.starts_with("\xEF\xBB\xBF") || text.starts_with("\xFF\xFE"))
    refuse(name,
           "starts with a byte order mark, which Harbor refuses too; write UTF-8 without one");
  return is_json ? parse_json(text) : parse_text(text);
}

Rewards deciding(const Rewards& rewards) {
  return rewards.contains("reward") ? Rewards{*rewards.find("reward")} : rewards;
}

}  // namespace sandfork::evals
