#include "evals/attempt/sandbox_files.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "diff/workspace.hpp"

namespace sandfork::evals {
namespace {

constexpr std::size_t kMostEntries = 1'000'000;
/// Each listing is a round trip, which can take long on a hosted provider.
constexpr std::size_t kMostThreads = 8;
constexpr std::size_t kFoldersForThread = 16;

bool exists_without_symlinks(const Files& files, const std::string& path) {
  for (std::size_t slash = path.find('/', 1); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    const std::string parent = path.substr(0, slash);
    if (!files.exists(parent) || files.stat(parent).type != FileType::directory) return false;
  }
  return files.exists(path);
}

std::vector<FileInfo> list_if_there(const Files& files, const std::string& path) {
  try {
    return files.list(path);
  } catch (const Error& error) {
    // A process that is still running may have removed it.
    if (error.code() != ErrorCode::not_found || files.exists(path)) throw;
    return {};
  }
}

/// Lists each of the folders, several at a time. Fails if they hold more than `room` entries.
std::vector<std::vector<FileInfo>> list_each(const Files& files, const std::string& top,
                                             const std::vector<std::string>& folders,
                                             std::size_t room, const std::stop_token& stop) {
  std::vector<std::vector<FileInfo>> lists(folders.size());
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> found = 0;
  const auto work = [&] {
    const ScopeGuard tell_the_others([&] { next = folders.size(); });
    for (std::size_t i = next++; i < folders.size(); i = next++) {
      WaitContext{.stop = stop}.require();
      lists[i] = list_if_there(files, top + "/" + folders[i]);
      found += lists[i].size();
      if (found > room) fail(ErrorCode::exhausted, quote(top) + " holds more than a million files");
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(folders.size() / kFoldersForThread, kMostThreads))
    others.push_back(std::async(std::launch::async, work));
  work();
  for (auto& other : others) other.get();
  return lists;
}

/// Sorts `/` before every other character, so that a directory's entries follow it.
bool comes_first(const ListedEntry& a, const ListedEntry& b) {
  const auto rank = [](char each) { return each == '/' ? 0 : static_cast<unsigned char>(each); };
  return std::ranges::lexicographical_compare(a.path, b.path, {}, rank, rank);
}

// NOLINTNEXTLINE(misc-no-recursion): a download's depth is bounded.
void make_entries_accessible(int dir) {
  for (const std::string& name : list_dir(dir)) {
    const mode_t mode = stat_at(dir, name).value_or(Stat{}).st_mode;
    const mode_t needed = S_ISDIR(mode) ? S_IRWXU : S_IRUSR;
    if (!S_ISLNK(mode) && (mode & needed) != needed)
      check(::fchmodat(dir, name.c_str(), (mode & ALLPERMS) | needed, 0), "set the mode of", name);
    if (S_ISDIR(mode)) make_entries_accessible(open_dir(dir, name).get());
  }
}

}  // namespace

HostCopy::HostCopy() : path_(std::filesystem::temp_directory_path() / random_id("sandfork")) {
  check(::mkdir(path_.c_str(), 0700), "make the folder", path_.native());
}

HostCopy::~HostCopy() {
  best_effort([this] {
    make_accessible();
    remove_tree(open_dir(AT_FDCWD, path_.parent_path()).get(), path_.filename());
  });
}

void HostCopy::make_accessible() const { make_entries_accessible(open_dir(AT_FDCWD, path_).get()); }

std::vector<ListedEntry> list_tree(const Files& files, const std::string& top,
                                   const std::stop_token& stop) {
  if (!exists_without_symlinks(files, top)) return {};
  std::vector<ListedEntry> entries{{"", files.stat(top)}};
  std::vector<std::string> folders;
  if (entries[0].info.type == FileType::directory) folders.emplace_back();
  while (!folders.empty()) {
    auto lists = list_each(files, top, folders, kMostEntries + 1 - entries.size(), stop);
    std::vector<std::string> inner;
    for (std::size_t i = 0; i < folders.size(); ++i) {
      for (FileInfo& info : lists[i]) {
        std::string path = folders[i].empty() ? info.name : folders[i] + "/" + info.name;
        if (info.type == FileType::directory && !diff::is_too_deep(path)) inner.push_back(path);
        entries.push_back({std::move(path), std::move(info)});
      }
    }
    folders = std::move(inner);
  }
  std::ranges::sort(entries, comes_first);
  return entries;
}

}  // namespace sandfork::evals
