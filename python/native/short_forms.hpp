// Conversions for the types that Python writes in another form than the C++ API has, such as a
// secret as a string.
#pragma once

#include <sandfork/evals.hpp>
#include <sandfork/providers.hpp>

#include "api/description/eval_records.hpp"
#include "api/state.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "record.hpp"

namespace sandfork::python {

/// A provider may be given by its name.
template <>
struct Convert<Provider> {
  static Provider from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return make_provider(from_python<std::string>(value, name));
    return *from_python<std::shared_ptr<Provider>>(value, name);
  }
  static nb::object to(const Provider& provider) {
    return to_python(std::make_shared<Provider>(provider));
  }
};

template <>
struct Convert<Sandbox> {
  static nb::object to(Sandbox&& owned) {
    return to_python(std::make_shared<Sandbox>(std::move(owned)));
  }
  /// A callback gets a view, which leaves the sandbox alone when Python drops it.
  static nb::object to(const Sandbox& borrowed) { return to_python(Internals::view_of(borrowed)); }
};

template <>
struct Convert<Command> {
  static Command from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    return from_python<std::vector<std::string>>(value, name);
  }
};

template <>
struct Convert<SnapshotRef> {
  static SnapshotRef from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    if (!nb::isinstance(value, import_from("sandfork", "Snapshot")))
      refuse_type(name, "a Snapshot, or its id or name", value);
    return from_python<std::string>(value.attr("id"), name);
  }
};

template <>
struct Convert<Secret> {
  static Secret from(nb::handle value, const char* name) {
    return parse_secret(from_python<std::string>(value, name));
  }
  static nb::object to(const Secret& secret) { return to_python(to_string(secret)); }
};

/// A host port is a number, or `"HOST:INSIDE"`.
template <>
struct Convert<HostPort> {
  static HostPort from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value))
      return parse_host_port(from_python<std::string>(value, name));
    return from_python<std::uint16_t>(value, name);
  }
  static nb::object to(const HostPort& port) {
    return port.host == port.inside ? to_python(port.host) : to_python(to_string(port));
  }
};

/// A policy may be given as only its mode.
template <>
struct Convert<NetworkPolicy> {
  static NetworkPolicy from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return {from_python<NetworkMode>(value, name)};
    using Entries = std::vector<std::string>;
    const auto mode =
        from_python<std::optional<NetworkMode>>(field_of(value, "mode", name), "mode");
    return {mode.value_or(NetworkMode::unspecified),
            from_python<Entries>(field_of(value, "allow", name), "allow"),
            from_python<Entries>(field_of(value, "deny", name), "deny")};
  }
  static nb::object to(const NetworkPolicy& policy) {
    const nb::object type = import_from("sandfork", "NetworkPolicy");
    if (policy.only_adds_denies()) return type(nb::arg("deny") = to_python(policy.deny));
    return type(to_python(policy.applied_to({}).mode), to_python(policy.allow),
                to_python(policy.deny));
  }
};

template <>
struct Convert<PrepareStep> {
  static PrepareStep from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    return {from_python<std::string>(field_of(value, "revision", name), "revision"),
            from_python<PrepareStep::Callback>(field_of(value, "function", name), name),
            from_python<std::string>(field_of(value, "nonce", name), "nonce")};
  }
};

template <>
struct Convert<Hook> {
  static Hook from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    if (value.is_none()) refuse_type(name, "a command or a function", value);
    return from_python<PrepareStep::Callback>(value, name);
  }
};

template <>
struct Convert<Skill> {
  static Skill from(nb::handle value, const char* name) {
    if (nb::hasattr(value, "source")) return from_python<RepoSkills>(value, name);
    return LocalSkill{from_python<std::filesystem::path>(value, name)};
  }
};

template <>
struct Convert<PythonPlugin> {
  static PythonPlugin from(nb::handle value, const char* name) {
    return {from_python<std::string>(value, name)};
  }
};

/// The calls that an agent's function makes are cancelled at the turn's timeout.
template <class Result, class Context>
  requires std::same_as<std::remove_const_t<Context>, TurnContext>
struct Convert<std::function<Result(Context&)>> {
  static std::function<Result(Context&)> from(nb::handle value, const char* name) {
    return [function = function_of(value, name), name](Context& given) {
      std::conditional_t<std::is_const_v<Context>, TurnContext, TurnContext&> context = given;
      Result result{};
      NativeCall::call_back([&] {
        const StopScope scope(context.stop);
        const BorrowedHandle borrowed(kHandleName<TurnContext>, &context);
        result = from_python<Result>(invoke(function, nb::make_tuple(borrowed.wrapper())), name);
      });
      return result;
    };
  }
};

template <>
struct Convert<Interval> {
  static nb::object to(const Interval& interval) {
    return nb::make_tuple(interval[0], interval[1]);
  }
};

/// The calls that an eval's function makes are cancelled when the run is stopped.
template <>
struct Convert<std::function<void(Trial&)>> {
  static std::function<void(Trial&)> from(nb::handle value, const char* name) {
    return [function = function_of(value, name)](Trial& trial) {
      NativeCall::call_back([&] {
        const StopScope scope(trial.stop());
        const BorrowedHandle borrowed(kHandleName<Trial>, &trial);
        invoke(function, nb::make_tuple(borrowed.wrapper()));
      });
    };
  }
};

}  // namespace sandfork::python
