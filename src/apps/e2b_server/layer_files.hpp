#pragma once

#include <string>

#include "base/http/body.hpp"
#include "base/sys/fd.hpp"

namespace sandfork::e2b_server {

/// What builds keep: the archives for their `COPY` steps, under the hashes that clients gave them.
class LayerFiles {
 public:
  /// Removes those that have gone unused for 30 days.
  explicit LayerFiles(int state);

  bool has(const std::string& hash) const;
  void store(const std::string& hash, const http::Pieces& archive) const;
  Fd open(const std::string& hash) const;

  /// Part of a step's key in the template cache. A step that is forced gets a new one, so that
  /// later builds reuse its new result and not the old.
  std::string generation(const std::string& step, bool is_forced) const;

 private:
  Fd folder_;
};

}  // namespace sandfork::e2b_server
