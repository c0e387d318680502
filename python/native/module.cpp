// `sandfork._native`: the library as plain functions. The package gives them their classes,
// keywords and documentation.
#include "api/home.hpp"
#include "base/errors.hpp"
#include "bind.hpp"

namespace sandfork::python {

void Binder::define(const char* name, std::size_t count,
                    std::function<nb::object(Call&, const nb::args&)> body) {
  module_.def(name, [count, body = std::move(body)](const nb::args& given) {
    if (given.size() != count) throw nb::type_error("wrong number of arguments");
    return Call::make([&](Call& call) { return body(call, given); });
  });
}

namespace {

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
  binder.add_quick("helper_folder", &sandfork::helper_folder);
  bind_providers(binder);
  bind_sandboxes(binder);
  bind_agents(binder);
  bind_evals(binder);
  bind_cluster(binder);
}
