#include "evals/attempt/workspace_copies.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/wait.hpp"
#include "diff/workspace.hpp"
#include "evals/attempt/sandbox_files.hpp"

namespace sandfork::evals {

class WorkspaceCopy : public HostCopy {
 public:
  std::filesystem::path top() const { return path() / "workspace"; }
};

namespace {

constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 30U;

/// Whether a diff has no use for the entry's content, or a download would fail on it.
bool needs_stub(const ListedEntry& entry) {
  if (entry.info.type == FileType::directory) return diff::is_too_deep(entry.path);
  return entry.info.type == FileType::other || entry.info.size > diff::kLargestWorkspaceFile;
}

/// Creates an entry on the host without downloading it. A directory is left empty.
void make_stub(const FileInfo& info, const std::string& path) {
  const char* to = path.c_str();
  if (info.type == FileType::directory) {
    check(::mkdir(to, 0700), "make the folder", path);
  } else if (info.type == FileType::symlink) {
    check(::symlink(info.link_target.c_str(), to), "make the symlink", path);
  } else if (info.type == FileType::other) {
    check(::mkfifo(to, 0600), "make the FIFO", path);
  } else {
    // The stub's content changes with the size or the time of the real file.
    const Fd file = open_at(AT_FDCWD, path, {O_WRONLY | O_CREAT | O_EXCL, info.mode & ACCESSPERMS});
    write_all(
        file.get(),
        std::to_string(info.size) + " " + std::to_string(info.modified.time_since_epoch().count()),
        path);
    check(::ftruncate(file.get(), diff::kLargestWorkspaceFile + 1), "extend", path);
  }
}

/// Downloads the entries. A directory that contains no stub takes a single download.
void download(const Files& files, const std::string& from, std::span<const ListedEntry> entries,
              const std::string& to, const std::stop_token& stop) {
  while (!entries.empty()) {
    WaitContext{.stop = stop}.require();
    const ListedEntry& entry = entries.front();
    const std::string suffix = entry.path.empty() ? "" : "/" + entry.path;
    const std::string inside = entry.path.empty() ? "" : entry.path + "/";
    const auto end = std::find_if(entries.begin() + 1, entries.end(), [&](const ListedEntry& each) {
      return !each.path.starts_with(inside);
    });
    // A download would follow a symlink.
    if (entry.info.type == FileType::symlink || std::any_of(entries.begin(), end, needs_stub)) {
      make_stub(entry.info, to + suffix);
      entries = entries.subspan(1);
    } else {
      files.download(from + suffix, to + suffix);
      entries = {end, entries.end()};
    }
  }
}

std::optional<diff::FileVersion> version_of(const Fd& root, const std::optional<Stat>& status) {
  if (!status) return std::nullopt;
  return diff::FileVersion{root.get(), status->st_mode,
                           static_cast<std::uint64_t>(status->st_size)};
}

diff::Trees::Finder finder_in(const Fd& root) {
  return [&root](const std::string& path) {
    const Fd entry =
        try_open(root.get(), path, {O_PATH | O_NOFOLLOW, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS});
    return version_of(root, entry ? std::optional(stat_of(entry.get())) : std::nullopt);
  };
}

class CopyComparison {
 public:
  CopyComparison(const WorkspaceCopy& before, const WorkspaceCopy& after,
                 const std::stop_token& stop)
      : before_(open_dir(AT_FDCWD, before.top())),
        after_(open_dir(AT_FDCWD, after.top())),
        trees_{"", finder_in(before_), finder_in(after_),
               [stop] { WaitContext{.stop = stop}.require(); }} {}

  std::vector<FileDiff> run(const WorkspaceDiffOptions& options) {
    walk(before_, after_, "");
    return diff::diff_workspace(trees_, deltas_, options);
  }

 private:
  /// One of the two directories may be missing.
  // NOLINTNEXTLINE(misc-no-recursion): bounded by `is_compared`.
  void walk(const Fd& old_dir, const Fd& new_dir, const std::string& folder) {
    std::set<std::string> names;
    for (const Fd* dir : {&old_dir, &new_dir}) {
      if (*dir) std::ranges::move(list_dir(dir->get()), std::inserter(names, names.end()));
    }
    for (const std::string& name : names) {
      trees_.require_wanted();
      const std::string path = folder + name;
      const auto was = old_dir ? stat_at(old_dir.get(), name) : std::nullopt;
      const auto is = new_dir ? stat_at(new_dir.get(), name) : std::nullopt;
      const bool enters = diff::is_compared(path);
      const bool is_same = was && is && (enters || !S_ISDIR(is->st_mode)) &&
                           diff::is_same_entry(name, old_dir.get(), *was, new_dir.get(), *is);
      if (!is_same) deltas_.push_back({path, version_of(before_, was), version_of(after_, is)});
      const auto enter = [&](const Fd& dir, const std::optional<Stat>& status) {
        return status && S_ISDIR(status->st_mode) ? open_dir(dir.get(), name) : Fd();
      };
      if (enters) walk(enter(old_dir, was), enter(new_dir, is), path + "/");
    }
  }

  Fd before_;
  Fd after_;
  diff::Trees trees_;
  std::vector<diff::Delta> deltas_;
};

}  // namespace

std::shared_ptr<const WorkspaceCopy> copy_workspace(const Sandbox& sandbox,
                                                    const std::string& workspace,
                                                    const std::stop_token& stop) {
  const auto refuse = [&] {
    fail(ErrorCode::exhausted, "on " + sandbox.provider().name() +
                                   " a diff needs a working folder of at most 1 GiB, other than /");
  };
  if (workspace == "/") refuse();
  const std::vector<ListedEntry> entries = list_tree(sandbox.files(), workspace, stop);
  std::uint64_t bytes = 0;
  for (const ListedEntry& entry : entries) bytes += needs_stub(entry) ? 0 : entry.info.size;
  if (bytes > kMostBytes) refuse();

  auto copy = std::make_shared<WorkspaceCopy>();
  if (entries.empty() || entries[0].info.type != FileType::directory) {
    make_stub({.type = FileType::directory}, copy->top());
  } else {
    download(sandbox.files(), workspace, entries, copy->top(), stop);
    copy->make_accessible();
  }
  return copy;
}

std::vector<FileDiff> diff_copies(const WorkspaceCopy& before, const WorkspaceCopy& after,
                                  const WorkspaceDiffOptions& options,
                                  const std::stop_token& stop) {
  return CopyComparison(before, after, stop).run(options);
}

}  // namespace sandfork::evals
