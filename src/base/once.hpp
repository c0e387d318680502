// A value that is computed once, by the first thread that asks for it. A failure is kept too, so
// that later callers get the same error without repeating the work.
#pragma once

#include <functional>
#include <future>
#include <mutex>

namespace sandfork {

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
