// A name is a symlink to an id. It is made before its item and removed after it, so a crash can
// only leave one that leads nowhere, which counts as free.
#include "local/common/store/catalog.hpp"

#include <unistd.h>

#include <algorithm>
#include <type_traits>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "base/text/strings.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kRecordFile = "record.json";

std::string names_path(const records::Kind& kind) { return std::string("names/") + kind.folder; }

/// Image names may hold slashes but never a plus, so the replacement is unambiguous.
std::string name_as_file(std::string name) {
  std::ranges::replace(name, '/', '+');
  return name;
}

std::string name_path(const records::Kind& kind, const std::string& name) {
  return names_path(kind) + "/" + name_as_file(name);
}

/// Format 1 does not say which variables came from the image. If the image is gone or has changed,
/// they count as set by the user, which is safe because exports withhold such variables.
void infer_image_env(const Store& store, records::Settings& settings) {
  if (settings.env.empty()) return;
  Env known;
  succeeds([&] { known = Images(store).get(settings.image).env; });
  for (const char* name : kCertificateVariables) known[name] = kCertificateBundles[0];
  std::ranges::set_intersection(settings.env, known,
                                std::inserter(settings.image_env, settings.image_env.end()));
}

}  // namespace

template <class Record>
std::string Catalog<Record>::new_id() {
  return random_id(Record::kKind.id_prefix);
}

template <class Record>
std::string Catalog<Record>::path_of(const std::string& id) {
  return Record::kKind.folder + ("/" + id);
}

template <class Record>
void Catalog<Record>::fail_not_found(const std::string& id_or_name) const {
  std::string message = "there is no " + std::string(Record::kKind.noun) + " " + quote(id_or_name);
  if (Images(*store_).resolve(id_or_name)) message += "; that is an image";
  if (Sandboxes(*store_).resolve(id_or_name)) message += "; that is a sandbox";
  if (Snapshots(*store_).resolve(id_or_name)) message += "; that is a snapshot";
  fail(ErrorCode::not_found, message);
}

template <class Record>
std::optional<std::string> Catalog<Record>::resolve(const std::string& id_or_name) const {
  auto id = is_id(id_or_name) ? std::optional(id_or_name)
                              : read_link(store_->fd(), name_path(Record::kKind, id_or_name));
  if (!id || !stat_at(store_->fd(), path_of(*id))) return std::nullopt;
  return id;
}

template <class Record>
std::optional<Record> Catalog<Record>::find(const std::string& id_or_name) const {
  const auto id = resolve(id_or_name);
  if (!id) return std::nullopt;
  const auto text = read_file(store_->fd(), path_of(*id) + "/" + kRecordFile);
  if (!text && !resolve(*id)) return std::nullopt;  // The item was just deleted.
  auto record = records::from_text<Record>(text.value_or(""), Record::kKind.noun + (" " + *id));
  if constexpr (!std::is_same_v<Record, records::ImageRecord>) {
    if (record.settings.image_env.empty()) infer_image_env(*store_, record.settings);
  }
  return record;
}

template <class Record>
Record Catalog<Record>::get(const std::string& id_or_name) const {
  auto record = find(id_or_name);
  if (!record) fail_not_found(id_or_name);
  return std::move(*record);
}

template <class Record>
std::vector<std::string> Catalog<Record>::ids() const {
  std::vector<std::string> ids = list_folder(*store_, Record::kKind.folder);
  std::erase_if(ids, std::not_fn(is_id));
  return ids;
}

template <class Record>
auto Catalog<Record>::list() const -> std::vector<Listed> {
  std::vector<Listed> items;
  for (const std::string& id : ids()) {
    try {
      if (auto record = find(id)) items.push_back({std::move(*record), ""});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::damaged) throw;
      items.push_back({{.id = id}, error.what()});
    }
  }
  return items;
}

template <class Record>
void Catalog<Record>::require_free_name(const std::string& name) const {
  if (name.empty()) return;
  if (const auto holder = resolve(name)) {
    fail(ErrorCode::conflict,
         "the name " + quote(name) + " is taken by the " + Record::kKind.noun + " " + *holder);
  }
}

template <class Record>
void Catalog<Record>::publish(Draft& draft, const Record& record, IfNameTaken policy) const {
  create_file(draft.fd(), kRecordFile, records::to_text(record));
  if (record.name.empty()) {
    draft.publish(Record::kKind.folder);
    return;
  }
  const Lock lock = Lock::acquire(store_->fd(), names_path(Record::kKind));
  if (policy == IfNameTaken::refuse) require_free_name(record.name);
  const auto replaced = resolve(record.name);
  const Fd names = open_dir(store_->fd(), names_path(Record::kKind));
  Replacement name(names.get(), name_as_file(record.name));
  check(::symlinkat(record.id.c_str(), names.get(), name.temporary()), "write to the store");
  // A name that is in use moves after the publication, so that it always leads to an item.
  if (!replaced) name.commit();
  draft.publish(Record::kKind.folder);
  if (!replaced) return;
  name.commit();
  discard(*store_, path_of(*replaced));
}

template <class Record>
void Catalog<Record>::rewrite(const Record& record, bool durably) const {
  const Fd folder = open_dir(store_->fd(), path_of(record.id));
  const auto replace = durably ? replace_file_durably : replace_file;
  replace(folder.get(), kRecordFile, records::to_text(record));
}

template <class Record>
void Catalog<Record>::remove(const std::string& id) const {
  std::string name;
  succeeds([&] { name = get(id).name; });  // A damaged item can be removed too.
  discard(*store_, path_of(id));
  if (name.empty()) return;
  const Lock lock = Lock::acquire(store_->fd(), names_path(Record::kKind));
  const std::string link = name_path(Record::kKind, name);
  if (read_link(store_->fd(), link) == id) remove_if_there(store_->fd(), link);
}

template <class Record>
void Catalog<Record>::sweep_names() const {
  const std::string folder = names_path(Record::kKind);
  const Lock lock = Lock::acquire(store_->fd(), folder);
  for (const std::string& name : list_folder(*store_, folder)) {
    if (is_temporary_name(name) || !resolve(name))
      remove_if_there(store_->fd(), name_path(Record::kKind, name));
  }
}

template class Catalog<records::ImageRecord>;
template class Catalog<records::SandboxRecord>;
template class Catalog<records::SnapshotRecord>;

}  // namespace sandfork::store
