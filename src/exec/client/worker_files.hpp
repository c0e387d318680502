// The client's side of file calls, for every provider. Each call is served by a worker inside the
// sandbox, so the worker's answers are treated as hostile.
#pragma once

#include <sandfork/driver.hpp>

#include "exec/workers/protocol.hpp"

namespace sandfork::exec {

class WorkerFiles : public FilesDriver {
 public:
  void read(const std::string& path, const Sink& sink, std::uint64_t limit) override;
  void write(const std::string& path, const Source& source, const WriteOptions& options) override;
  std::vector<FileInfo> list(const std::string& path) override;
  std::optional<FileInfo> stat(const std::string& path) override;
  void mkdir(const std::string& path) override;
  void move(const std::string& from, const std::string& to) override;
  void remove(const std::string& path, const RemoveOptions& options) override;
  void upload(const std::filesystem::path& from, const std::string& to) override;
  void upload_changes(const std::filesystem::path& from, const std::string& to,
                      const std::vector<TreeChange>& changes) override;
  void download(const std::string& from, const std::filesystem::path& to) override;
  std::unique_ptr<WatchDriver> watch(const std::string& path, const WatchOptions& options) override;
  std::unique_ptr<FilesDriver> owned_by(const std::string& user) override;

 private:
  class OwnedBy;

  /// Gives `use` the channel to a new worker. If `use` throws, this waits for the worker to remove
  /// its unfinished files.
  virtual void with_worker(const std::function<void(Channel&)>& use) const = 0;
  /// Sends a request, and then runs `exchange`, which must read the worker's last `Done`.
  void call(FileRequest request, const std::function<void(Channel&)>& exchange) const;
  void call(const FileRequest& request) const;
  std::vector<FileInfo> entries(const FileRequest& request) const;

  std::string owner_;
};

}  // namespace sandfork::exec
