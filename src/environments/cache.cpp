#include "environments/cache.hpp"

#include <unistd.h>

#include <algorithm>

#include <sandfork/environment.hpp>

#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::environments {
namespace {

/// A new format of the cache needs a new folder name.
constexpr const char* kFolder = "cache-1";
constexpr std::size_t kKeyDigits = 40;
constexpr std::string_view kBuilt = "sandfork-build:";
constexpr std::string_view kNeeds = "needs-";
constexpr std::string_view kMemo = "memo-";
constexpr std::string_view kKept = "kept-";

std::string with_key(std::string_view prefix, const std::string& key) {
  return std::string(prefix) + digits_of(key).substr(0, kKeyDigits);
}

bool has_key(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) && name.size() == prefix.size() + kKeyDigits;
}

// Each key has a folder, which is its lock and whose time is that of its last use.
constexpr const char* kWhole = "whole";
constexpr const char* kPartial = "partial";

/// Tries until it has the lock, and reports `text` once if it has to wait.
Lock await(const std::function<std::optional<Lock>()>& attempt, const std::string& text,
           const TaskOptions& options) {
  for (bool told = false;; told = true) {
    if (auto lock = attempt()) return std::move(*lock);
    if (!told && options.on_progress) options.on_progress({.text = text});
    sleep_for(std::chrono::milliseconds(20), {.stop = options.stop});
  }
}

std::vector<Finding> remove_unused(const Provider& provider) {
  const Cache cache(provider);
  const auto unused = cache.begin_collection();
  if (!unused) return {};

  // The set holds both names and ids.
  std::set<std::string> needed = cache.sweep();
  for (const SandboxInfo& sandbox : provider.list()) needed.insert({sandbox.from, sandbox.image});
  std::vector<Finding> removed = Downloads(provider).sweep();
  for (const Snapshot& snapshot : provider.list_snapshots()) {
    if (!is_cached_snapshot(snapshot.name) || needed.contains(snapshot.name) ||
        needed.contains(snapshot.id)) {
      needed.insert(snapshot.image);
    } else if (provider.delete_snapshot(snapshot)) {
      removed.push_back({snapshot.id, "a step of a template that is no longer used"});
    }
  }
  if (provider.capabilities().mode(Capability::images) != CapabilityMode::full) return removed;
  for (const Image& image : provider.list_images()) {
    const bool is_ours = image.is_cached || is_built_image(image.name);
    if (is_ours && !needed.contains(image.name) && provider.delete_image(image.id))
      removed.push_back({image.id, "the image " + image.name + ", which is no longer used"});
  }
  return removed;
}

}  // namespace

bool is_stale(const Stat& status) {
  constexpr std::chrono::days kKeepUnused{30};
  return std::chrono::system_clock::from_time_t(status.st_mtime) <
         std::chrono::system_clock::now() - kKeepUnused;
}

std::string template_name(const std::string& key) { return with_key(kTemplatePrefix, key); }
std::string failure_name(const std::string& key) { return with_key(kFailurePrefix, key); }
std::string built_image_name(const std::string& key) { return with_key(kBuilt, key); }
bool is_built_image(std::string_view name) { return has_key(kBuilt, name); }
bool is_cached_snapshot(std::string_view name) {
  return has_key(kTemplatePrefix, name) || has_key(kFailurePrefix, name);
}

Cache::Cache(const Provider& provider) {
  const std::string name = provider.name();
  folder_ = make_dirs(AT_FDCWD, Internals::home_of(provider) / kFolder / name, {.mode = 0700});
}

Lock Cache::begin_use(const TaskOptions& options) const {
  return await([&] { return Lock::try_share(folder_.get(), "."); }, "Waiting for gc", options);
}

std::optional<Lock> Cache::begin_collection() const {
  return Lock::try_acquire(folder_.get(), ".");
}

Lock Cache::lock_key(const std::string& key, const TaskOptions& options) const {
  const std::string name = with_key("turn-", key);
  const auto attempt = [&] {
    open_at(folder_.get(), name, {O_RDONLY | O_CREAT, 0600});
    return Lock::try_acquire(folder_.get(), name);
  };
  return await(attempt, "Waiting for the same template to be prepared", options);
}

// The file has a line with a digest of the memo, a line with the heading, and then the value.
void Cache::write_memo(const std::string& name, const std::string& heading,
                       const std::string& value) const {
  const std::string digest = Sha256().add_field(heading).add_field(value).finish();
  replace_file(folder_.get(), name, digest + "\n" + heading + "\n" + value);
}

std::optional<Cache::Memo> Cache::read_memo(const std::string& name) const {
  const Fd file = open_if_exists(folder_.get(), name);
  std::string text = file ? read_all(file.get(), SIZE_MAX, name) : "";
  const auto take_line = [&] {
    std::string line = text.substr(0, text.find('\n'));
    text.erase(0, line.size() + 1);
    return line;
  };
  const std::string digest = take_line();
  std::string heading = take_line();
  if (Sha256().add_field(heading).add_field(text).finish() != digest) return std::nullopt;
  return Memo{std::move(heading), std::move(text)};
}

// The record is one line of names, followed by the project's path.
void Cache::note_needs(const std::string& project, const std::string& purpose,
                       const std::vector<std::string>& names) const {
  const std::string line = join(names, " ");
  const std::string name = with_key(kNeeds, digest_of(project.empty() ? line : purpose + project));
  const std::string content = line + "\n" + project;
  if (read_file(folder_.get(), name) == content) {
    check(::utimensat(folder_.get(), name.c_str(), nullptr, 0), "touch", name);
  } else {
    replace_file(folder_.get(), name, content);
  }
}

std::set<std::string> Cache::sweep() const {
  std::set<std::string> needed;
  std::vector<std::string> names = list_dir(folder_.get());
  // What is kept depends on what is needed, so it comes last.
  std::ranges::partition(names, [](const std::string& name) { return !has_key(kKept, name); });
  for (const std::string& name : names) {
    if (const auto memo = has_key(kKept, name) ? read_memo(name) : std::nullopt) {
      const auto words = split(memo->heading, ' ');
      if (needed.contains(std::string(words[0]))) {
        for (const std::string_view each : words) needed.emplace(each);
        continue;
      }
    }
    if (has_key(kNeeds, name) && !is_stale(stat_at(folder_.get(), name).value_or(Stat{}))) {
      const std::string text = read_file(folder_.get(), name).value_or("");
      const std::string_view line = split(text, '\n')[0];
      const std::string project = text.substr(std::min(line.size() + 1, text.size()));
      if (project.empty() || ::access(project.c_str(), F_OK) == 0) {
        for (const std::string_view each : split(line, ' ')) needed.emplace(each);
        continue;
      }
    }
    check(::unlinkat(folder_.get(), name.c_str(), 0), "delete", name);
  }
  return needed;
}

std::optional<std::string> Cache::recall(const std::string& subject,
                                         const std::string& signature) const {
  auto memo = read_memo(with_key(kMemo, digest_of(subject)));
  return memo && memo->heading == signature ? std::optional(std::move(memo->value)) : std::nullopt;
}

void Cache::remember(const std::string& subject, const std::string& signature,
                     const std::string& value) const {
  write_memo(with_key(kMemo, digest_of(subject)), signature, value);
}

void Cache::keep(const std::string& subject, const std::string& owner,
                 const std::vector<std::string>& snapshots, const std::string& value) const {
  write_memo(with_key(kKept, digest_of(subject)), owner + " " + join(snapshots, " "), value);
}

std::optional<std::string> Cache::kept(const std::string& subject) const {
  auto memo = read_memo(with_key(kKept, digest_of(subject)));
  return memo ? std::optional(std::move(memo->value)) : std::nullopt;
}

Downloads::Downloads(const Provider& provider)
    : path_(Internals::home_of(provider) / "downloads-1"),
      folder_(make_dirs(AT_FDCWD, path_, {.mode = 0700})) {}

Downloads::Held Downloads::hold(const std::string& key, const Make& make,
                                const TaskOptions& options) const {
  const std::string name = digits_of(digest_of(key)).substr(0, 40);
  const auto attempt = [&] {
    make_dirs(folder_.get(), name);
    return Lock::try_acquire(folder_.get(), name);
  };
  Lock lock = await(attempt, "Waiting for the same download to finish", options);
  const int dir = lock.fd();
  if (!stat_at(dir, kWhole)) {
    empty_folder(dir);
    const ScopeGuard remove_partial([&] { remove_tree(dir, kPartial); });
    make(path_ / name / kPartial);
    check(::syncfs(dir), "write", path_.native());
    check(rename_directly(dir, kPartial, dir, kWhole), "write", path_.native());
  }
  check(::futimens(dir, nullptr), "touch", name);
  return {path_ / name / kWhole, std::move(lock)};
}

std::vector<Finding> Downloads::sweep() const {
  std::vector<Finding> removed;
  for (const std::string& name : list_dir(folder_.get())) {
    const auto lock = Lock::try_acquire(folder_.get(), name);
    if (!lock || !is_stale(stat_of(lock->fd()))) continue;
    // Rename first, so that a crash during the removal leaves nothing that looks complete.
    rename_directly(lock->fd(), kWhole, lock->fd(), kPartial);
    remove_tree(folder_.get(), name);
    removed.push_back({name, "a download that is no longer used"});
  }
  return removed;
}

}  // namespace sandfork::environments

std::vector<sandfork::Finding> sandfork::collect_templates(const Provider& provider) {
  try {
    return environments::remove_unused(provider);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::exhausted) throw;
  }
  // The disk is too full to create the cache's lock folders, so let the provider make room first.
  std::vector<Finding> removed = provider.collect_garbage();
  for (Finding& finding : environments::remove_unused(provider))
    removed.push_back(std::move(finding));
  return removed;
}
