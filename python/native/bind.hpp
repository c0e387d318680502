// Makes a function of the Python module from a described call of the library.
#pragma once

#include <stop_token>
#include <tuple>

#include "convert.hpp"

namespace sandfork::python {

class Binder {
 public:
  explicit Binder(nb::module_ module) : module_(std::move(module)) {}

  /// Defines `Class.method` as the function `Class_method`, which takes positional arguments.
  template <class Function>
  void operator()(const description::CallDescription& call, Function function) {
    bind(call, function, decltype(description::signature_of(function))());
  }

 private:
  /// An object that Python has a handle on is held for the call, and not copied.
  template <class T>
  using Held = std::conditional_t<HeldByHandle<T>, std::shared_ptr<T>, T>;

  template <class T>
  static Held<T> hold(const nb::args& given,
                      const std::vector<description::ParameterDescription>& parameters,
                      std::size_t index) {
    if constexpr (std::same_as<T, std::stop_token>) {
      return current_stop();
    } else {
      return from_python<Held<T>>(given[index], parameters[index].name);
    }
  }

  template <class T>
  static T& use(Held<T>& held) {
    if constexpr (HeldByHandle<T>) {
      return *held;
    } else {
      return held;
    }
  }

  template <class Function, class Result, class... Parameters>
  void bind(const description::CallDescription& described, Function function,
            description::Signature<Result, Parameters...> /*signature*/) {
    const bool waits = (described.flags & description::kWaits) != 0;
    define(
        described, [=, parameters = described.parameters](NativeCall& call, const nb::args& given) {
          return [&]<std::size_t... index>(std::index_sequence<index...>) {
            // NOLINTNEXTLINE(misc-const-correctness): it can be const only when it is empty.
            std::tuple<Held<std::decay_t<Parameters>>...> held{
                hold<std::decay_t<Parameters>>(given, parameters, index)...};
            return finish(call, waits, [&]() -> std::decay_t<Result> {
              return std::invoke(function, use<std::decay_t<Parameters>>(std::get<index>(held))...);
            });
          }(std::index_sequence_for<Parameters...>());
        });
  }

  /// Runs `action` and converts its result. An action that never waits keeps the GIL.
  template <class Action>
  static nb::object finish(NativeCall& call, bool waits, const Action& action) {
    using Result = decltype(action());
    if constexpr (std::is_void_v<Result>) {
      waits ? call.wait_for(action) : action();
      return nb::none();
    } else {
      std::optional<Result> result;
      finish(call, waits, [&] { result.emplace(action()); });
      return to_python(std::move(result));
    }
  }

  void define(const description::CallDescription& described,
              std::function<nb::object(NativeCall&, const nb::args&)> body);

  nb::module_ module_;
};

}  // namespace sandfork::python
