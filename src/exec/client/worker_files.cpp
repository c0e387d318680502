#include "exec/client/worker_files.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/ipc/tree_stream.hpp"

namespace sandfork::exec {
namespace {

using namespace std::chrono_literals;
using Operation = FileRequest::Operation;

FileInfo to_info(const FileEntry& entry) {
  // A file can be dated further from 1970 than a `Time` can count.
  constexpr std::int64_t kFurthest = (Time::duration::max() / 1s) - 5;
  const std::chrono::seconds seconds(std::clamp(entry.modified_seconds, -kFurthest, kFurthest));
  return {.name = entry.name,
          .type = type_of(entry.mode),
          .size = entry.size,
          .mode = entry.mode & ALLPERMS,
          .uid = entry.uid,
          .gid = entry.gid,
          .modified = Time(seconds + std::chrono::nanoseconds(entry.modified_nanoseconds)),
          .link_target = entry.link_target,
          .attributes = entry.attributes};
}

class WorkerWatch final : public WatchDriver {
 public:
  explicit WorkerWatch(Channel worker) : worker_(std::move(worker)) {}

  std::vector<FileEvent> next(const ReadOptions& options) override {
    std::vector<FileEvent> events;
    try {
      auto batch = worker_.expect<FileEvents>({deadline_after(options.timeout), options.stop});
      for (auto& event : batch.events) {
        if (event.kind > FileEvent::Kind::attributes) wire::fail_malformed();
        events.push_back({event.kind, std::move(event.path)});
      }
    } catch (const Hangup&) {
      fail(ErrorCode::conflict,
           "the watch has ended, as it does when the sandbox stops; start a new watch");
    }
    return events;
  }

 private:
  Channel worker_;
};

}  // namespace

class WorkerFiles::OwnedBy final : public WorkerFiles {
 public:
  OwnedBy(const WorkerFiles& files, const std::string& user) : files_(&files) { owner_ = user; }

 private:
  void with_worker(const std::function<void(Channel&)>& use) const override {
    files_->with_worker(use);
  }

  const WorkerFiles* files_;
};

std::unique_ptr<FilesDriver> WorkerFiles::owned_by(const std::string& user) {
  return std::make_unique<OwnedBy>(*this, user);
}

void WorkerFiles::call(FileRequest request, const std::function<void(Channel&)>& exchange) const {
  request.owner = owner_;
  with_worker([&](Channel& worker) {
    worker.send(request);
    exchange(worker);
  });
}

void WorkerFiles::call(const FileRequest& request) const {
  call(request, [](Channel& worker) { worker.expect<Done>(); });
}

void WorkerFiles::read(const std::string& path, const Sink& sink, std::uint64_t limit) {
  call({.operation = Operation::read, .path = path, .limit = limit}, [&](Channel& worker) {
    worker.receive_each<Data>([&](const Data& data) {
      if (data.bytes.size() > limit) wire::fail_malformed();
      limit -= data.bytes.size();
      sink(data.bytes);
    });
  });
}

void WorkerFiles::write(const std::string& path, const Source& source,
                        const WriteOptions& options) {
  call({.operation = Operation::write,
        .path = path,
        .mode = options.mode,
        .attributes = options.attributes},
       [&](Channel& worker) {
         std::string buffer(kChunkSize / 4, '\0');
         while (const std::size_t count = source(buffer)) {
           worker.send(Data{std::string_view(buffer).substr(0, count)});
         }
         worker.send(Done{});
         worker.expect<Done>();
       });
}

std::vector<FileInfo> WorkerFiles::entries(const FileRequest& request) const {
  std::vector<FileInfo> infos;
  call(request, [&](Channel& worker) {
    worker.receive_each<FileEntries>([&](const FileEntries& batch) {
      std::ranges::transform(batch.entries, std::back_inserter(infos), to_info);
    });
  });
  return infos;
}

std::vector<FileInfo> WorkerFiles::list(const std::string& path) {
  auto infos = entries({.operation = Operation::list, .path = path});
  if (!std::ranges::all_of(infos, is_plain_name, &FileInfo::name)) wire::fail_malformed();
  return infos;
}

std::optional<FileInfo> WorkerFiles::stat(const std::string& path) {
  auto infos = entries({.operation = Operation::stat, .path = path});
  if (infos.empty()) return std::nullopt;
  return std::move(infos.front());
}

void WorkerFiles::mkdir(const std::string& path) {
  call({.operation = Operation::mkdir, .path = path});
}

void WorkerFiles::move(const std::string& from, const std::string& to) {
  call({.operation = Operation::move, .path = from, .destination = to});
}

void WorkerFiles::remove(const std::string& path, const RemoveOptions& options) {
  call({.operation = Operation::remove, .path = path, .recursive = options.recursive});
}

void WorkerFiles::upload(const std::filesystem::path& from, const std::string& to) {
  call({.operation = Operation::upload, .path = to}, [&](Channel& worker) {
    send_tree(worker, from, 0);
    worker.expect<Done>();
  });
}

void WorkerFiles::upload_changes(const std::filesystem::path& from, const std::string& to,
                                 const std::vector<TreeChange>& changes) {
  call({.operation = Operation::upload, .path = to}, [&](Channel& worker) {
    send_tree_changes(worker, from, changes);
    worker.expect<Done>();
  });
}

void WorkerFiles::download(const std::string& from, const std::filesystem::path& to) {
  call({.operation = Operation::download, .path = from}, [&](Channel& worker) {
    receive_tree(worker, to, {});
    worker.expect<Done>();
  });
}

std::unique_ptr<WatchDriver> WorkerFiles::watch(const std::string& path,
                                                const WatchOptions& options) {
  std::unique_ptr<WatchDriver> driver;
  call({.operation = Operation::watch, .path = path, .recursive = options.recursive},
       [&](Channel& worker) {
         worker.expect<Done>();
         driver = std::make_unique<WorkerWatch>(std::move(worker));
       });
  return driver;
}

}  // namespace sandfork::exec
