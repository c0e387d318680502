#include <algorithm>

#include "apps/cli/commands.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"

namespace sandfork::cli {
namespace {

int doctor(const Arguments& arguments) {
  const std::vector<Diagnosis> diagnoses = provider_named().diagnose();
  if (arguments.has("--json")) {
    print_json(diagnoses);
  } else {
    Table table;
    for (const Diagnosis& diagnosis : diagnoses) {
      table.push_back({std::string(to_string(diagnosis.verdict)), diagnosis.id, diagnosis.found});
      if (!diagnosis.fix.empty()) table.push_back({"", "", "fix: " + diagnosis.fix});
    }
    print(align(table));
  }
  return std::ranges::count(diagnoses, Diagnosis::Verdict::failed, &Diagnosis::verdict) > 0 ? 1 : 0;
}

}  // namespace

CommandSpecs doctor_commands() {
  return {
      {"doctor", "Check this machine, and say how to fix what is missing", {json_flag()}, doctor},
      {.name = "providers",
       .help = "Show what each provider can do; `providers check NAME` tries one",
       .parameters = {json_flag()},
       .is_heavy = true},
      {.name = "providers check",
       .help = "Check a provider against the contract. A hosted one charges for a few sandboxes",
       .parameters = {positional("PROVIDER", "Its name"), json_flag()},
       .is_heavy = true}};
}

}  // namespace sandfork::cli
