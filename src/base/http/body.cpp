#include "base/http/body.hpp"

#include <zlib.h>

#include <memory>
#include <utility>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::http {
namespace {

constexpr std::size_t kPiece = std::size_t{64} << 10U;

[[noreturn]] void refuse_body(const std::string& reason) {
  fail_input("the body is malformed: " + reason);
}

class Inflater {
 public:
  explicit Inflater(Pieces compressed) : compressed_(std::move(compressed)) {
    constexpr int kGzip = 16;
    if (::inflateInit2_(&stream_, MAX_WBITS + kGzip, ZLIB_VERSION, sizeof stream_) != Z_OK)
      fail(ErrorCode::exhausted, "there is no memory to decompress the body");
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { ::inflateEnd(&stream_); }

  std::string next() {
    std::string piece(kPiece, '\0');
    stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_.avail_out = kPiece;
    while (stream_.avail_out == kPiece) {
      if (stream_.avail_in == 0) {
        input_ = compressed_();
        stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
        stream_.avail_in = static_cast<uInt>(input_.size());
        if (input_.empty() && has_ended_) break;
      }
      if (has_ended_) ::inflateReset(&stream_);  // Gzip streams may be concatenated.
      const int result = ::inflate(&stream_, Z_NO_FLUSH);
      has_ended_ = result == Z_STREAM_END;
      if (!has_ended_ && result != Z_OK) refuse_body("it is not whole gzip data");
    }
    piece.resize(kPiece - stream_.avail_out);
    return piece;
  }

 private:
  Pieces compressed_;
  std::string input_;
  z_stream stream_{};
  bool has_ended_ = false;
};

/// Returns a parameter of a header such as `form-data; name="file"`.
std::string parameter_of(std::string_view header, std::string_view wanted) {
  for (std::size_t at = header.find(';'); at != std::string_view::npos; at = header.find(';', at)) {
    const std::size_t equals = header.find('=', at);
    if (equals == std::string_view::npos) break;
    const std::string name = lower_case(trimmed(header.substr(at + 1, equals - at - 1)));
    const bool is_quoted = header.substr(equals + 1).starts_with('"');
    std::string value;
    for (at = equals + (is_quoted ? 2 : 1);
         at < header.size() && header[at] != (is_quoted ? '"' : ';'); ++at) {
      const std::string_view two = header.substr(at, 2);
      if (is_quoted && (two == R"(\\)" || two == R"(\")")) ++at;
      value += header[at];
    }
    if (name == wanted) return is_quoted ? value : std::string(trimmed(value));
  }
  return "";
}

/// Forms escape only quotes and line ends in a name, and leave any other `%` alone.
std::string unescaped_name(std::string name) {
  for (const char* escape : {"%22", "%0A", "%0D"})
    name = replace_all(std::move(name), escape, url_decoded(escape));
  return name;
}

}  // namespace

Pieces gunzipped(Pieces compressed) {
  return
      [inflater = std::make_shared<Inflater>(std::move(compressed))] { return inflater->next(); };
}

Source as_source(Pieces pieces) {
  return [pieces = std::move(pieces), piece = std::string(),
          used = std::size_t{0}](std::span<char> buffer) mutable {
    if (used == piece.size()) {
      piece = pieces();
      used = 0;
    }
    const std::size_t count = piece.copy(buffer.data(), buffer.size(), used);
    used += count;
    return count;
  };
}

FormReader::FormReader(const std::string& content_type, Pieces body) : body_(std::move(body)) {
  const std::string boundary = parameter_of(content_type, "boundary");
  constexpr std::size_t kLongest = 200;
  if (boundary.empty() || boundary.size() > kLongest)
    refuse_body("its form has no usable boundary");
  delimiter_ = "\r\n--" + boundary;
}

void FormReader::read_more() {
  const std::string piece = body_();
  if (piece.empty()) refuse_body("it ends before its form does");
  unread_ += piece;
}

std::string FormReader::read() {
  for (;; read_more()) {
    std::size_t end = unread_.find(delimiter_);
    if (end == std::string::npos) {
      // The rest may be the start of a delimiter.
      if (unread_.size() <= delimiter_.size()) continue;
      end = unread_.size() - delimiter_.size();
    }
    std::string piece = unread_.substr(0, end);
    unread_.erase(0, end);
    return piece;
  }
}

std::optional<FormReader::Part> FormReader::next_part() {
  while (!read().empty()) continue;
  while (unread_.size() < delimiter_.size() + 2) read_more();
  if (unread_.compare(delimiter_.size(), 2, "--") == 0) {
    while (!body_().empty()) continue;
    return std::nullopt;
  }
  constexpr std::string_view kBlankLine = "\r\n\r\n";
  constexpr std::size_t kLongestHead = std::size_t{16} << 10U;
  std::size_t end = 0;
  while ((end = unread_.find(kBlankLine, delimiter_.size())) == std::string::npos) {
    if (unread_.size() > kLongestHead) refuse_body("the head of a part is longer than 16 KiB");
    read_more();
  }
  Part part;
  for (const std::string_view line : split(std::string_view(unread_).substr(0, end), '\n')) {
    if (!lower_case(line).starts_with("content-disposition:")) continue;
    part = {parameter_of(line, "name"), unescaped_name(parameter_of(line, "filename"))};
  }
  unread_.erase(0, end + kBlankLine.size());
  return part;
}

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

std::string url_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const bool may_be_escape = text.size() >= 3 && text[0] == '%';
    const auto byte = may_be_escape ? from_hex(text.substr(1, 2)) : std::nullopt;
    decoded += byte ? std::string_view(*byte) : text.substr(0, 1);
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

std::map<std::string, std::string> parse_query(std::string_view query) {
  const std::string spaced = replace_all(std::string(query), "+", " ");
  std::map<std::string, std::string> values;
  for (const std::string_view pair : split(spaced, '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    const std::string value = url_decoded(pair.substr(std::min(name.size() + 1, pair.size())));
    const auto [entry, is_new] = values.emplace(url_decoded(name), value);
    if (!is_new) entry->second += "," + value;
  }
  return values;
}

}  // namespace sandfork::http
