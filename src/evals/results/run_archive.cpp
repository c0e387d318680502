// Exports a run as one file, and imports it. docs/reference/records.md has the format.
#include <unistd.h>

#include <map>
#include <set>

#include "base/archive/archive_reader.hpp"
#include "base/archive/archive_writer.hpp"
#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/results/run_folder.hpp"

namespace sandfork {
namespace {

using namespace agents;
using namespace evals;

constexpr const char* kIndex = "sandfork-run.json";

/// A temporary folder beside the runs, so that what is assembled in it can be renamed into place.
class StagingFolder {
 public:
  explicit StagingFolder(const fs::path& project)
      : path_(runs_folder(project).parent_path() / temporary_name()) {
    make_dirs(AT_FDCWD, path_);
  }
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder() {
    best_effort([this] { fs::remove_all(path_); });
  }

  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// Lists each snapshot with the earlier snapshot that it is exported as a delta of, so that an
/// image and an agent's program are in the file only once.
std::vector<Json> order_snapshots(const Run& run, const Provider& provider,
                                  const TaskOptions& options) {
  std::map<std::string, std::string> images;
  for (const Snapshot& snapshot : provider.list_snapshots()) images[snapshot.id] = snapshot.image;
  std::vector<Json> order;
  std::set<std::string> taken;
  // The first snapshot of each image, and of each experiment on that image.
  std::map<std::string, std::string> firsts;
  const auto add = [&](const std::string& id, const std::string& experiment, std::string since) {
    const std::string& image = images.at(id);
    const std::string kin = image + " " + experiment;
    if (since.empty() && firsts.contains(image)) since = firsts[firsts.contains(kin) ? kin : image];
    if (taken.insert(id).second)
      order.push_back(Json::object({{"id", id}, {"since", or_null(since)}}));
    firsts.try_emplace(image, id);
    firsts.try_emplace(kin, id);
    return id;
  };
  std::size_t missing = 0;
  for (const Attempt& attempt : run.attempts) {
    std::string previous;
    if (images.contains(attempt.base)) previous = add(attempt.base, attempt.experiment, "");
    for (const SavedTurn& turn : attempt.turns) {
      if (images.contains(turn.snapshot)) {
        previous = add(turn.snapshot, attempt.experiment, previous);
      } else if (!turn.snapshot.empty()) {
        ++missing;
      }
    }
  }
  if (missing > 0 && options.on_progress)
    options.on_progress(
        {Progress::Kind::notice, std::to_string(missing) +
                                     " of the run's snapshots are gone, or are at a provider that "
                                     "cannot export them, and are left out"});
  return order;
}

/// Drops repeated notices. The snapshots of a run have the same settings, and so the same notices.
OnProgress each_notice_once(OnProgress tell) {
  return [tell = std::move(tell),
          told = std::make_shared<std::set<std::string>>()](const Progress& progress) {
    if (tell && progress.kind == Progress::Kind::notice && told->insert(progress.text).second)
      tell(progress);
  };
}

std::optional<SnapshotRef> ref_or_none(const std::string& id) {
  return id.empty() ? std::nullopt : std::optional<SnapshotRef>(id);
}

/// Rewrites the records to name the imported snapshots. Any other snapshot id is removed.
void rename_snapshots(const fs::path& folder, const std::map<std::string, std::string>& ids) {
  const auto renamed = [&](const Json& id) {
    return ids.contains(id.text()) ? Json(ids.at(id.text())) : Json();
  };
  for (const Attempt& attempt : read_run_in(folder).attempts) {
    const fs::path own =
        folder / attempt.experiment / attempt.eval / std::to_string(attempt.number);
    const Json result = read_record(own / kResultFile);
    const Json turns = array_of(result["turns"].items(), [&](const Json& turn) {
      return turn.with({{"snapshot", renamed(turn["snapshot"])}});
    });
    replace_file(open_dir(AT_FDCWD, own).get(), kResultFile,
                 result.with({{"base", renamed(result["base"])}, {"turns", turns}}).pretty());
  }
}

/// Imports a file's snapshots in the order of its index, and deletes them unless `keep` is called.
class SnapshotImport {
 public:
  SnapshotImport(Provider provider, std::string run, std::vector<Json> index, TaskOptions options)
      : provider_(std::move(provider)),
        run_(std::move(run)),
        index_(std::move(index)),
        options_(std::move(options)) {}
  SnapshotImport(const SnapshotImport&) = delete;
  SnapshotImport& operator=(const SnapshotImport&) = delete;
  ~SnapshotImport() {
    for (const auto& each : ids_) best_effort([&] { provider_.delete_snapshot(each.second); });
  }

  void add(const fs::path& name, const fs::path& file) {
    const Json next = ids_.size() < index_.size() ? index_[ids_.size()] : Json();
    const std::string id = next["id"].text();
    const std::string since = next["since"].text();
    if (name != "snapshots/" + id || ids_.contains(id) || (!since.empty() && !ids_.contains(since)))
      fail_input("it does not match its index");
    if (options_.on_progress)
      options_.on_progress({.text = "Importing snapshot " + std::to_string(ids_.size() + 1) +
                                    " of " + std::to_string(index_.size())});
    // The name avoids the run's own prefix, which the original run may use in the same store.
    const Snapshot made = provider_.import_snapshot(
        file, {new_snapshot_name("imported-" + run_),
               ref_or_none(since.empty() ? "" : ids_.at(since)), options_.stop, tell_once_});
    ids_[id] = made.id;
  }

  /// Maps each id in the file to the id in this store.
  const std::map<std::string, std::string>& new_ids() const {
    if (ids_.size() != index_.size()) fail_input("it is cut short");
    return ids_;
  }

  void keep() { ids_.clear(); }

 private:
  Provider provider_;
  std::string run_;
  std::vector<Json> index_;
  TaskOptions options_;
  std::map<std::string, std::string> ids_;
  OnProgress tell_once_ = each_notice_once(options_.on_progress);
};

}  // namespace

Provider Runs::archiver() const {
  const bool is_able = provider_.capabilities().supports(Capability::archives);
  return is_able || !provider_named_ ? provider_ : provider_named_("local");
}

void Runs::export_to(const std::string& run_id, const fs::path& file, const TaskOptions& options,
                     bool with_env) const {
  const Run run = read(run_id);
  const fs::path folder = runs_folder(project_) / run.id;
  const StagingFolder scratch(project_);
  const PathParts parts = split_path(file.native());
  const Fd parent = open_dir(AT_FDCWD, parts.parent);
  if (fs::exists(file) && !fs::is_regular_file(file))
    fail_input(quote(file.native()) + " is not a regular file");
  Replacement replacement(parent.get(), parts.leaf);
  const Fd out =
      open_at(parent.get(), replacement.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0600});

  trying_to("write " + quote(file.native()), [&] {
    ArchiveWriter tar(out.get());
    const std::vector<Json> snapshots = order_snapshots(run, archiver(), options);
    create_file(AT_FDCWD, scratch / kIndex,
                Json::object({{"format", kRecordFormat}, {"id", run.id}, {"snapshots", snapshots}})
                    .pretty());
    tar.add(kIndex, scratch / kIndex);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file() && !entry.is_symlink())
        tar.add("run" / entry.path().lexically_relative(folder), entry);
    }
    const OnProgress tell_once = each_notice_once(options.on_progress);
    std::size_t done = 0;
    for (const Json& snapshot : snapshots) {
      if (options.on_progress)
        options.on_progress({.text = "Exporting snapshot " + std::to_string(++done) + " of " +
                                     std::to_string(snapshots.size())});
      archiver().export_snapshot(
          snapshot["id"].text(), scratch / "snapshot",
          {ref_or_none(snapshot["since"].text()), options.stop, tell_once, with_env});
      tar.add("snapshots/" + snapshot["id"].text(), scratch / "snapshot");
    }
    tar.finish();
    check(::fsync(out.get()), "flush it");
  });
  replacement.commit();
}

std::string Runs::import_from(const fs::path& file, const TaskOptions& options) const {
  const Fd in = open_at(AT_FDCWD, file);
  return trying_to("import " + quote(file.native()), [&] {
    ArchiveReader tar(in.get(), ArchiveReader::Format::plain_tar);
    if (tar.next_plain_file() != kIndex) fail_input("it is not an exported run");
    const StagingFolder scratch(project_);
    tar.save_as(scratch / kIndex);
    const Json index = read_record(scratch / kIndex);
    std::string id = index["id"].text();
    if (id.empty() || id.size() > 40 || !is_alphanumeric(id, "-"))
      fail_input("its id is not valid");
    if (fs::exists(runs_folder(project_) / id))
      fail(ErrorCode::conflict, "this project has the run " + id + " already");

    SnapshotImport snapshots(archiver(), id, index["snapshots"].items(), options);
    while (const auto name = tar.next_plain_file()) {
      if (*name->begin() == "run") {
        tar.save_as(scratch / *name);
      } else {
        tar.save_as(scratch / "snapshot");
        snapshots.add(*name, scratch / "snapshot");
      }
    }
    rename_snapshots(scratch / "run", snapshots.new_ids());
    replace_file(
        open_dir(AT_FDCWD, scratch / "run").get(), kRunFile,
        read_record(scratch / "run" / kRunFile)
            .with({{"project", fs::canonical(project_ / ".").native()}, {"imported", true}})
            .pretty());
    make_runs_folder(project_);
    fs::rename(scratch / "run", runs_folder(project_) / id);
    snapshots.keep();
    return id;
  });
}

}  // namespace sandfork
