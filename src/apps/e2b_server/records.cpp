#include "apps/e2b_server/records.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {
constexpr std::uint64_t kFormat = 1;
}  // namespace

RecordFolder::RecordFolder(int state, const std::string& name)
    : name_(name), folder_(open_dir(make_dirs(state, name, {.mode = 0700}).get(), ".")) {}

std::vector<Json> RecordFolder::load(const Log& log) const {
  std::vector<Json> all;
  for (const std::string& file : list_dir(folder_.get())) {
    if (is_temporary_name(file)) {
      ::unlinkat(folder_.get(), file.c_str(), 0);
      continue;
    }
    const Json record = Json::parse(read_file(folder_.get(), file).value_or(""));
    const std::string shown = "the server's record " + quote(name_ + "/" + file);
    if (record["format"].count() > kFormat)
      fail(ErrorCode::unsupported, shown + " is from a newer sandfork; upgrade this one");
    if (record["format"].count() == kFormat && record["id"].text() + ".json" == file) {
      all.push_back(record);
    } else {
      log(shown + " is damaged, and is left out");
    }
  }
  return all;
}

void RecordFolder::save(const Json& record, bool durably) const {
  const auto write = durably ? replace_file_durably : replace_file;
  write(folder_.get(), record["id"].text() + ".json", record.with({{"format", kFormat}}).dump());
}

void RecordFolder::remove(const std::string& id) const {
  check_unless(ENOENT, ::unlinkat(folder_.get(), (id + ".json").c_str(), 0), "delete", id);
}

}  // namespace sandfork::e2b_server
