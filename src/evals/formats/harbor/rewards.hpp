// The rewards that a Harbor task's verifier writes.
#pragma once

#include <sandfork/files.hpp>

#include "evals/formats/harbor/task_file.hpp"

namespace sandfork::evals {

bool has_reward(const Files& files);
/// From `reward.json`, or else `reward.txt`. It refuses what Harbor refuses, and names the cause.
Rewards read_rewards(const Files& files);

/// The key `reward` if there is one, and otherwise all.
Rewards deciding(const Rewards& rewards);

}  // namespace sandfork::evals
