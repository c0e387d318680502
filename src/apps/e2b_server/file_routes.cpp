// The file API of envd: listing, moving, removing and watching files, uploads and downloads.
#include <array>
#include <filesystem>

#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

struct FolderWatcher {
  FolderWatcher(EnvdRequest& envd, const Fields& request)
      : folder(envd.absolute(request.text("path"))),
        includes_entries(request.flag("includeEntry") == true),
        watch(envd.files.watch(folder, {.recursive = request.flag("recursive") == true})) {}

  std::string folder;
  bool includes_entries;
  std::mutex reading;
  Watch watch;
};

namespace {

/// E2B keeps a file's metadata in the `user.` attributes that have this prefix.
constexpr std::string_view kMetadataPrefix = "e2b.";

std::string permissions_of(const FileInfo& info) {
  std::string text = "-rwxrwxrwx";
  if (info.type == FileType::directory) text[0] = 'd';
  if (info.type == FileType::symlink) text[0] = 'L';
  for (std::size_t bit = 0; bit < 9; ++bit) {
    if ((info.mode & (1U << bit)) == 0) text[9 - bit] = '-';
  }
  return text;
}

const char* type_name(FileType type) {
  switch (type) {
    case FileType::file: return "FILE_TYPE_FILE";
    case FileType::directory: return "FILE_TYPE_DIRECTORY";
    case FileType::symlink: return "FILE_TYPE_SYMLINK";
    default: return "FILE_TYPE_UNSPECIFIED";
  }
}

/// Follows symlinks as far as they lead, and returns the last path and its information.
std::pair<std::string, FileInfo> follow_symlinks(const Files& files, std::filesystem::path path,
                                                 FileInfo info) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks && info.type == FileType::symlink; ++links) {
    path = path.parent_path() / info.link_target;
    try {
      info = files.stat(path);
    } catch (const Error&) {
      break;
    }
  }
  return {path.lexically_normal(), info};
}

Json describe(EnvdRequest& envd, const std::string& path, const FileInfo& info) {
  const auto [target, reached] = follow_symlinks(envd.files, path, info);
  Labels metadata;
  for (const auto& [name, value] : reached.attributes) {
    if (name.starts_with(kMetadataPrefix)) metadata[name.substr(kMetadataPrefix.size())] = value;
  }
  return Json::object({{"name", info.name},
                       {"type", type_name(reached.type)},
                       {"path", path},
                       {"size", std::to_string(info.size)},
                       {"mode", reached.mode & 0777U},
                       {"permissions", permissions_of(info)},
                       {"owner", envd.accounts.user_name(info.uid)},
                       {"group", envd.accounts.group_name(info.gid)},
                       {"modifiedTime", timestamp(info.modified)},
                       {"symlinkTarget", info.type == FileType::symlink ? Json(target) : Json()},
                       {"metadata", metadata}})
      .compact();
}

Json describe(EnvdRequest& envd, const std::string& path) {
  return describe(envd, path, envd.files.stat(path));
}

void send_entry(EnvdRequest& envd, Rpc& rpc, const std::string& path) {
  rpc.send(Json::object({{"entry", describe(envd, path)}}));
}

void stat_route(EnvdRequest& envd, Rpc& rpc) {
  send_entry(envd, rpc, envd.absolute(rpc.request().text("path")));
}

void make_dir_route(EnvdRequest& envd, Rpc& rpc) {
  const std::string path = envd.absolute(rpc.request().text("path"));
  if (envd.files.exists(path)) {
    const bool is_directory = describe(envd, path)["type"] == "FILE_TYPE_DIRECTORY";
    reject(is_directory ? 409 : 400,
           quote(path) + (is_directory ? " exists already" : " exists, and is not a directory"));
  }
  envd.files.mkdir(path);
  send_entry(envd, rpc, path);
}

void move_route(EnvdRequest& envd, Rpc& rpc) {
  const Fields request = rpc.request();
  const std::string destination = envd.absolute(request.text("destination"));
  envd.files.move(envd.absolute(request.text("source")), destination);
  send_entry(envd, rpc, destination);
}

void remove_route(EnvdRequest& envd, Rpc& rpc) {
  const std::string path = rpc.request().text("path");
  if (path.empty()) reject(400, "path is missing");  // That would remove the home folder.
  envd.files.remove(envd.absolute(path), {.recursive = true});
}

/// Adds a folder's entries, with each directory followed by its content.
// NOLINTNEXTLINE(misc-no-recursion): a path has a length limit.
void add_entries(EnvdRequest& envd, const std::string& folder, std::uint64_t depth,
                 JsonList& entries) {
  for (const FileInfo& info : envd.files.list(folder)) {
    if (entries.size() == kMaxListing) reject(413, "a listing can have at most 100,000 entries");
    const std::string path = (folder == "/" ? "" : folder) + "/" + info.name;
    entries.add(describe(envd, path, info));
    if (depth > 1 && info.type == FileType::directory) add_entries(envd, path, depth - 1, entries);
  }
}

void list_dir_route(EnvdRequest& envd, Rpc& rpc) {
  const Fields request = rpc.request();
  JsonList entries = rpc.new_list();
  add_entries(envd, envd.absolute(request.text("path")),
              request.count("depth", 0, UINT32_MAX).value_or(1), entries);
  rpc.send_list("entries", entries);
}

Labels metadata_in(const ApiExchange& exchange) {
  constexpr std::string_view kPrefix = "x-metadata-";
  Labels metadata;
  for (const auto& [name, value] : exchange.head().headers) {
    const std::string lower = lower_case(name);
    if (lower.starts_with(kPrefix)) metadata[lower.substr(kPrefix.size())] = value;
  }
  return metadata;
}

Json write_file(EnvdRequest& envd, const std::string& given, const Labels& metadata,
                const http::Pieces& content) {
  if (given.empty()) reject(400, "a file to write needs a path");
  const std::string path = envd.absolute(given);
  Labels attributes;
  for (const auto& [name, value] : metadata)
    attributes[std::string(kMetadataPrefix) + name] = value;
  envd.files.write(path, http::as_source(content), {.attributes = attributes});
  return Json::object({{"name", split_path(path).leaf},
                       {"type", "file"},
                       {"path", path},
                       {"metadata", metadata.empty() ? Json() : Json(metadata)}})
      .compact();
}

using namespace std::chrono_literals;

Json describe_event(EnvdRequest& envd, const FolderWatcher& watcher, const FileEvent& event) {
  // These names are in the order of `FileEvent::Kind`.
  constexpr std::array kTypes{"EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE",
                              "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD"};
  const bool is_gone =
      event.kind == FileEvent::Kind::removed || event.kind == FileEvent::Kind::moved_away;
  Json entry;
  if (watcher.includes_entries && !is_gone)
    succeeds([&] { entry = describe(envd, envd.absolute(watcher.folder + "/" + event.path)); });
  return Json::object({{"name", event.path},
                       {"type", kTypes.at(static_cast<std::size_t>(event.kind))},
                       {"entry", entry}})
      .compact();
}

void watch_dir(EnvdRequest& envd, Rpc& rpc) {
  const Deadline deadline = deadline_after(rpc.timeout());
  FolderWatcher watcher(envd, rpc.request());
  rpc.send(Json::object({{"start", Json::object()}}));
  for (;;) {
    std::vector<FileEvent> events;
    rpc.await(Json::object({{"keepalive", Json::object()}}), deadline,
              [&](const ReadOptions& options) { events = watcher.watch.read(options); });
    for (const FileEvent& event : events)
      rpc.send(Json::object({{"filesystem", describe_event(envd, watcher, event)}}));
  }
}

void create_watcher(EnvdRequest& envd, Rpc& rpc) {
  auto watcher = std::make_shared<FolderWatcher>(envd, rpc.request());
  const std::string id = "w" + random_hex(16);
  {
    TransientState& transient = *envd.served->transient;
    const std::scoped_lock lock(transient.mutex);
    if (transient.watchers.size() == kMaxWatchers)
      reject(429, "a sandbox can have at most 32 watchers; stop one");
    transient.watchers[id] = std::move(watcher);
  }
  rpc.send(Json::object({{"watcherId", id}}));
}

std::shared_ptr<FolderWatcher> watcher_in(EnvdRequest& envd, Rpc& rpc, bool is_removed) {
  const std::string id = rpc.request().text("watcherId");
  TransientState& transient = *envd.served->transient;
  const std::scoped_lock lock(transient.mutex);
  if (!transient.watchers.contains(id)) reject(404, "there is no watcher " + quote(id));
  return is_removed ? transient.watchers.extract(id).mapped() : transient.watchers.at(id);
}

void get_events(EnvdRequest& envd, Rpc& rpc) {
  constexpr std::size_t kEnough = 10'000;
  const auto watcher = watcher_in(envd, rpc, /*is_removed=*/false);
  const std::scoped_lock lock(watcher->reading);
  JsonList events = rpc.new_list();
  unless_error(ErrorCode::timeout, [&] {
    while (events.size() < kEnough) {
      // The timeout is long enough for the events of a change that has just happened to arrive.
      for (const FileEvent& event :
           watcher->watch.read({.timeout = events.size() == 0 ? 20ms : 1ms}))
        events.add(describe_event(envd, *watcher, event));
    }
  });
  rpc.send_list("events", events);
}

void remove_watcher(EnvdRequest& envd, Rpc& rpc) { watcher_in(envd, rpc, /*is_removed=*/true); }

}  // namespace

RpcMethods filesystem_methods() {
  return {{"/filesystem.Filesystem/Stat", stat_route},
          {"/filesystem.Filesystem/MakeDir", make_dir_route},
          {"/filesystem.Filesystem/Move", move_route},
          {"/filesystem.Filesystem/Remove", remove_route},
          {"/filesystem.Filesystem/ListDir", list_dir_route},
          {"/filesystem.Filesystem/WatchDir", watch_dir},
          {"/filesystem.Filesystem/CreateWatcher", create_watcher},
          {"/filesystem.Filesystem/GetWatcherEvents", get_events},
          {"/filesystem.Filesystem/RemoveWatcher", remove_watcher}};
}

void download(EnvdRequest& envd, ApiExchange& exchange) {
  const Headers headers{{"Content-Type", "application/octet-stream"}};
  envd.files.read(envd.absolute(exchange.query("path")), [&](std::string_view bytes) {
    if (exchange.sent_status == 0) exchange.begin(200, headers);
    exchange.connection().send_body(bytes);
  });
  if (exchange.sent_status == 0) exchange.begin(200, {headers[0], {"Content-Length", "0"}});
}

void upload(EnvdRequest& envd, ApiExchange& exchange) {
  const std::string path = exchange.query("path");
  const std::string type = exchange.header("content-type");
  const Labels metadata = metadata_in(exchange);
  if (!lower_case(type).starts_with("multipart/form-data")) {
    exchange.reply(200, Json::array({write_file(envd, path, metadata, exchange.body(kMaxUpload))}));
    return;
  }
  http::FormReader form(type, exchange.body(kMaxUpload));
  JsonList written(exchange);
  while (const auto part = form.next_part()) {
    if (part->name != "file") continue;
    if (!path.empty() && written.size() > 0)
      reject(400, "a form with a path can have only one file");
    if (written.size() == kMaxFilesAtOnce) reject(413, "a form can have at most 10,000 files");
    written.add(write_file(envd, path.empty() ? part->file_name : path, metadata,
                           [&] { return form.read(); }));
  }
  exchange.reply_with_text(200, written.finish());
}

}  // namespace sandfork::e2b_server
