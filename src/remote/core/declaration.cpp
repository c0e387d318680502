#include "remote/core/declaration.hpp"

#include <algorithm>

#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::remote {

Variables::Variables(std::string provider, std::vector<Variable> declared, const Env& given)
    : provider_(std::move(provider)), declared_(std::move(declared)) {
  for (const Variable& variable : declared_) {
    // A variable in `given` wins over the environment, whichever of its names each uses.
    const bool is_given = std::ranges::any_of(
        variable.names, [&](const std::string& name) { return given.contains(name); });
    for (const std::string& name : variable.names) {
      std::string value = given.contains(name) ? given.at(name) : "";
      if (!is_given) value = environment_variable(name.c_str()).value_or("");
      if (trimmed(value).empty()) continue;
      values_[name] = trimmed(value);
      break;
    }
  }
}

std::string Variables::operator[](const std::string& name) const {
  const auto variable =
      std::ranges::find(declared_, name, [](const Variable& each) { return each.names.at(0); });
  if (variable == declared_.end()) fail(ErrorCode::internal, name + " is not declared");
  std::string value = variable->fallback;
  for (const std::string& each : variable->names) {
    if (values_.contains(each)) value = values_.at(each);
  }
  while (variable->role == Variable::Role::address && value.ends_with('/')) value.pop_back();
  return value;
}

void Variables::require_complete() const {
  for (const auto& [name, value] : values_) validated_key(name, value);
  for (const Variable& variable : declared_) {
    const bool is_required =
        variable.role == Variable::Role::key || variable.role == Variable::Role::account;
    if (is_required && (*this)[variable.names[0]].empty()) {
      fail(ErrorCode::authentication,
           "the provider " + provider_ + " needs " + join(variable.names, " or ") + "; export it");
    }
  }
}

std::string Variables::address_digest() const {
  Sha256 hash;
  for (const Variable& variable : declared_) {
    // The fallback is left out, because it changes when a vendor moves.
    const std::string value = (*this)[variable.names[0]];
    if (variable.role == Variable::Role::address && value != variable.fallback)
      hash.add_field(value);
  }
  return digits_of(hash.finish()).substr(0, 16);
}

std::string Variables::account_digest() const {
  Sha256 hash;
  for (const Variable& variable : declared_) {
    if (variable.role != Variable::Role::address) hash.add_field((*this)[variable.names[0]]);
  }
  return digits_of(hash.finish()).substr(0, 16);
}

Capabilities Declaration::capabilities() const {
  using enum CapabilityMode;
  Capabilities all{{Capability::run, separate_streams}, {Capability::files, full},
                   {Capability::processes, full},       {Capability::terminal, full},
                   {Capability::connect, full},         {Capability::ttl, full}};
  for (const auto& [capability, mode] : own_capabilities) all.set(capability, mode);
  return all;
}

}  // namespace sandfork::remote
