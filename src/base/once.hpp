#pragma once

#include <functional>
#include <future>
#include <mutex>

namespace sandfork {

/// The first thread that asks makes it. A failure is kept too, so it is not met again for each
/// attempt.
template <class Value>
class Once {
 public:
  const Value& get(const std::function<Value()>& make) {
    std::call_once(flag_, [&] {
      value_ = std::async(std::launch::deferred, make).share();
      value_.wait();
    });
    return value_.get();
  }

 private:
  std::once_flag flag_;
  std::shared_future<Value> value_;
};

}  // namespace sandfork
