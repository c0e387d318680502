// One trial: its steps and their time limits, what it measures, and proof that it left nothing.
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

enum class Outcome { success, provider_error, benchmark_error, excluded };
/// From best to worst. A trial has the worst of all that it made.
enum class Deletion { confirmed, not_checkable, unconfirmed };

struct TrialRecord {
  /// Rounds after the planned ones are top-ups.
  std::size_t round = 0;
  Outcome outcome = Outcome::success;
  /// The first step that failed and why, or what stands out about a success.
  std::string remark{};
  /// In milliseconds, in the order in which they are shown.
  std::vector<std::pair<std::string, double>> stages{};
  /// Figures that explain those, and get no statistics.
  std::map<std::string, double> readings{};
  /// As the sandbox sees it.
  std::map<std::string, std::string> machine{};
  Deletion deletion = Deletion::confirmed;

  double stage(const std::string& name) const;
};

class Trial {
 public:
  using Limit = std::chrono::seconds;

  /// Runs `body`, and then deletes whatever that left. A failure is in the record.
  static TrialRecord run(CreateOptions options, const std::function<void(Trial&)>& body);

  /// Returns the milliseconds that `action` took. Past the limit, the trial fails.
  double step(const std::string& name, Limit limit, const std::function<void()>& action);
  void record(const std::string& stage, double milliseconds);
  void note(const std::string& reading, double value) { record_.readings[reading] = value; }
  /// For what was not the provider's doing.
  void exclude(const std::string& reason) { blame(Outcome::excluded, reason); }

  // These are for the inside of a step, whose limit they heed. The trial owns what they make.

  CreateOptions options_from(const Snapshot* snapshot) const;
  const Sandbox& create(const Snapshot* from = nullptr);
  const Sandbox& adopt(Sandbox sandbox) { return sandboxes_.emplace_back(std::move(sandbox)); }
  const Snapshot& snapshot(const Sandbox& sandbox, const SnapshotOptions& options = {});
  /// Fails unless it exits with 0.
  std::string output_of(const Sandbox& sandbox, const Command& command) const;
  /// Runs `true` until the sandbox answers.
  void await_ready(const Sandbox& sandbox) const;

  // These are whole steps.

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
  /// These two confirm the deletion, where the provider can. The reference ends with them.
  void destroy(const std::string& name, const Sandbox& sandbox);
  void remove(const Snapshot& snapshot);

  const Provider& provider() const { return options_.provider; }
  /// Polls until the step's limit.
  void await(const std::function<bool()>& condition) const;

 private:
  explicit Trial(CreateOptions options) : options_(std::move(options)) {}
  void blame(Outcome outcome, const std::string& reason);
  void clean_up();

  CreateOptions options_;
  TrialRecord record_;
  std::string step_;
  Limit limit_{};
  bool is_remote_ = false;
  std::list<Sandbox> sandboxes_;
  std::list<Snapshot> snapshots_;
};

/// For a check that did not pass, which counts against the provider.
[[noreturn]] void fail_trial(const std::string& reason);

}  // namespace sandfork::bench
