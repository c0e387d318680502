// Keeps the values of the host's variables out of what is recorded of an attempt.
#pragma once

#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

namespace sandfork::evals {

/// Replaces each value of 8 or more characters with `********(NAME)`. A shorter value would match
/// ordinary text, and its mask would tell what it was.
class RecordMask {
 public:
  RecordMask() = default;
  /// Masks the experiment's own variables, and the variables that `environment` reads.
  RecordMask(const Experiment& experiment, const EnvironmentOptions& environment);

  /// Adds this process's variables of these names, where they are set.
  void add_variables(const std::vector<std::string>& names);
  /// Adds the variables that `host_env` reads. `env` has the values that a sandbox got for it.
  void add_host_env(const Env& host_env, const Env& env);

  /// Masks each value, and each part of a value that is left where sandfork has shortened the text.
  std::string applied_to(std::string text) const;
  /// Masks each whole value in a patch, also in the binary files that the patch holds compressed.
  std::string applied_to_patch(const std::string& patch) const;
  /// Masks every text that came from the sandbox, the agent or a model.
  void apply(Attempt& attempt) const;
  void apply(Event& event) const;
  /// Masks a file of a record, other than its result. JSON and JSON Lines stay valid.
  std::string applied_to_file(const std::string& name, const std::string& content) const;
  /// Wraps a callback so that it gets masked messages. The wrapper may outlive this object.
  OnProgress before(OnProgress tell) const;
  /// Puts the values back into a recorded attempt, so that checks see what they saw at first.
  void undo(Attempt& attempt) const;

 private:
  void add(const std::string& name, const std::string& value);
  std::string without_values(std::string text) const;

  struct Substitution {
    std::string value;
    std::string mask;
    /// Whether `value` is the whole original, and not one line or an escaped form of it.
    bool is_whole = false;
  };
  /// The longest value comes first, since it may contain another.
  std::vector<Substitution> substitutions_;
};

}  // namespace sandfork::evals
