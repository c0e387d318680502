// Hashes a folder on the host for cache keys, and skips reading it if no file has changed.
#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ipc/tree_stream.hpp"
#include "base/sys/file_content.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"

namespace sandfork::environments {
namespace {

using namespace std::chrono_literals;
using Visit = std::function<void(int dir, const std::string& name, const Stat& status)>;

template <class Number, std::size_t Count>
void add_numbers(Sha256& hash, const std::array<Number, Count>& numbers) {
  hash.add({reinterpret_cast<const char*>(numbers.data()), sizeof numbers});
}

/// Adds the shape of the tree to the hash, in the order of its names.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `kMaxTreeDepth`.
void walk(int dir, Sha256& hash, const Visit& visit, std::size_t depth = 0) {
  if (depth > kMaxTreeDepth)
    fail(ErrorCode::exhausted, "its folders are nested more than 256 deep");
  std::vector<std::string> names = list_dir(dir);
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const auto status = stat_at(dir, name);
    if (!status || S_ISSOCK(status->st_mode)) continue;
    hash.add_field(name);
    add_numbers(hash, std::array{status->st_mode});
    visit(dir, name, *status);
    if (S_ISDIR(status->st_mode))
      walk(open_dir(dir, name, RESOLVE_NO_SYMLINKS).get(), hash, visit, depth + 1);
  }
  hash.add_field("");
}

/// Whether a further edit would get a new timestamp. Some filesystems keep only whole seconds.
bool has_settled(const timespec& changed, Time now) {
  const Time then{std::chrono::seconds(changed.tv_sec) + std::chrono::nanoseconds(changed.tv_nsec)};
  return now - then > (changed.tv_nsec == 0 ? 2000ms : 20ms);
}

std::string hash_contents(int root, const TaskOptions& options) {
  Sha256 hash;
  std::uint64_t total = 0;
  auto shown = Clock::now();
  walk(root, hash, [&](int dir, const std::string& name, const Stat& status) {
    if (S_ISLNK(status.st_mode)) hash.add_field(read_link(dir, name).value_or(""));
    if (!S_ISREG(status.st_mode)) return;
    Sha256 content;
    read_data(open_regular(dir, name, RESOLVE_NO_SYMLINKS).get(), [&](off_t offset,
                                                                      std::string_view bytes) {
      WaitContext{.stop = options.stop}.require();
      add_numbers(content, std::array{offset});
      content.add_field(bytes);
      total += bytes.size();
      if (!options.on_progress || Clock::now() - shown < 1s) return;
      shown = Clock::now();
      options.on_progress(
          {.text = "Reading the project's files: " + std::to_string(total >> 20U) + " MiB"});
    });
    add_numbers(hash, std::array{status.st_size});
    hash.add_field(content.finish());
  });
  return hash.finish();
}

}  // namespace

std::string tree_digest(const std::filesystem::path& folder, const Cache& cache,
                        const TaskOptions& options) {
  return trying_to("read " + quote(folder.native()), [&] {
    const Fd root = open_if_exists(AT_FDCWD, folder, {O_RDONLY | O_DIRECTORY});
    if (!root) return std::string();
    const Time now = std::chrono::system_clock::now();
    bool is_settled = true;
    Sha256 stats;
    walk(root.get(), stats, [&](int, const std::string&, const Stat& status) {
      add_numbers(stats, std::array{status.st_dev, status.st_ino});
      add_numbers(stats, std::array{status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
                                    status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
      is_settled = is_settled && has_settled(status.st_ctim, now);
    });
    const std::string signature = stats.finish();
    if (auto known = cache.recall(folder, signature)) return std::move(*known);
    std::string digest = hash_contents(root.get(), options);
    if (is_settled) cache.remember(folder, signature, digest);
    return digest;
  });
}

void require_same_tree(const std::filesystem::path& folder, const std::string& digest,
                       const Provider& provider) {
  if (tree_digest(folder, Cache(provider), {}) != digest)
    fail(
        ErrorCode::conflict,
        quote(folder.native()) + " changed while a template was being prepared from it; try again");
}

}  // namespace sandfork::environments
