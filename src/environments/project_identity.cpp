#include "environments/project_identity.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/json/json.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::environments {
namespace {

constexpr std::uint64_t kFormat = 1;
constexpr const char* kNoteFile = "project.json";
constexpr std::size_t kIdDigits = 32;

/// A project's id, and the folder for which it was recorded in project.json.
struct Identity {
  std::string id;
  /// The folder's inode and birth time, which a rename keeps but a copy or a new folder does not.
  std::string fingerprint;
  std::string device;
  /// The folder's path in hexadecimal, since a path need not be UTF-8.
  std::string path;

  bool operator==(const Identity&) const = default;
};

Identity identity_from_inode(const fs::path& project) {
  const std::string path = fs::canonical(project).native();
  struct statx status{};
  check(::statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &status), "look at", path);
  // A filesystem reuses inode numbers, so the number alone would pass to a later folder.
  const bool has_birth = (status.stx_mask & STATX_BTIME) != 0 && status.stx_btime.tv_sec != 0;
  const std::string fingerprint = std::to_string(status.stx_ino) + " " +
                                  (has_birth ? std::to_string(status.stx_btime.tv_sec) + "." +
                                                   std::to_string(status.stx_btime.tv_nsec)
                                             : to_hex(path));
  return {digits_of(digest_of(fingerprint)).substr(0, kIdDigits), fingerprint,
          std::to_string(status.stx_dev_major) + ":" + std::to_string(status.stx_dev_minor) +
              (has_birth ? "" : " " + to_hex(path)),
          to_hex(path)};
}

std::optional<Identity> read_note(const fs::path& project) {
  const fs::path file = project / kStateFolder / kNoteFile;
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) return std::nullopt;
  const Json note = Json::parse(read_or_empty(file));
  if (note["format"].count() > kFormat)
    fail(ErrorCode::unsupported,
         quote(file.native()) + " was written by a newer sandfork; upgrade this one");
  const std::string id = note["id"].text();
  if (id.size() != kIdDigits || !from_hex(id)) return std::nullopt;
  return Identity{id, note["fingerprint"].text(), note["device"].text(), note["path"].text()};
}

/// A move to another filesystem makes a new folder, as a copy does, but leaves no original behind.
bool has_moved_across_filesystems(const Identity& noted, const Identity& now) {
  const auto earlier_path = from_hex(noted.path);
  if (!earlier_path || noted.device == now.device) return false;
  const auto original = read_note(*earlier_path);
  return !original || original->id != noted.id;
}

/// A folder that is made anew at the noted path is a copy if the original has only been renamed.
/// An ordinary user cannot open a folder by its inode, so only the parent folder is searched.
bool has_replaced_the_original(const fs::path& project, const Identity& noted,
                               const Identity& now) {
  if (noted.path != now.path) return false;
  std::error_code unreadable;
  return std::ranges::none_of(
      fs::directory_iterator(fs::canonical(project).parent_path(), unreadable),
      [&](const fs::directory_entry& entry) {
        std::string fingerprint;
        succeeds([&] { fingerprint = identity_from_inode(entry).fingerprint; });
        return fingerprint == noted.fingerprint;
      });
}

Identity identify_project(const fs::path& project, const std::optional<Identity>& noted) {
  Identity now = identity_from_inode(project);
  if (noted &&
      (noted->fingerprint == now.fingerprint || has_replaced_the_original(project, *noted, now) ||
       has_moved_across_filesystems(*noted, now)))
    now.id = noted->id;
  return now;
}

/// Returns the project's id, and writes its note unless `noted` is up to date.
std::string identify_and_note(const fs::path& project, const std::optional<Identity>& noted) {
  const Identity now = identify_project(project, noted);
  if (noted == now) return now.id;
  // A read-only folder still keeps its id, for as long as it keeps its inode.
  succeeds([&] {
    replace_file(make_state_folder(project).get(), kNoteFile,
                 Json::object({{"format", kFormat},
                               {"id", now.id},
                               {"fingerprint", now.fingerprint},
                               {"device", now.device},
                               {"path", now.path}})
                     .pretty());
  });
  return now.id;
}

}  // namespace

Fd make_state_folder(const fs::path& project) {
  Fd folder = make_dirs(AT_FDCWD, project / kStateFolder);
  if (!stat_at(folder.get(), ".gitignore")) replace_file(folder.get(), ".gitignore", "*\n");
  return folder;
}

bool is_project(const fs::path& folder) {
  const std::array<fs::path, 5> signs{"sandfork.toml", "sandbox/Dockerfile", "sandbox/workspace",
                                      "sandbox/skills", fs::path(kStateFolder) / kNoteFile};
  return std::ranges::any_of(signs, [&](const fs::path& sign) {
    std::error_code unreadable;
    return fs::exists(folder / sign, unreadable);
  });
}

std::string project_id(const fs::path& project) {
  return identify_project(project, read_note(project)).id;
}

std::string claim_project_id(const fs::path& project) {
  return identify_and_note(project, read_note(project));
}

std::string follow_project_id(const fs::path& project) {
  const std::optional<Identity> noted = read_note(project);
  return noted ? identify_and_note(project, noted) : identity_from_inode(project).id;
}

}  // namespace sandfork::environments
