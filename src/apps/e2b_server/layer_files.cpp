#include "apps/e2b_server/layer_files.hpp"

#include <unistd.h>

#include "apps/e2b_server/keys.hpp"
#include "apps/e2b_server/rejection.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"

namespace sandfork::e2b_server {
namespace {

std::string archive_name(const std::string& hash) {
  return "archive-" + digits_of(digest_of(hash));
}

/// Returns whether it is there.
bool mark_used(const Fd& folder, const std::string& name) {
  return check_unless(ENOENT, ::utimensat(folder.get(), name.c_str(), nullptr, 0), "touch", name);
}

}  // namespace

LayerFiles::LayerFiles(int state) : folder_(make_dirs(state, "files-1", {.mode = 0700})) {
  for (const std::string& name : list_dir(folder_.get())) {
    if (is_temporary_name(name) ||
        environments::is_stale(stat_at(folder_.get(), name).value_or(Stat{})))
      ::unlinkat(folder_.get(), name.c_str(), 0);
  }
}

bool LayerFiles::has(const std::string& hash) const {
  return mark_used(folder_, archive_name(hash));
}

void LayerFiles::store(const std::string& hash, const http::Pieces& archive) const {
  const std::string subject = "a template's files";
  Replacement replacement(folder_.get(), archive_name(hash));
  const Fd file =
      open_at(folder_.get(), replacement.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0600});
  for (std::string piece; !(piece = archive()).empty();) write_all(file.get(), piece, subject);
  check(::fsync(file.get()), "save", subject);
  replacement.commit();
}

Fd LayerFiles::open(const std::string& hash) const {
  if (!has(hash)) reject(400, "the files with the hash " + quote(hash) + " were not uploaded");
  return open_regular(folder_.get(), archive_name(hash));
}

std::string LayerFiles::generation(const std::string& step, bool is_forced) const {
  const std::string name = "forced-" + digits_of(digest_of(step));
  if (is_forced) replace_file(folder_.get(), name, random_hex(16));
  return mark_used(folder_, name) ? read_file(folder_.get(), name).value_or("") : "";
}

}  // namespace sandfork::e2b_server
