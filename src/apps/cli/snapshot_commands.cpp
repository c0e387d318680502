// The `snapshot ...` commands, which create, list, export, import and delete snapshots.
#include <unistd.h>

#include <algorithm>

#include "apps/cli/commands.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "base/errors.hpp"

namespace sandfork::cli {
namespace {

int create_snapshot(const Arguments& arguments) {
  const Sandbox source = connect(arguments.get("ID"));
  const Interruption interruption;
  ProgressLine progress;
  return progress.finish(source
                             .snapshot({.name = arguments.text("--name"),
                                        .sync = arguments.has("--sync"),
                                        .stop = interruption.token(),
                                        .on_progress = progress.callback()})
                             .id);
}

int list_snapshots(const Arguments& arguments) {
  std::vector<Snapshot> snapshots;
  const int status = for_each_provider_in_use([&](const Provider& provider) {
    std::ranges::move(provider.list_snapshots(), std::back_inserter(snapshots));
  });
  if (arguments.has("--json")) {
    print_json(snapshots);
    return status;
  }
  Table table{{"ID", "NAME", "SOURCE", "CREATED"}};
  for (const Snapshot& snapshot : snapshots) {
    table.push_back({snapshot.id, or_dash(snapshot.name), or_dash(snapshot.source),
                     format_time(snapshot.created)});
    if (!snapshot.damage.empty()) table.back().emplace_back("damaged");
  }
  print(align(table));
  return status;
}

int export_to_file(const Arguments& arguments) {
  const std::string& file = arguments.get("FILE");
  if (file == "-" && ::isatty(STDOUT_FILENO) != 0)
    fail_input("refusing to write an archive to a terminal; redirect stdout, or give a file");
  const std::string& snapshot = arguments.get("SNAPSHOT");
  const Provider provider = provider_of(snapshot);
  const Interruption interruption;
  ProgressLine progress;
  provider.export_snapshot(snapshot, file == "-" ? "/dev/stdout" : file,
                           {.stop = interruption.token(),
                            .on_progress = progress.callback(),
                            .with_env = arguments.has("--with-env")});
  return 0;
}

int import_snapshot(const Arguments& arguments) {
  const std::string& file = arguments.get("FILE");
  ProgressLine progress;
  const Snapshot snapshot = provider_named().import_snapshot(
      file == "-" ? "/dev/stdin" : file,
      {.name = arguments.text("--name"), .on_progress = progress.callback()});
  return progress.finish(snapshot.id);
}

int remove_snapshots(const Arguments& arguments) {
  return remove_each("snapshot", arguments.all("SNAPSHOT"),
                     [](const std::string& id) { return provider_of(id).delete_snapshot(id); });
}

}  // namespace

CommandSpecs snapshot_commands() {
  return {
      {"snapshot", "Create, list, export, import and delete snapshots"},
      {"snapshot create",
       "Save a sandbox's files, and print the snapshot's id",
       {sandbox_argument(),
        {"--name", "NAME", "A name that works wherever the id does"},
        {"--sync", "", "Wait until the snapshot would survive a power cut"}},
       create_snapshot},
      {"snapshot ls",
       "List snapshots",
       {json_flag()},
       list_snapshots,
       CommandSpec::Kind::plain,
       any_remote_provider_in_use},
      {"snapshot export",
       "Write a snapshot to one file, with its image",
       {positional("SNAPSHOT", "The snapshot's id or name"),
        positional("FILE", "The .tar.zst file to write; - is stdout"), with_env_flag()},
       export_to_file},
      {"snapshot import",
       "Import a snapshot from an exported file, and print its id",
       {positional("FILE", "The file; - is stdin"),
        {"--name", "NAME", "The snapshot's name (default: its old one, if that is free)"}},
       import_snapshot},
      {"snapshot rm",
       "Delete snapshots",
       {positional("SNAPSHOT", "The snapshots' ids or names", Parameter::Count::at_least_one)},
       remove_snapshots},
  };
}

}  // namespace sandfork::cli
