#include <array>

#include "apps/e2b_server/entries.hpp"
#include "apps/e2b_server/keys.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

struct Watcher {
  Watcher(Errand& errand, const Fields& request)
      : folder(errand.absolute(request.text("path"))),
        includes_entries(request.flag("includeEntry") == true),
        watch(errand.files.watch(folder, {.recursive = request.flag("recursive") == true})) {}

  Json to_json(Errand& errand, const FileEvent& event) const {
    // In the order of `FileEvent::Kind`.
    constexpr std::array kTypes{"EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE",
                                "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD"};
    const bool is_gone =
        event.kind == FileEvent::Kind::removed || event.kind == FileEvent::Kind::moved_away;
    Json entry;
    if (includes_entries && !is_gone)
      best_effort([&] { entry = describe(errand, errand.absolute(folder + "/" + event.path)); });
    return Json::object({{"name", event.path},
                         {"type", kTypes.at(static_cast<std::size_t>(event.kind))},
                         {"entry", entry}})
        .compact();
  }

  std::string folder;
  bool includes_entries;
  std::mutex reading;
  Watch watch;
};

namespace {

using namespace std::chrono_literals;

void watch_dir(Errand& errand, Rpc& rpc) {
  const Deadline deadline = deadline_after(rpc.timeout());
  Watcher watcher(errand, rpc.request());
  rpc.send(Json::object({{"start", Json::object()}}));
  for (;;) {
    std::vector<FileEvent> events;
    rpc.await(Json::object({{"keepalive", Json::object()}}), deadline,
              [&](const ReadOptions& options) { events = watcher.watch.read(options); });
    for (const FileEvent& event : events)
      rpc.send(Json::object({{"filesystem", watcher.to_json(errand, event)}}));
  }
}

void create_watcher(Errand& errand, Rpc& rpc) {
  auto watcher = std::make_shared<Watcher>(errand, rpc.request());
  const std::string id = "w" + random_hex(16);
  {
    Scratch& scratch = *errand.lease->scratch;
    const std::scoped_lock lock(scratch.mutex);
    if (scratch.watchers.size() == kMaxWatchers)
      reject(429, "a sandbox can have at most 32 watchers; stop one");
    scratch.watchers[id] = std::move(watcher);
  }
  rpc.send(Json::object({{"watcherId", id}}));
}

std::shared_ptr<Watcher> watcher_in(Errand& errand, Rpc& rpc, bool is_removed) {
  const std::string id = rpc.request().text("watcherId");
  Scratch& scratch = *errand.lease->scratch;
  const std::scoped_lock lock(scratch.mutex);
  if (!scratch.watchers.contains(id)) reject(404, "there is no watcher " + quote(id));
  return is_removed ? scratch.watchers.extract(id).mapped() : scratch.watchers.at(id);
}

void get_events(Errand& errand, Rpc& rpc) {
  constexpr std::size_t kEnough = 10'000;
  const auto watcher = watcher_in(errand, rpc, /*is_removed=*/false);
  const std::scoped_lock lock(watcher->reading);
  JsonList events = rpc.new_list();
  try {
    while (events.size() < kEnough) {
      // Long enough for what has just happened to arrive.
      for (const FileEvent& event :
           watcher->watch.read({.timeout = events.size() == 0 ? 20ms : 1ms}))
        events.add(watcher->to_json(errand, event));
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::timeout) throw;
  }
  rpc.send_list("events", events);
}

void remove_watcher(Errand& errand, Rpc& rpc) {
  watcher_in(errand, rpc, /*is_removed=*/true);
  rpc.send(Json::object());
}

}  // namespace

Procedures watch_procedures() {
  return {{"/filesystem.Filesystem/WatchDir", watch_dir},
          {"/filesystem.Filesystem/CreateWatcher", create_watcher},
          {"/filesystem.Filesystem/GetWatcherEvents", get_events},
          {"/filesystem.Filesystem/RemoveWatcher", remove_watcher}};
}

}  // namespace sandfork::e2b_server
