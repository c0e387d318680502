#include "environments/cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <functional>

#include "api/state.hpp"
#include "api/values/template_name.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::environments {
namespace {

/// Another format takes another folder.
constexpr const char* kFolder = "cache-1";
constexpr std::size_t kKeyDigits = 40;
constexpr std::string_view kBuilt = "sandfork-build:";
constexpr std::string_view kNeeds = "needs-";

std::string with_key(std::string_view prefix, const std::string& key) {
  return std::string(prefix) + digits_of(key).substr(0, kKeyDigits);
}

bool has_key(std::string_view prefix, std::string_view name) {
  return name.starts_with(prefix) && name.size() == prefix.size() + kKeyDigits;
}

}  // namespace

Lock await(const std::function<std::optional<Lock>()>& attempt, const std::string& text,
           const TaskOptions& options) {
  for (bool told = false;; told = true) {
    if (auto lock = attempt()) return std::move(*lock);
    if (!told && options.on_progress) options.on_progress({.text = text});
    sleep_for(std::chrono::milliseconds(20), {.stop = options.stop});
  }
}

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

Lock Cache::await_turn(const std::string& key, const TaskOptions& options) const {
  const std::string name = with_key("turn-", key);
  const auto attempt = [&] {
    open_at(folder_.get(), name, {O_RDONLY | O_CREAT, 0600});
    return Lock::try_acquire(folder_.get(), name);
  };
  return await(attempt, "Waiting for another process that is preparing the same", options);
}

void Cache::write(const std::string& name, const std::string& content) const {
  if (read_file(folder_.get(), name) == content) {
    check(::utimensat(folder_.get(), name.c_str(), nullptr, 0), "touch", name);
    return;
  }
  replace_file(folder_.get(), name, content);
}

// A line of names, and then the project's path.
void Cache::note_needs(const std::string& project, const std::string& purpose,
                       const std::vector<std::string>& names) const {
  const std::string line = join(names, " ");
  write(with_key(kNeeds, digest_of(project.empty() ? line : purpose + project)),
        line + "\n" + project);
}

std::set<std::string> Cache::sweep() const {
  std::set<std::string> needed;
  for (const std::string& name : list_dir(folder_.get())) {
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
  const std::string text =
      read_file(folder_.get(), with_key("memo-", digest_of(subject))).value_or("");
  const auto lines = split(text, '\n');
  // The last is empty if the file is whole.
  return lines.size() == 3 && lines[0] == signature ? std::optional(std::string(lines[1]))
                                                    : std::nullopt;
}

void Cache::remember(const std::string& subject, const std::string& signature,
                     const std::string& value) const {
  write(with_key("memo-", digest_of(subject)), signature + "\n" + value + "\n");
}

}  // namespace sandfork::environments
