#include "base/text.hpp"
#include "server/entries.hpp"

namespace sandfork::server {
namespace {

void send_entry(Errand& errand, Rpc& rpc, const std::string& path) {
  rpc.send(Json::object({{"entry", describe(errand, path)}}));
}

void stat(Errand& errand, Rpc& rpc) {
  send_entry(errand, rpc, errand.absolute(rpc.request().text("path")));
}

void make_dir(Errand& errand, Rpc& rpc) {
  const std::string path = errand.absolute(rpc.request().text("path"));
  if (errand.files.exists(path)) {
    const bool is_directory = describe(errand, path)["type"] == "FILE_TYPE_DIRECTORY";
    reject(is_directory ? 409 : 400,
           quote(path) + (is_directory ? " exists already" : " exists, and is not a directory"));
  }
  errand.files.mkdir(path);
  send_entry(errand, rpc, path);
}

void move(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  const std::string destination = errand.absolute(request.text("destination"));
  errand.files.move(errand.absolute(request.text("source")), destination);
  send_entry(errand, rpc, destination);
}

void remove(Errand& errand, Rpc& rpc) {
  const std::string path = rpc.request().text("path");
  if (path.empty()) reject(400, "path is missing");  // It would be the home folder.
  errand.files.remove(errand.absolute(path), {.recursive = true});
  rpc.send(Json::object());
}

/// Each directory is followed by what is in it.
// NOLINTNEXTLINE(misc-no-recursion): a path has a length limit.
void add_entries(Errand& errand, const std::string& folder, std::uint64_t depth,
                 JsonList& entries) {
  for (const FileInfo& info : errand.files.list(folder)) {
    if (entries.size() == kMaxListing) reject(413, "a listing can have at most 100,000 entries");
    const std::string path = (folder == "/" ? "" : folder) + "/" + info.name;
    entries.add(describe(errand, path, info));
    if (depth > 1 && info.type == FileType::directory)
      add_entries(errand, path, depth - 1, entries);
  }
}

void list_dir(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  JsonList entries = rpc.new_list();
  add_entries(errand, errand.absolute(request.text("path")),
              request.count("depth", 0, UINT32_MAX).value_or(1), entries);
  rpc.send_list("entries", entries);
}

}  // namespace

Procedures filesystem_procedures() {
  return {{"/filesystem.Filesystem/Stat", stat},
          {"/filesystem.Filesystem/MakeDir", make_dir},
          {"/filesystem.Filesystem/Move", move},
          {"/filesystem.Filesystem/Remove", remove},
          {"/filesystem.Filesystem/ListDir", list_dir}};
}

}  // namespace sandfork::server
