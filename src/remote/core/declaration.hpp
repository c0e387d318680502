// All that is known of a provider without asking its service. `sandfork providers` and the table in
// the docs are made of this.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <sandfork/capabilities.hpp>
#include <sandfork/types.hpp>

namespace sandfork::remote {

class Service;

struct Variable {
  enum class Role {
    key,      ///< Required, and never shown.
    account,  ///< Required.
    address,  ///< Says where the service is, so another value is another list of sandboxes.
    option,
  };

  /// The first that is set counts.
  std::vector<std::string> names;
  Role role;
  std::string fallback{};
};

/// The values of a provider's variables.
class Variables {
 public:
  /// Reads from this process those that are not in `given`.
  Variables(std::string provider, std::vector<Variable> declared, const Env& given);

  /// By the first of its names. Its fallback, or empty, if it is unset. An address loses the
  /// slashes at its end.
  std::string operator[](const std::string& name) const;
  /// Whether it is by this very name that a variable was set.
  bool is_set_as(const std::string& name) const { return values_.contains(name); }
  const Env& values() const { return values_; }

  /// Fails with `authentication` unless every required one is set.
  void require_complete() const;
  /// Stands for the addresses.
  std::string address_digest() const;
  /// Stands for the other values. While it is the same, so is the account.
  std::string account_digest() const;

 private:
  std::string provider_;
  std::vector<Variable> declared_;
  Env values_;
};

struct Declaration {
  std::string name;
  /// Beside those that the guest and the ledger give to all.
  std::vector<std::pair<Capability, CapabilityMode>> own_capabilities;
  std::vector<Variable> variables;
  /// What the client was really checked against.
  std::string checked_against;
  /// Sends nothing yet.
  std::function<std::unique_ptr<Service>(const Variables&)> connect;
  /// Then the ledger waits for the disk, since what a power cut made it forget would be paid for.
  bool is_billed = true;

  Capabilities capabilities() const;
};

}  // namespace sandfork::remote
