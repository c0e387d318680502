// Reads and writes HTTP bodies: gzip, multipart forms and URL-encoded queries. Reading takes
// constant memory, and a malformed body fails with `invalid_input`.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork::http {

/// Returns the next piece, and an empty one at the end.
using Pieces = std::function<std::string()>;

Pieces gunzipped(Pieces compressed);
Source as_source(Pieces pieces);

/// Reads a `multipart/form-data` body.
class FormReader {
 public:
  struct Part {
    std::string name{};
    /// The file name as it was sent, with any slashes.
    std::string file_name{};
  };

  FormReader(const std::string& content_type, Pieces body);

  /// Moves to the next part, and skips the rest of the current one. Returns nothing after the last.
  std::optional<Part> next_part();
  /// Returns the next piece of the current part, which is empty at the part's end.
  std::string read();

 private:
  void read_more();

  Pieces body_;
  std::string delimiter_;
  /// This starts with a line end, because the body's first delimiter needs none before it.
  std::string unread_ = "\r\n";
};

/// Writes a `multipart/form-data` body. Names are not escaped, so they must hold no quote.
class Form {
 public:
  Form();

  Form& add_text(const std::string& name, std::string_view text);
  Form& add_file(const std::string& name, const std::string& file_name, std::string_view bytes);

  Headers headers() const;
  /// Returns the whole body. Nothing may be added afterwards.
  std::string_view finish();

 private:
  Form& add(const std::string& disposition, std::string_view content);

  std::string boundary_;
  std::string body_;
};

/// Decodes percent escapes, and keeps any `%` that begins no escape.
std::string url_decoded(std::string_view text);
/// Parses a query such as `a=1&b=2`. The values of a repeated name are joined with commas.
std::map<std::string, std::string> parse_query(std::string_view query);

}  // namespace sandfork::http
