// Stores the server's records of sandboxes and templates, as a folder with a JSON file for each id.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "base/sys/fd.hpp"

namespace sandfork::e2b_server {

/// Writes a line for whoever runs the server. Any thread may call it.
using Log = std::function<void(const std::string&)>;

class RecordFolder {
 public:
  RecordFolder(int state, const std::string& name);

  /// Logs and skips a damaged record. A record from a newer sandfork is an error.
  std::vector<Json> load(const Log& log) const;
  /// Waits until the record is on disk if `durably` is set.
  void save(const Json& record, bool durably) const;
  void remove(const std::string& id) const;

 private:
  std::string name_;
  Fd folder_;
};

}  // namespace sandfork::e2b_server
