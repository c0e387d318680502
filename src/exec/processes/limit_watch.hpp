#pragma once

#include <cstdint>

namespace sandfork::exec {

/// What a job asks in order to tell whether a limit ended it.
class LimitWatch {
 public:
  /// How many processes have been killed for memory.
  virtual std::uint64_t memory_kills() const = 0;
  virtual bool limits_disk() const = 0;
  /// A file has reached its largest size.
  virtual void suspect_disk() = 0;

 protected:
  ~LimitWatch() = default;
};

}  // namespace sandfork::exec
