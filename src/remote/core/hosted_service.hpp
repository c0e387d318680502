// The base class of hosted providers. A service need only run a command and copy a file, which is
// enough to install the guest and to make round trips to it.
#pragma once

#include <map>
#include <mutex>

#include "remote/core/service.hpp"

namespace sandfork::remote {

class HostedService : public Service {
 public:
  struct Traits {
    /// A folder that `put_file` and `get_file` can reach, and that commands can write to.
    std::string scratch = "/tmp";
    /// The most that a command line may hold, and that comes back of a command's output.
    std::size_t longest_command = std::size_t{32} << 10U;
    std::size_t longest_output = std::size_t{128} << 10U;
    /// The largest file that `put_file` and `get_file` can copy.
    std::size_t largest_file = std::size_t{4} << 20U;
  };

  HostedService(ApiClient::Endpoint endpoint, Traits traits)
      : api_(std::move(endpoint)), traits_(std::move(traits)) {}

  const ApiClient& api() const final { return api_; }
  Batching batching() const final;
  guest::StreamReply round_trip(const std::string& remote_id, const guest::StreamRequest& request,
                                const WaitContext& wait) final;

 protected:
  [[noreturn]] void fail_to_enforce(const std::string& what) const;
  /// Fails on a policy entry that has a port or is `*`, since no hosted service can enforce those.
  void require_plain_entry(const std::string& entry) const;

  struct ShellResult {
    int status = 0;
    /// The command's stdout and then its stderr, or both as they came.
    std::string output{};
  };

 private:
  // `execute`, `put_file` and `get_file` act as the service's usual user, who must be root or have
  // sudo. Repeating any of them does no harm, and the caller does so after `unavailable`.

  /// Runs a line of plain ASCII with `sh`. The command ends within 30 seconds, and needs no stdin.
  virtual ShellResult execute(const std::string& remote_id, const std::string& command,
                              const WaitContext& wait) = 0;
  /// Replaces a file in the scratch folder. `path` is absolute.
  virtual void put_file(const std::string& remote_id, const std::string& path,
                        std::string_view bytes, const WaitContext& wait) = 0;
  virtual std::string get_file(const std::string& remote_id, const std::string& path,
                               const WaitContext& wait) = 0;

  ShellResult call_guest(const std::string& remote_id, const guest::StreamRequest& request,
                         const std::string& stem, const WaitContext& wait);
  void install_guest(const std::string& remote_id, const std::string& stem,
                     const WaitContext& wait);

  ApiClient api_;
  Traits traits_;
};

/// Caches what a service has said about each sandbox, such as a token.
template <class Value>
class SandboxCache {
 public:
  Value get(const std::string& remote_id, const std::function<Value()>& ask) {
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = values_.find(remote_id); found != values_.end()) return found->second;
    }
    return set(remote_id, ask());
  }
  Value set(const std::string& remote_id, Value value) {
    const std::scoped_lock lock(mutex_);
    return values_.insert_or_assign(remote_id, std::move(value)).first->second;
  }
  void forget(const std::string& remote_id) {
    const std::scoped_lock lock(mutex_);
    values_.erase(remote_id);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Value> values_;
};

}  // namespace sandfork::remote
