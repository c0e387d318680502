// Kills sandfork's processes between any two of their steps, without their cooperation.
#pragma once

#include <functional>

namespace sandfork::test {

enum class Victims { the_one, all };

/// Runs `scenario` in a child, and traces it and the helpers it starts. A step is a system call
/// that changes the store or sends a message. Steps count from the scenario's call of
/// `begin_counting`, and SIGKILL comes in place of the one with this number. Returns once the child
/// has ended: false if they all ended before that step.
bool crash_at_step(int step, Victims victims, const std::function<void()>& scenario);

void begin_counting();

}  // namespace sandfork::test
