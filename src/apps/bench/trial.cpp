#include "apps/bench/trial.hpp"

#include <algorithm>
#include <random>

#include <sandfork/providers.hpp>

#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::bench {
namespace {

constexpr const char* kTooSlow = "it took longer than its limit";

constexpr const char* kProbe = R"sh(echo "cpus=$(nproc)"; echo "kernel=$(uname -r)"
  sed -n 's/^model name[^:]*: /cpu=/p' /proc/cpuinfo | head -n 1
  sed -n 's/^MemTotal: */memory=/p' /proc/meminfo
  set -- $(df -PT . | tail -n 1); echo "device=$1"; echo "filesystem=$2")sh";

const RemoteSandbox* remote_of(const Sandbox& sandbox) {
  try {
    return &sandbox.raw<RemoteSandbox>();
  } catch (const Error&) {
    return nullptr;
  }
}

bool is_listed(const Sandbox& sandbox) {
  return unless_error(ErrorCode::not_found, [&] {
    sandbox.provider().connect(sandbox.id());
    return true;
  });
}

}  // namespace

void fail_trial(const std::string& reason) { fail(ErrorCode::step_failed, reason); }

double TrialRecord::stage(const std::string& name) const {
  const auto found = std::ranges::find(stages, name, &decltype(stages)::value_type::first);
  if (found == stages.end()) throw std::logic_error("no trial records the stage " + name);
  return found->second;
}

std::string TrialRecord::unit_of(const std::string& stage) const {
  const auto found = units.find(stage);
  return found == units.end() ? kMilliseconds : found->second;
}

TrialRecord BenchTrial::run(CreateOptions options, const std::function<void(BenchTrial&)>& body) {
  BenchTrial trial(std::move(options));
  try {
    body(trial);
  } catch (const Error& error) {
    const bool was_stopped = trial.options_.stop.stop_requested();
    trial.record_failure(was_stopped ? TrialOutcome::excluded : TrialOutcome::provider_error,
                         error.what());
  } catch (const std::exception& error) {
    trial.record_failure(TrialOutcome::benchmark_error, error.what());
  }
  trial.clean_up();
  return trial.record_;
}

void BenchTrial::record_failure(TrialOutcome outcome, const std::string& reason) {
  if (record_.outcome != TrialOutcome::success) return;
  record_.outcome = outcome;
  record_.remark = step_ + ": " + reason;
}

void BenchTrial::clean_up() {
  options_.stop = {};
  const auto attempt = [&](const auto& deletion) {
    try {
      deletion();
      return true;
    } catch (const Error& error) {
      record_failure(TrialOutcome::provider_error, error.what());
      record_.deletion = Deletion::unconfirmed;
      return false;
    }
  };
  while (!sandboxes_.empty()) {
    if (!attempt([&] { destroy("Destroy sandbox", sandboxes_.back()); })) sandboxes_.pop_back();
  }
  while (!snapshots_.empty()) {
    if (!attempt([&] { remove(snapshots_.back()); })) snapshots_.pop_back();
  }
}

double BenchTrial::step(const std::string& name, Limit limit, const std::function<void()>& action) {
  WaitContext{.stop = options_.stop}.require();
  step_ = name;
  limit_ = limit;
  const double taken = milliseconds_of(action);
  if (taken * 1ms > limit) fail_trial(kTooSlow);
  return taken;
}

void BenchTrial::record(const std::string& stage, double value, const std::string& unit) {
  record_.stages.emplace_back(stage, value);
  record_.units[stage] = unit;
}

void BenchTrial::await(const std::function<bool()>& condition) const {
  const Deadline deadline = deadline_after(limit_);
  // The method waits 20 ms between polls, growing by half up to 200 ms, with 20% of jitter.
  using Seconds = std::chrono::duration<double>;
  for (Seconds pause = 20ms; !condition(); pause = std::min<Seconds>(pause * 1.5, 200ms)) {
    if (has_passed(deadline)) fail_trial(kTooSlow);
    std::random_device noise;
    const Seconds jittered = pause * std::uniform_real_distribution(0.8, 1.2)(noise);
    sleep_for(std::chrono::duration_cast<Clock::duration>(jittered), {.stop = options_.stop});
  }
}

CreateOptions BenchTrial::options_from(const Snapshot* snapshot) const {
  CreateOptions options = options_;
  options.timeout = limit_;
  if (snapshot) {
    options.from = *snapshot;
    options.image.reset();
  }
  return options;
}

const Sandbox& BenchTrial::create(const Snapshot* from) {
  return adopt(create_sandbox(options_from(from)));
}

const Snapshot& BenchTrial::snapshot(const Sandbox& sandbox, const SnapshotOptions& options) {
  return snapshots_.emplace_back(sandbox.snapshot(options));
}

std::string BenchTrial::output_of(const Sandbox& sandbox, const Command& command) const {
  RunResult result = sandbox.run(command, {.timeout = limit_, .stop = options_.stop});
  if (result.timed_out) fail_trial(kTooSlow);
  if (!result.ok())
    fail_trial("exit status " + std::to_string(result.exit_code) + ", " + quote(result.err));
  return std::move(result.out);
}

void BenchTrial::await_ready(const Sandbox& sandbox) const {
  const Deadline deadline = deadline_after(10s);
  await([&] {
    try {
      output_of(sandbox, {"true"});
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable || has_passed(deadline)) throw;
      return false;
    }
  });
}

const Sandbox& BenchTrial::create_ready(const std::string& name) {
  step(name, 5min, [&] { create(); });
  step("Readiness check", 30s, [&] { await_ready(sandboxes_.back()); });
  return sandboxes_.back();
}

std::string BenchTrial::prepare(const std::string& name, Limit limit, const Sandbox& sandbox,
                                const Command& command) {
  std::string output;
  step(name, limit, [&] { output = output_of(sandbox, command); });
  return output;
}

BenchTrial::Timed BenchTrial::time_script(const std::string& name, Limit limit,
                                          const Sandbox& sandbox, std::string_view script) {
  const Command clocked = "date +%s%N && " + std::string(script) + " && date +%s%N";
  std::string output;
  const double total = step(name, limit, [&] { output = output_of(sandbox, clocked); });
  const auto lines = split(trimmed(output), '\n');
  if (lines.size() >= 2) {
    const auto before = parse_number<std::int64_t>(lines.front());
    const auto after = parse_number<std::int64_t>(lines.back());
    if (before && after) return {total, static_cast<double>(*after - *before) / 1e6};
  }
  fail_trial("the clock readings were lost");
}

void BenchTrial::probe_machine(const Sandbox& sandbox) {
  const std::string output = prepare("Probe the machine", 30s, sandbox, kProbe);
  for (const std::string_view line : split(output, '\n')) {
    const std::size_t sign = line.find('=');
    if (sign != std::string_view::npos)
      record_.machine.emplace(line.substr(0, sign), line.substr(sign + 1));
  }
}

void BenchTrial::destroy(const std::string& name, const Sandbox& sandbox) {
  const RemoteSandbox* remote = remote_of(sandbox);
  is_remote_ = remote != nullptr;
  step(name, 5min, [&] {
    sandbox.destroy();
    if (remote) {
      await([&] { return remote->is_gone(); });
    } else if (provider().capabilities().supports(Capability::connect)) {
      await([&] { return !is_listed(sandbox); });
    } else {
      record_.deletion = std::max(record_.deletion, Deletion::not_checkable);
    }
  });
  sandboxes_.remove_if([&](const Sandbox& each) { return &each == &sandbox; });
}

void BenchTrial::remove(const Snapshot& snapshot) {
  step("Delete snapshot", 5min, [&] {
    provider().delete_snapshot(snapshot);
    // Looking up a remote snapshot would only read our own state store, and so prove nothing.
    if (is_remote_) {
      record_.deletion = std::max(record_.deletion, Deletion::not_checkable);
    } else {
      await([&] { return !provider().find_snapshot(snapshot); });
    }
  });
  snapshots_.remove_if([&](const Snapshot& each) { return &each == &snapshot; });
}

}  // namespace sandfork::bench
