#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "remote/core/service.hpp"

namespace sandfork::remote {

/// A service that can run a command and copy a file. That is enough to install the guest, and to
/// bring it exchanges.
class HostedService : public Service {
 public:
  struct Traits {
    /// A folder that `put_file` and `get_file` can reach, and that commands can write to.
    std::string scratch = "/tmp";
    /// The most that a command line may hold, and that comes back of a command's output.
    std::size_t longest_command = std::size_t{32} << 10U;
    std::size_t longest_output = std::size_t{128} << 10U;
    /// For `put_file` and `get_file`.
    std::size_t largest_file = std::size_t{4} << 20U;
  };

  explicit HostedService(Traits traits) : traits_(std::move(traits)) {}

  Pace pace() const final;
  guest::Exchanged exchange(const std::string& native, const guest::Exchange& exchange,
                            const WaitContext& wait_context) final;

 protected:
  struct Executed {
    int status = 0;
    /// stdout, and then stderr; or the two as they came.
    std::string output{};
  };

 private:
  // These three act as the service's usual user, who must be root or have sudo. Repeating any of
  // them does no harm, and the caller does so after `unavailable`.

  /// A line of plain ASCII for `sh`. It ends within 30 seconds, and needs no stdin.
  virtual Executed execute(const std::string& native, const std::string& command,
                           const WaitContext& wait_context) = 0;
  /// Replaces a file in the scratch folder. `path` is absolute.
  virtual void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                        const WaitContext& wait_context) = 0;
  virtual std::string get_file(const std::string& native, const std::string& path,
                               const WaitContext& wait_context) = 0;

  Executed call_guest(const std::string& native, const guest::Exchange& exchange,
                      const std::string& stem, const WaitContext& wait_context);
  void install_guest(const std::string& native, const std::string& stem,
                     const WaitContext& wait_context);

  Traits traits_;
};

/// What a service has told us about each sandbox, such as a token, so that we need not ask again.
template <class Value>
class Memo {
 public:
  Value get(const std::string& native, const std::function<Value()>& ask) {
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = values_.find(native); found != values_.end()) return found->second;
    }
    return set(native, ask());
  }
  Value set(const std::string& native, Value value) {
    const std::scoped_lock lock(mutex_);
    return values_.insert_or_assign(native, std::move(value)).first->second;
  }
  void forget(const std::string& native) {
    const std::scoped_lock lock(mutex_);
    values_.erase(native);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Value> values_;
};

}  // namespace sandfork::remote
