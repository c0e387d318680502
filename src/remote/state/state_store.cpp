#include "remote/state/state_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/json/json.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"

namespace sandfork::remote {
namespace {

constexpr std::uint64_t kFormat = 1;
constexpr const char* kStateFolders = "/remote";
constexpr const char* kFile = "/entry.json";
/// The stored names of the values of `SandboxEntry::Stage`, in order.
constexpr std::array kStages{"creating", "running", "stopped", "doomed"};

template <class Entry>
constexpr records::Kind kKindOf = decltype(Entry::record)::kKind;

std::string names_of(const records::Kind& kind) { return std::string(kind.noun) + "-names"; }

Json to_json(const PortEntry& entry) {
  Json forwarder;
  if (const auto& process = entry.forwarder)
    forwarder = Json::object(
        {{"boot", process->boot}, {"pid", process->pid}, {"started", process->started}});
  return Json::object({{"port", entry.port}, {"url", entry.url}, {"forwarder", forwarder}});
}

Json to_json(const SandboxEntry& entry) {
  return Json::object(
      {{"stage", kStages.at(static_cast<std::size_t>(entry.stage))},
       {"account", entry.account},
       {"ports", array_of(entry.ports, [](const PortEntry& port) { return to_json(port); })}});
}

Json to_json(const SnapshotEntry& entry) { return Json::object({{"deleted", entry.is_deleted}}); }

void read_rest(const Json& json, SandboxEntry& entry) {
  const auto* stage = std::ranges::find(kStages, json["stage"].text());
  if (stage == kStages.end()) fail(ErrorCode::damaged, "an entry has an unknown stage");
  entry.stage = static_cast<SandboxEntry::Stage>(stage - kStages.begin());
  entry.account = json["account"].text();
  for (const Json& port : json["ports"].items()) {
    entry.ports.push_back({static_cast<std::uint16_t>(port["port"].count()), port["url"].text()});
    if (const Json process = port["forwarder"]; process.is_object()) {
      entry.ports.back().forwarder = {process["boot"].text(),
                                      static_cast<std::int32_t>(process["pid"].count()),
                                      process["started"].count()};
    }
  }
}

void read_rest(const Json& json, SnapshotEntry& entry) {
  entry.is_deleted = json["deleted"].is_true();
}

/// Calls `visit` with the provider and the path of each state folder.
void for_each_state_folder(
    const std::string& home,
    const std::function<void(const std::string&, const std::string&)>& visit) {
  const std::string folder = home + kStateFolders + "/";
  const Fd folders = open_if_exists(AT_FDCWD, folder);
  if (!folders) return;
  for (const std::string& name : list_dir(folders.get()))
    visit(name.substr(0, name.find('-')), folder + name);
}

}  // namespace

template <class Entry>
EntryTable<Entry>::EntryTable(const std::string& state_folder, bool is_durable)
    // The folders are private, since entries hold variables.
    : entries_(make_dirs(AT_FDCWD, state_folder + "/" + kKindOf<Entry>.folder, {.mode = 0700})),
      names_(make_dirs(AT_FDCWD, state_folder + "/" + names_of(kKindOf<Entry>), {.mode = 0700})),
      is_durable_(is_durable) {}

template <class Entry>
Lock EntryTable<Entry>::add(const Entry& entry) const {
  const std::string& id = entry.record.id;
  const std::string& name = entry.record.name;
  const Lock naming = Lock::acquire(names_.get(), ".");
  if (const auto holder = name.empty() ? std::nullopt : find(name)) {
    fail(ErrorCode::conflict, "the name " + quote(name) + " is taken by the " +
                                  kKindOf<Entry>.noun + " " + holder->record.id);
  }
  make_dirs(entries_.get(), id, {.mode = 0700});
  Lock held = Lock::acquire(entries_.get(), id);
  write(entry);
  if (is_durable_) check(::fsync(open_at(entries_.get(), ".").get()), "flush the entry", id);
  if (name.empty()) return held;
  Replacement link(names_.get(), name);
  check(::symlinkat(id.c_str(), names_.get(), link.temporary()), "write the name", name);
  link.commit();
  return held;
}

template <class Entry>
std::optional<Entry> EntryTable<Entry>::find(const std::string& id_or_name) const {
  if (!is_plain_name(id_or_name)) return std::nullopt;
  const bool is_name = !stat_at(entries_.get(), id_or_name);
  const auto id = is_name ? read_link(names_.get(), id_or_name) : id_or_name;
  const auto text = id ? read_file(entries_.get(), *id + kFile) : std::nullopt;
  if (!id || !text) return std::nullopt;
  const Json json = Json::parse(*text);
  const std::string subject = std::string("the ") + kKindOf<Entry>.noun + " " + *id;
  if (json["format"].count() > kFormat)
    fail(ErrorCode::unsupported, subject + " was written by a newer sandfork; upgrade this one");
  Entry entry{records::from_text<decltype(Entry::record)>(json["record"].dump(), subject),
              json["native"].text()};
  read_rest(json, entry);
  // A name is given up by writing the entry without it.
  if (is_name && entry.record.name != id_or_name) return std::nullopt;
  return entry;
}

template <class Entry>
std::vector<std::string> EntryTable<Entry>::ids() const {
  return list_dir(entries_.get());
}

template <class Entry>
std::vector<Entry> EntryTable<Entry>::all() const {
  std::vector<Entry> entries;
  for (const std::string& id : ids()) {
    unless_error(ErrorCode::damaged, [&] {
      if (auto entry = find(id)) entries.push_back(std::move(*entry));
    });
  }
  return entries;
}

template <class Entry>
std::optional<Lock> EntryTable<Entry>::lock(const std::string& id) const {
  try {
    Lock held = Lock::acquire(entries_.get(), id);
    if (held.is_at(entries_.get(), id)) return held;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  return std::nullopt;
}

template <class Entry>
void EntryTable<Entry>::write(const Entry& entry) const {
  const Json json = to_json(entry).with({{"format", kFormat},
                                         {"native", entry.remote_id},
                                         {"record", Json::parse(records::to_text(entry.record))}});
  const auto replace = is_durable_ ? replace_file_durably : replace_file;
  replace(open_dir(entries_.get(), entry.record.id).get(), kFile + 1, json.dump() + "\n");
}

template <class Entry>
void EntryTable<Entry>::remove(const Entry& entry) const {
  const Lock naming = Lock::acquire(names_.get(), ".");
  for (const std::string& name : list_dir(names_.get())) {
    if (read_link(names_.get(), name) == entry.record.id) ::unlinkat(names_.get(), name.c_str(), 0);
  }
  remove_tree(entries_.get(), entry.record.id);
}

template <class Entry>
void EntryTable<Entry>::flush() const {
  check(::syncfs(open_at(entries_.get(), ".").get()), "flush the state store");
}

template class EntryTable<SandboxEntry>;
template class EntryTable<SnapshotEntry>;

std::string state_folder_path(const std::string& home, const std::string& provider,
                              const std::string& address) {
  return home + kStateFolders + "/" + provider + "-" + address;
}

std::set<std::string> providers_in_use(const std::string& home) {
  std::set<std::string> providers;
  for_each_state_folder(home, [&](const std::string& provider, const std::string& state_folder) {
    for (const records::Kind& kind : {kKindOf<SandboxEntry>, kKindOf<SnapshotEntry>}) {
      const Fd entries = open_if_exists(AT_FDCWD, state_folder + "/" + kind.folder);
      if (entries && !list_dir(entries.get()).empty()) providers.insert(provider);
    }
  });
  return providers;
}

std::optional<std::string> provider_with_name(const std::string& home, const std::string& name) {
  std::set<std::string> providers;
  if (!is_plain_name(name)) return std::nullopt;
  for_each_state_folder(home, [&](const std::string& provider, const std::string& state_folder) {
    if (EntryTable<SandboxEntry>(state_folder).find(name) ||
        EntryTable<SnapshotEntry>(state_folder).find(name))
      providers.insert(provider);
  });
  if (providers.size() > 1) {
    fail_input(quote(name) + " is a name at both " + *providers.begin() + " and " +
               *providers.rbegin() + "; use an id");
  }
  return providers.empty() ? std::nullopt : std::optional(*providers.begin());
}

std::string new_id(const std::string& provider, const std::string& kind) {
  return provider + "-" + random_id(kind);
}

std::optional<std::string> provider_in_id(const std::string& id) {
  const auto parts = split(id, '-');
  constexpr std::array kKinds{"sb", "snap", "tmp", "img"};
  if (parts.size() != 3 || std::ranges::count(kKinds, parts[1]) == 0 ||
      !is_id(id.substr(parts[0].size() + 1)))
    return std::nullopt;
  return std::string(parts[0]);
}

}  // namespace sandfork::remote
