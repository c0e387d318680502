#pragma once

#include <string>
#include <string_view>

#include "base/http/headers.hpp"

namespace sandfork::http {

/// A `multipart/form-data` body. Names are written as they are, so they hold no quote.
class Form {
 public:
  Form();

  Form& add_text(const std::string& name, std::string_view text);
  Form& add_file(const std::string& name, const std::string& file_name, std::string_view bytes);

  Headers headers() const;
  /// Nothing is added after this.
  std::string_view finish();

 private:
  Form& add(const std::string& disposition, std::string_view content);

  std::string boundary_;
  std::string body_;
};

}  // namespace sandfork::http
