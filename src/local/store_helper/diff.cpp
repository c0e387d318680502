// Compares the files of two stacks for `sandfork diff`. The layers that they share cost nothing.
#include "diff/paths.hpp"
#include "diff/workspace.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/store_helper/requests.hpp"

namespace sandfork::store {
namespace {

constexpr std::uint64_t kLargestText = std::uint64_t{4} << 20U;
/// `git apply` takes no larger patch.
constexpr std::uint64_t kLargestBinary = std::uint64_t{1} << 30U;

/// Looks up files below one folder of a stack.
class DiffSide {
 public:
  DiffSide(const Store& store, const std::string& layer, const std::string& folder)
      : stack_(pin_stack(store, layer, {.within = folder})) {
    open_parents_.emplace_back("", View(stack_).enter_path(folder));
  }

  const View& view() const { return open_parents_.front().second; }

  std::optional<diff::FileVersion> version_of(const std::optional<View::Entry>& entry) const {
    if (!entry) return std::nullopt;
    return diff::FileVersion{stack_[entry->level].lock.fd(), entry->status.st_mode,
                             static_cast<std::uint64_t>(entry->status.st_size)};
  }

  std::optional<diff::FileVersion> find(const std::string& path) {
    while (!path.starts_with(open_parents_.back().first)) open_parents_.pop_back();
    for (;;) {
      const std::size_t start = open_parents_.back().first.size();
      const std::size_t slash = path.find('/', start);
      const std::string name = path.substr(start, slash - start);
      if (!is_plain_name(name) || open_parents_.size() >= kMaxDepth / 2) return std::nullopt;
      if (slash == std::string::npos) return version_of(open_parents_.back().second.find(name));
      open_parents_.emplace_back(path.substr(0, slash + 1),
                                 open_parents_.back().second.enter(name));
    }
  }

 private:
  Stack stack_;
  /// The parents of the latest path that was looked up, since the next path is usually near it.
  std::vector<std::pair<std::string, View>> open_parents_;
};

/// Compares the same folder in two stacks.
class StackComparison {
 public:
  /// A filter is given a path that is relative to the folder and starts with `/`.
  using Filter = std::function<bool(const std::string& path)>;

  StackComparison(const Store& store, const std::string& before, const std::string& after,
                  const std::string& folder, const std::function<void()>& check_cancelled)
      : check_cancelled_(&check_cancelled),
        before_(store, before, folder),
        after_(store, after, folder),
        trees_{folder.empty() ? "" : folder.substr(1) + "/",
               [this](const std::string& path) { return before_.find(path); },
               [this](const std::string& path) { return after_.find(path); }, check_cancelled} {}
  StackComparison(const StackComparison&) = delete;
  StackComparison& operator=(const StackComparison&) = delete;
  ~StackComparison() = default;

  const diff::Trees& trees() const { return trees_; }

  /// A directory that is listed but not entered counts as changed, since its content may differ.
  std::vector<diff::Delta> find_deltas(const Filter& is_listed, const Filter& is_entered) const {
    std::vector<diff::Delta> deltas;
    compare(before_.view(), after_.view(), [&](const Difference& difference) {
      (*check_cancelled_)();
      const auto& [path, name, was, is] = difference;
      const bool enters = is_entered(path);
      if (!is_listed(path)) return enters;
      const bool is_same = was && is && (enters || !S_ISDIR(is->status.st_mode)) &&
                           diff::is_same_entry(name, was->dir, was->status, is->dir, is->status);
      if (!is_same)
        deltas.push_back({path.substr(1), before_.version_of(was), after_.version_of(is)});
      return enters;
    });
    return deltas;
  }

 private:
  const std::function<void()>* check_cancelled_;
  DiffSide before_;
  DiffSide after_;
  diff::Trees trees_;
};

}  // namespace

std::vector<FileDiff> find_changes(const Store& store, const Diff& request,
                                   const std::function<void()>& check_cancelled,
                                   const std::set<std::string>& left_out) {
  const std::string folder = diff::normal_path(request.within);
  diff::PathSet wanted;
  if (request.paths.empty()) wanted.insert(folder);
  for (const std::string& path : request.paths)
    wanted.insert(diff::normal_path(std::filesystem::path(request.within) / path));
  const auto is_listed = [&](const std::string& path) {
    return wanted.covers(folder + path) &&
           (left_out.empty() || !left_out.contains(split_path(path).leaf));
  };
  const StackComparison comparison(store, request.before, request.after, folder, check_cancelled);
  const std::vector<diff::Delta> deltas =
      comparison.find_deltas(is_listed, [&](const std::string& path) {
        return is_listed(path) || wanted.leads_to_one(folder + path);
      });

  std::vector<FileDiff> changes;
  std::vector<const diff::Delta*> all;
  for (const diff::Delta& delta : deltas) {
    changes.push_back({delta.kind(), folder + "/" + delta.path, delta.type()});
    all.push_back(&delta);
  }
  if (!request.with_patches) return changes;
  auto patches = diff::make_patches(
      comparison.trees(), all,
      {.style = {.binary = request.binary, .room = request.max_patch_bytes.value_or(SIZE_MAX)},
       .largest_file = request.binary ? kLargestBinary : kLargestText,
       .names_larger_files = true});
  for (std::size_t i = 0; i < changes.size(); ++i)
    changes[i].patch = std::move(patches[i]).value_or("");
  return changes;
}

std::vector<FileDiff> find_changes(const Store& store, const DiffWorkspace& request,
                                   const std::function<void()>& check_cancelled) {
  const StackComparison comparison(store, request.before, request.after,
                                   diff::normal_path(request.options.workspace), check_cancelled);
  const std::vector<diff::Delta> deltas = comparison.find_deltas(
      [](const std::string&) { return true; },
      [](const std::string& path) { return diff::is_compared(std::string_view(path).substr(1)); });
  return diff::diff_workspace(comparison.trees(), deltas, request.options);
}

}  // namespace sandfork::store
