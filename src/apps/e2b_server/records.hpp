#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "base/sys/fd.hpp"

namespace sandfork::e2b_server {

/// Writes a line for whoever runs the server. Any thread may call it.
using Log = std::function<void(const std::string&)>;

/// A folder with a JSON file for each `id`.
class Records {
 public:
  Records(int state, const std::string& name);

  /// Tells of a damaged one, and leaves it. One from a newer sandfork is an error.
  std::vector<Json> load(const Log& log) const;
  /// `durably`: it waits for the disk.
  void save(const Json& record, bool durably) const;
  void remove(const std::string& id) const;

 private:
  std::string name_;
  Fd folder_;
};

}  // namespace sandfork::e2b_server
