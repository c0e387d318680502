// The module `sandfork._native`, which has each described call of the library as a plain function.
// The package gives those functions their classes, keywords and documentation.
#include <algorithm>

#include "api/description/agent_calls.hpp"
#include "api/home.hpp"
#include "bind.hpp"
#include "evals/ray/snapshot_transfer.hpp"
#include "short_forms.hpp"

namespace sandfork::python {

void Binder::define(const description::CallDescription& described,
                    std::function<nb::object(NativeCall&, const nb::args&)> body) {
  std::string name(described.name);
  std::ranges::replace(name, '.', '_');
  module_.def(name.c_str(),
              [count = described.parameters.size(), body = std::move(body)](const nb::args& given) {
                if (given.size() != count) throw nb::type_error("wrong number of arguments");
                return NativeCall::make([&](NativeCall& call) { return body(call, given); });
              });
}

namespace {

Environment environment_with_steps(const Environment& of, std::vector<PrepareStep> steps) {
  EnvironmentOptions options = of.options();
  options.prepare = std::move(steps);
  return environment(std::move(options));
}

/// Defines the calls that only this package needs. `_native.pyi` declares them by hand.
void bind_private_calls(Binder& binder) {
  const description::CallList<Binder> call{binder};
  using description::kQuick;
  using description::kWaits;
  call("helper_folder", &helper_folder, kQuick, {}, "");
  call("environment_with_steps", &environment_with_steps, kQuick, {"self", "prepare"}, "");
  call("push_snapshot", &ray::push_snapshot, kWaits, {"self", "snapshot", "registry", "options"},
       "");
  call("push_sandbox", &ray::snapshot_and_push, kWaits, {"self", "registry", "options"}, "");
  call("adopt_snapshot", &ray::adopt, kWaits, {"self", "descriptor", "name"}, "");
  call("adopt_snapshot_as_cache", &ray::adopt_as_cache, kWaits, {"self", "descriptor"}, "");
}

void bind_stop(const nb::module_& module) {
  nb::class_<std::stop_source>(module, "Stop")
      .def(nb::init<>())
      .def("request", [](const std::stop_source& stop) { stop.request_stop(); })
      .def("run", [](const std::stop_source& stop, const nb::callable& function) {
        const StopScope scope(stop.get_token());
        return invoke(share(function), nb::tuple());
      });
}

}  // namespace
}  // namespace sandfork::python

NB_MODULE(_native, module) {  // NOLINT: nanobind's names and casts.
  using namespace sandfork::python;
  // What a daemon thread or a cycle through a hook holds at the exit is no fault of the user's.
  nb::set_leak_warnings(false);
  module.attr("version") = SANDFORK_VERSION;
  const nb::class_<Handle> handle(module, "Handle");
  bind_stop(module);

  Binder binder(module);
  sandfork::description::describe_calls(binder);
  bind_private_calls(binder);
}
