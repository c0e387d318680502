#include "apps/bench/procedure.hpp"

#include <algorithm>

#include "apps/bench/hidden_costs.hpp"
#include "apps/bench/method.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::bench {

const std::vector<Procedure>& all_procedures() {
  static const std::vector<Procedure> all = [] {
    std::vector<Procedure> both = method_procedures();
    std::ranges::move(hidden_cost_procedures(), std::back_inserter(both));
    return both;
  }();
  return all;
}

const Procedure& procedure_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Procedure& procedure : all_procedures()) {
    if (procedure.name == name) return procedure;
    names.push_back(procedure.name);
  }
  fail(ErrorCode::invalid_input,
       "there is no procedure " + quote(name) + ", only " + join(names, ", "));
}

}  // namespace sandfork::bench
