#include "apps/e2b_server/entries.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

void send_entry(Errand& errand, Rpc& rpc, const std::string& path) {
  rpc.send(Json::object({{"entry", describe(errand, path)}}));
}

void stat_route(Errand& errand, Rpc& rpc) {
  send_entry(errand, rpc, errand.absolute(rpc.request().text("path")));
}

void make_dir_route(Errand& errand, Rpc& rpc) {
  const std::string path = errand.absolute(rpc.request().text("path"));
  if (errand.files.exists(path)) {
    const bool is_directory = describe(errand, path)["type"] == "FILE_TYPE_DIRECTORY";
    reject(is_directory ? 409 : 400,
           quote(path) + (is_directory ? " exists already" : " exists, and is not a directory"));
  }
  errand.files.mkdir(path);
  send_entry(errand, rpc, path);
}

void move_route(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  const std::string destination = errand.absolute(request.text("destination"));
  errand.files.move(errand.absolute(request.text("source")), destination);
  send_entry(errand, rpc, destination);
}

void remove_route(Errand& errand, Rpc& rpc) {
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

void list_dir_route(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  JsonList entries = rpc.new_list();
  add_entries(errand, errand.absolute(request.text("path")),
              request.count("depth", 0, UINT32_MAX).value_or(1), entries);
  rpc.send_list("entries", entries);
}

}  // namespace

Procedures filesystem_procedures() {
  return {{"/filesystem.Filesystem/Stat", stat_route},
          {"/filesystem.Filesystem/MakeDir", make_dir_route},
          {"/filesystem.Filesystem/Move", move_route},
          {"/filesystem.Filesystem/Remove", remove_route},
          {"/filesystem.Filesystem/ListDir", list_dir_route}};
}

}  // namespace sandfork::e2b_server
