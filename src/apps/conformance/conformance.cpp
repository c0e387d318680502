#include "apps/conformance/conformance.hpp"

#include "apps/conformance/checks.hpp"

namespace sandfork::conformance {
namespace {

Outcome outcome_of(const Check& check, const Bench& bench) {
  if (!bench.sandbox.capabilities().supports(check.needs))
    return {check.name, "skipped", "it does not declare " + std::string(to_string(check.needs))};
  try {
    check.run(bench);
    return {check.name, "passed"};
  } catch (const Skipped& reason) {
    return {check.name, "skipped", reason.what()};
  } catch (const std::exception& error) {
    return {check.name, "failed", error.what()};
  }
}

}  // namespace

void check_provider(const Provider& provider, const TaskOptions& options,
                    const std::function<void(const Outcome&)>& on_outcome) {
  const auto create = [&](CreateOptions given) {
    given.provider = provider;
    given.stop = options.stop;
    given.on_progress = options.on_progress;
    return create_sandbox(given);
  };
  const Sandbox sandbox = create({.env = {{"GIVEN", "at creation"}}});
  for (const Check& check : all_checks()) {
    if (options.stop.stop_requested()) return;
    on_outcome(outcome_of(check, {sandbox, create}));
  }
}

}  // namespace sandfork::conformance
