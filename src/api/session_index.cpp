#include "api/session_index.hpp"

#include <unistd.h>

#include <algorithm>

#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/json/json.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::uint64_t kFormat = 1;
constexpr const char* kFolder = "sessions";

std::string file_of(const SessionEntry& entry) {
  return entry.provider + "-" + (entry.project.empty() ? "none" : entry.project) + ".json";
}

struct LiveSession {
  std::string id;
  /// The project that the sandbox belongs to, for a message.
  std::string project;
};

std::string listed(const std::vector<LiveSession>& candidates) {
  std::vector<std::string> texts;
  texts.reserve(candidates.size());
  for (const LiveSession& each : candidates) texts.push_back(each.id + " (" + each.project + ")");
  return join(texts, ", ");
}

std::vector<LiveSession> live_sessions(const std::vector<SessionEntry>& entries,
                                       const NameLookup& lookup) {
  std::vector<LiveSession> live;
  for (const SessionEntry& entry : entries) {
    ProviderDriver* provider = lookup.provider_named(entry.provider);
    if (const auto id =
            provider != nullptr ? id_of_sandbox(*provider, entry.sandbox) : std::nullopt)
      live.push_back({*id, entry.project.empty() ? "no project" : quote(entry.folder)});
  }
  return live;
}

}  // namespace

SessionIndex::SessionIndex(const fs::path& home, const std::string& name)
    : folder_(home / kFolder / name) {}

std::vector<SessionEntry> SessionIndex::entries() const {
  const Fd folder = open_if_exists(AT_FDCWD, folder_, {O_RDONLY | O_DIRECTORY});
  if (!folder) return {};
  std::vector<std::string> files = list_dir(folder.get());
  std::ranges::sort(files);
  std::vector<SessionEntry> entries;
  for (const std::string& file : files) {
    const Json json = Json::parse(read_file(folder.get(), file).value_or(""));
    if (json["format"].count() > kFormat)
      fail(ErrorCode::unsupported,
           quote((folder_ / file).native()) + " was written by a newer sandfork; upgrade this one");
    SessionEntry entry{json["provider"].text(), json["project"].text(), json["folder"].text(),
                       json["sandbox"].text(), json["settings"].text()};
    // Any other file is still being written, or a power cut has torn it. The next `open` mends
    // that.
    if (file == file_of(entry)) entries.push_back(std::move(entry));
  }
  return entries;
}

Lock SessionIndex::lock() const {
  // A sweep may remove the folder at any moment until it is locked.
  for (;;) {
    const Fd folder = make_dirs(AT_FDCWD, folder_, {.mode = 0700});
    Lock lock = Lock::acquire(folder.get(), ".");
    if (lock.is_at(AT_FDCWD, folder_)) return lock;
  }
}

void SessionIndex::write(const SessionEntry& entry) const {
  const std::string text = Json::object({{"format", kFormat},
                                         {"provider", entry.provider},
                                         {"project", entry.project},
                                         {"folder", entry.folder},
                                         {"sandbox", entry.sandbox},
                                         {"settings", entry.settings}})
                               .pretty();
  // Only an adopted session is known by its id, and its entry cannot be derived again.
  const auto replace = is_id(entry.sandbox) ? replace_file_durably : replace_file;
  replace(open_dir(AT_FDCWD, folder_).get(), file_of(entry), text);
}

void SessionIndex::remove(const SessionEntry& entry) const {
  const fs::path file = folder_ / file_of(entry);
  check(::unlink(file.c_str()), "delete", file.native());
}

void SessionIndex::sweep(ProviderDriver& provider) {
  const Fd top = open_if_exists(AT_FDCWD, provider.home() / kFolder, {O_RDONLY | O_DIRECTORY});
  for (const std::string& name : top ? list_dir(top.get()) : std::vector<std::string>()) {
    const auto lock = Lock::try_acquire(top.get(), name);
    if (!lock) continue;
    const SessionIndex index(provider.home(), name);
    for (const SessionEntry& entry : index.entries()) {
      if (entry.provider == provider.name() && !id_of_sandbox(provider, entry.sandbox))
        index.remove(entry);
    }
    check_unless(ENOTEMPTY, ::unlinkat(top.get(), name.c_str(), AT_REMOVEDIR), "forget the session",
                 name);
  }
}

std::optional<std::string> id_of_sandbox(ProviderDriver& provider, const std::string& sandbox) {
  try {
    return provider.connect(sandbox)->id();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return std::nullopt;
    // A damaged sandbox is still there, and can be removed.
    if (error.code() == ErrorCode::damaged) return sandbox;
    throw;
  }
}

std::string resolve_sandbox_name(const std::string& name, const NameLookup& lookup) {
  if (!is_valid_name(name)) return name;
  const std::vector<SessionEntry> entries = SessionIndex(lookup.provider->home(), name).entries();
  if (entries.empty()) return name;

  const std::string& project = lookup.project;
  std::vector<SessionEntry> own;
  std::vector<SessionEntry> others;
  for (const SessionEntry& entry : entries)
    (entry.project == project ? own : others).push_back(entry);
  std::vector<LiveSession> candidates = live_sessions(own, lookup);
  if (candidates.empty()) {
    const auto plain = id_of_sandbox(*lookup.provider, name);
    const bool is_unowned =
        plain && std::ranges::count(entries, *plain, &SessionEntry::sandbox) == 0;
    if (is_unowned && !project.empty()) return *plain;
    candidates = live_sessions(others, lookup);
    if (!project.empty() && !candidates.empty())
      fail(ErrorCode::not_found, "this project has no session " + quote(name) +
                                     "; use an id for one that was opened elsewhere, or in an "
                                     "earlier folder at this path: " +
                                     listed(candidates));
    if (is_unowned) candidates.push_back({*plain, "no project"});
  }
  if (candidates.size() > 1)
    fail_input(quote(name) + " is the name of several sandboxes; use an id: " + listed(candidates));
  return candidates.empty() ? name : candidates[0].id;
}

std::string resolve_sandbox_name(const std::string& name, ProviderDriver& provider) {
  return resolve_sandbox_name(name, {&provider, [&](const std::string& other) {
                                       return other == provider.name() ? &provider : nullptr;
                                     }});
}

void require_no_session_named(const std::string& name, ProviderDriver& provider) {
  for (const SessionEntry& entry : SessionIndex(provider.home(), name).entries()) {
    if (entry.provider != provider.name()) continue;
    if (const auto id = id_of_sandbox(provider, entry.sandbox))
      fail(ErrorCode::conflict, "the name " + quote(name) + " is taken by the session " + *id);
  }
}

SandboxInfo with_session_name(SandboxInfo info) {
  const auto session = info.labels.find(kSessionLabel);
  if (session != info.labels.end() && info.name.starts_with(kSessionPrefix) &&
      is_valid_name(session->second))
    info.name = session->second;
  return info;
}

}  // namespace sandfork
