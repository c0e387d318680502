// A provider's capabilities and environment variables, which are known without asking its service.
// `sandfork providers` and the table in the docs are made from these declarations.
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

  /// The variable's alternative names. The first that is set counts.
  std::vector<std::string> names;
  Role role;
  std::string fallback{};
};

/// The values of a provider's variables.
class Variables {
 public:
  /// Reads from this process's environment the variables that are not in `given`.
  Variables(std::string provider, std::vector<Variable> declared, const Env& given);

  /// Returns a variable by its first name, or else its fallback. An address loses its last slashes.
  std::string operator[](const std::string& name) const;
  /// Whether a variable was set under exactly this name.
  bool is_set_as(const std::string& name) const { return values_.contains(name); }
  const Env& values() const { return values_; }

  /// Fails with `authentication` unless every required variable is set.
  void require_complete() const;
  /// Returns a digest of the variables that say where the service is.
  std::string address_digest() const;
  /// Returns a digest of the other variables. While it stays the same, so does the account.
  std::string account_digest() const;

 private:
  std::string provider_;
  std::vector<Variable> declared_;
  Env values_;
};

struct Declaration {
  std::string name;
  /// The capabilities beyond those that the guest and the state store give to every provider.
  std::vector<std::pair<Capability, CapabilityMode>> own_capabilities;
  std::vector<Variable> variables;
  /// What the provider's code has been tested against.
  std::string checked_against;
  /// Makes the client of the service, without sending anything.
  std::function<std::unique_ptr<Service>(const Variables&)> connect;
  /// A billed provider's entries are flushed, since a sandbox lost in a power cut would cost money.
  bool is_billed = true;

  Capabilities capabilities() const;
};

}  // namespace sandfork::remote
