#include "diff/workspace.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "diff/ignore_rules.hpp"

namespace sandfork::diff {
namespace {

constexpr std::size_t kLargestPatch = std::size_t{16} << 20U;

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_directory(const std::optional<FileVersion>& version) {
  return version && S_ISDIR(version->mode);
}

bool is_fit(const std::string& path, const std::optional<FileVersion>& version) {
  return !version || ((S_ISREG(version->mode) || S_ISLNK(version->mode)) &&
                      git_accepts_path(path, S_ISLNK(version->mode)));
}

/// Returns the instruction files that sandfork may have appended a line to, also through a symlink.
std::set<std::string> instruction_files(const Trees& trees) {
  std::set<std::string> files;
  for (const std::string name : {"AGENTS.md", "AGENTS.override.md"}) {
    const auto entry = trees.find_before(name);
    const bool is_symlink = entry && S_ISLNK(entry->mode);
    files.insert(is_symlink
                     ? std::filesystem::path(trees.read(name, *entry)).lexically_normal().native()
                     : name);
  }
  return files;
}

/// Removes the line with the line ends around it. A file that holds nothing else was made for it.
void remove_added_line(const std::string& line, std::optional<Blob>& blob) {
  if (!blob || !blob->content || !S_ISREG(blob->mode)) return;
  std::string& text = *blob->content;
  const std::size_t start = text.rfind(line + "\n");
  if (start == std::string::npos || (start > 0 && text[start - 1] != '\n')) return;
  text.erase(start, line.size() + 1);
  // If the file had no final line end, the one before the line may now separate two of its lines.
  const bool follows_blank = start == 1 || (start > 1 && text[start - 2] == '\n');
  if (follows_blank || (start > 0 && start == text.size())) text.erase(start - 1, 1);
  if (text.empty()) blob.reset();
}

class WorkspaceDiff {
 public:
  WorkspaceDiff(const Trees& trees, const WorkspaceDiffOptions& options)
      : trees_(&trees), options_(&options), rules_(trees) {}

  void add(const Delta& delta, bool has_changed_entries) {
    using enum Change::Kind;
    if (is_unlisted_name(name_of(delta.path))) {
      if (!delta.after) add_without_file({deleted, delta.path, delta.type(), Omission::unlisted});
      return;
    }
    if ((is_directory(delta.before) || is_directory(delta.after)) && is_too_deep(delta.path)) {
      add_without_file({delta.kind(), delta.path, FileType::directory, Omission::too_deep});
      return;
    }
    if (is_directory(delta.before) && !is_directory(delta.after) && !has_changed_entries)
      add_without_file({deleted, delta.path + "/", FileType::directory, Omission::unlisted});

    // git knows only files, so a file that a directory replaces counts as deleted.
    Delta file = delta;
    if (is_directory(file.before)) file.before.reset();
    if (is_directory(file.after)) file.after.reset();
    if (!file.before && !file.after) return;
    FileDiff& diff = diffs_.emplace_back(FileDiff{file.kind(), file.path, file.type()});
    diff.ignored_length = static_cast<std::uint32_t>(rules_.ignored_length(file.path));
    if (diff.ignored_length > 0) {
      diff.omission = Omission::ignored;
    } else if (!is_fit(file.path, file.before) || !is_fit(file.path, file.after)) {
      diff.omission = Omission::unfit_for_git;
    }
    files_.push_back(std::move(file));
  }

  std::vector<FileDiff> finish() {
    add_patches([](const FileDiff& diff) { return diff.omission == Omission::none; });
    if (options_->with_ignored_edits) {
      add_patches([](const FileDiff& diff) {
        return diff.kind != Change::Kind::added &&
               (diff.omission == Omission::ignored || diff.omission == Omission::unfit_for_git);
      });
    }
    return std::move(diffs_);
  }

 private:
  void add_without_file(FileDiff diff) {
    diffs_.push_back(std::move(diff));
    files_.emplace_back();
  }

  void add_patches(bool (*is_wanted)(const FileDiff&)) {
    std::vector<FileDiff*> wanted;
    std::vector<const Delta*> files;
    for (std::size_t i = 0; i < diffs_.size(); ++i) {
      if (!is_wanted(diffs_[i])) continue;
      wanted.push_back(&diffs_[i]);
      files.push_back(&files_[i]);
    }
    if (wanted.empty()) return;
    PatchOptions how{{true, object_format_of(*trees_), kLargestPatch}, kLargestWorkspaceFile};
    if (!options_->added_line.empty()) {
      how.adjust = [this, names = instruction_files(*trees_)](const std::string& path,
                                                              std::optional<Blob>& blob) {
        if (names.contains(path)) remove_added_line(options_->added_line, blob);
      };
    }
    auto patches = make_patches(*trees_, files, how);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!patches[i] && wanted[i]->omission == Omission::none)
        wanted[i]->omission = Omission::too_large;
      wanted[i]->patch = std::move(patches[i]).value_or("");
    }
  }

  const Trees* trees_;
  const WorkspaceDiffOptions* options_;
  IgnoreRules rules_;
  std::vector<FileDiff> diffs_;
  /// The delta of each entry of `diffs_`.
  std::vector<Delta> files_;
};

}  // namespace

bool is_unlisted_name(std::string_view name) { return name == ".git" || name == "__pycache__"; }

bool is_too_deep(std::string_view path) {
  // Both limits leave room for the folder of a copy, within what downloads and `open` accept.
  constexpr std::ptrdiff_t kDeepest = 200;
  constexpr std::size_t kLongest = 3000;
  return path.size() > kLongest || std::ranges::count(path, '/') >= kDeepest;
}

bool is_compared(std::string_view path) {
  return !is_unlisted_name(name_of(path)) && !is_too_deep(path);
}

std::vector<FileDiff> diff_workspace(const Trees& trees, const std::vector<Delta>& deltas,
                                     const WorkspaceDiffOptions& options) {
  WorkspaceDiff diff(trees, options);
  for (std::size_t i = 0; i < deltas.size(); ++i) {
    trees.require_wanted();
    diff.add(deltas[i],
             i + 1 < deltas.size() && deltas[i + 1].path.starts_with(deltas[i].path + "/"));
  }
  return diff.finish();
}

}  // namespace sandfork::diff
