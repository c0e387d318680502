#include "base/http/form.hpp"

#include "base/ids.hpp"

namespace sandfork::http {

Form::Form() : boundary_(random_id("sandfork") + random_id("")) {}

Form& Form::add_text(const std::string& name, std::string_view text) {
  return add("name=\"" + name + "\"", text);
}

Form& Form::add_file(const std::string& name, const std::string& file_name,
                     std::string_view bytes) {
  return add("name=\"" + name + "\"; filename=\"" + file_name + "\"", bytes);
}

Form& Form::add(const std::string& disposition, std::string_view content) {
  body_ += "--" + boundary_ + "\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n";
  body_.append(content).append("\r\n");
  return *this;
}

Headers Form::headers() const {
  return {{"Content-Type", "multipart/form-data; boundary=" + boundary_}};
}

std::string_view Form::finish() { return body_ += "--" + boundary_ + "--\r\n"; }

}  // namespace sandfork::http
