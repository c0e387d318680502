// One trial of a benchmark: its steps and their time limits, its measurements, and the check that
// it left nothing behind.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::bench {

enum class TrialOutcome { success, provider_error, benchmark_error, excluded };
/// Whether a deletion was verified, from best to worst. A trial records the worst of its deletions.
enum class Deletion { confirmed, not_checkable, unconfirmed };

/// The unit of a stage that names no other.
inline constexpr const char* kMilliseconds = "ms";

struct TrialRecord {
  /// The round of the trial. Rounds after the planned ones are top-ups, which replace failures.
  std::size_t round = 0;
  TrialOutcome outcome = TrialOutcome::success;
  /// The first step that failed and why, or what stands out about a success.
  std::string remark{};
  /// The value of each stage, in the order in which they are shown.
  std::vector<std::pair<std::string, double>> stages{};
  /// The unit of each stage. A stage that is missing here is in milliseconds.
  std::map<std::string, std::string> units{};
  /// Figures that help to explain the stages, and get no statistics.
  std::map<std::string, double> readings{};
  /// Facts about the machine, as the sandbox sees it.
  std::map<std::string, std::string> machine{};
  Deletion deletion = Deletion::confirmed;

  double stage(const std::string& name) const;
  std::string unit_of(const std::string& stage) const;
};

class BenchTrial {
 public:
  using Limit = std::chrono::seconds;

  /// Runs `body`, and then deletes whatever it left. A failure is returned in the record.
  static TrialRecord run(CreateOptions options, const std::function<void(BenchTrial&)>& body);

  /// Returns the milliseconds that `action` took. Past the limit, the trial fails.
  double step(const std::string& name, Limit limit, const std::function<void()>& action);
  void record(const std::string& stage, double value, const std::string& unit = kMilliseconds);
  void note(const std::string& reading, double value) { record_.readings[reading] = value; }
  /// Discards the trial for a reason that is not the provider's fault.
  void exclude(const std::string& reason) { record_failure(TrialOutcome::excluded, reason); }

  // The next methods run inside a step, and obey its limit. The trial owns what they create.

  CreateOptions options_from(const Snapshot* snapshot) const;
  const Sandbox& create(const Snapshot* from = nullptr);
  const Sandbox& adopt(Sandbox sandbox) { return sandboxes_.emplace_back(std::move(sandbox)); }
  const Snapshot& snapshot(const Sandbox& sandbox, const SnapshotOptions& options = {});
  /// Returns a command's stdout, and fails the trial unless the command exits with 0.
  std::string output_of(const Sandbox& sandbox, const Command& command) const;
  /// Runs `true` until the sandbox answers.
  void await_ready(const Sandbox& sandbox) const;

  // Each of the next methods is a whole step.

  const Sandbox& create_ready(const std::string& name);
  /// Runs a command that is not measured.
  std::string prepare(const std::string& name, Limit limit, const Sandbox& sandbox,
                      const Command& command);
  struct Timed {
    double total = 0;
    /// The part between two readings of the sandbox's own clock.
    double inside = 0;
  };
  Timed time_script(const std::string& name, Limit limit, const Sandbox& sandbox,
                    std::string_view script);
  void probe_machine(const Sandbox& sandbox);
  /// `destroy` and `remove` confirm the deletion where they can, and invalidate the reference.
  void destroy(const std::string& name, const Sandbox& sandbox);
  void remove(const Snapshot& snapshot);

  const Provider& provider() const { return options_.provider; }
  /// Polls until the condition holds, and fails the trial at the step's limit.
  void await(const std::function<bool()>& condition) const;

 private:
  explicit BenchTrial(CreateOptions options) : options_(std::move(options)) {}
  void record_failure(TrialOutcome outcome, const std::string& reason);
  void clean_up();

  CreateOptions options_;
  TrialRecord record_;
  std::string step_;
  Limit limit_{};
  bool is_remote_ = false;
  std::list<Sandbox> sandboxes_;
  std::list<Snapshot> snapshots_;
};

/// Fails the trial in a way that counts against the provider.
[[noreturn]] void fail_trial(const std::string& reason);

}  // namespace sandfork::bench
