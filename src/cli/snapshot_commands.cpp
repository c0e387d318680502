#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "cli/providers.hpp"
#include "cli/remove_each.hpp"

namespace sandfork::cli {
namespace {

int create(const Arguments& arguments) {
  const SnapshotOptions options{.name = arguments.find("--name").value_or(""),
                                .sync = arguments.has("--sync")};
  print(connect(arguments.get("ID")).snapshot(options).id + "\n");
  return 0;
}

int list(const Arguments& arguments) {
  const auto snapshots = provider_named().list_snapshots();
  if (arguments.has("--json")) {
    print_json(snapshots);
    return 0;
  }
  Table table{{"ID", "NAME", "SOURCE", "CREATED"}};
  for (const Snapshot& snapshot : snapshots) {
    table.push_back(
        {snapshot.id, or_dash(snapshot.name), snapshot.source, format_time(snapshot.created)});
  }
  print(align(table));
  return 0;
}

int remove(const Arguments& arguments) {
  return remove_each("snapshot", arguments.all("SNAPSHOT"), &Provider::delete_snapshot);
}

}  // namespace

CommandSpecs snapshot_commands() {
  return {
      {"snapshot", "Create, list and delete snapshots"},
      {"snapshot create",
       "Save a sandbox's files, and print the snapshot's id",
       {sandbox_argument(),
        {"--name", "NAME", "A name that works wherever the id does"},
        {"--sync", "", "Wait until the snapshot would survive a power cut"}},
       create},
      {"snapshot ls", "List snapshots", {json_flag()}, list},
      {"snapshot rm",
       "Delete snapshots",
       {positional("SNAPSHOT", "Their ids or names", Parameter::Count::at_least_one)},
       remove},
  };
}

}  // namespace sandfork::cli
