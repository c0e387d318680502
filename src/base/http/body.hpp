// Reading a body as it comes, in constant memory. A malformed one fails with `invalid_input`.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork::http {

/// Returns the next piece, and an empty one at the end.
using Pieces = std::function<std::string()>;

Pieces gunzipped(Pieces compressed);
Source as_source(Pieces pieces);

/// A `multipart/form-data` body.
class FormReader {
 public:
  struct Part {
    std::string name{};
    /// As it was sent, with any slashes.
    std::string file_name{};
  };

  FormReader(const std::string& content_type, Pieces body);

  /// Skips what is left of the part before. Returns nothing after the last.
  std::optional<Part> next_part();
  /// The next piece of that part; empty at its end.
  std::string read();

 private:
  void read_more();

  Pieces body_;
  std::string delimiter_;
  /// The first delimiter needs no line end before it.
  std::string unread_ = "\r\n";
};

}  // namespace sandfork::http
