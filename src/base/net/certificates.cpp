#include "base/net/certificates.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

/// A bundle is read in pieces of this size, since faulting in the pages for a whole bundle takes
/// longer than parsing it.
constexpr std::size_t kPemPiece = std::size_t{16} << 10U;

/// Finds the certificates in PEM text, one at a time.
class CertificateReader {
 public:
  explicit CertificateReader(std::string_view text) : text_(text) {}
  CertificateReader(Fd file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  /// A missing file has no certificates.
  static CertificateReader of_file(const std::string& path) {
    return {open_if_exists(AT_FDCWD, path, {O_RDONLY | O_NONBLOCK | O_NOCTTY}), path};
  }

  /// Returns the next certificate, with Unix line ends but without the last one. The view is valid
  /// until the next call.
  std::optional<std::string_view> next() {
    constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
    constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
    for (;;) {
      const std::string_view rest = std::string_view(text_).substr(parsed_);
      const std::size_t begin = std::min(rest.find(kBegin), rest.size());
      const std::size_t end = std::min(rest.find("-----", begin + kBegin.size()), rest.size());
      if (end + kEnd.size() > rest.size()) {
        // Keep what could be the start of a certificate that continues in the next piece.
        parsed_ += std::min(begin, rest.size() - std::min(rest.size(), kBegin.size()));
        if (!read_piece()) return std::nullopt;
        continue;
      }
      parsed_ += end;
      if (!rest.substr(end).starts_with(kEnd)) continue;
      const std::string_view found = rest.substr(begin, end + kEnd.size() - begin);
      if (found.find('\r') == std::string_view::npos) return found;
      return converted_ = replace_all(std::string(found), "\r", "");
    }
  }

 private:
  /// Drops the text that is parsed, and returns whether the file had more.
  bool read_piece() {
    constexpr std::size_t kLongest = std::size_t{16} << 20U;
    if (!file_) return false;
    const std::size_t kept = text_.erase(0, std::exchange(parsed_, 0)).size();
    text_.resize(kept + kPemPiece);
    const std::size_t count = read_some(file_.get(), std::span(text_).subspan(kept), name_);
    text_.resize(kept + count);
    total_ += count;
    if (total_ > kLongest) fail(ErrorCode::exhausted, quote(name_) + " is longer than 16 MiB");
    return count > 0;
  }

  Fd file_;
  std::string name_;
  std::string text_;
  std::string converted_;
  std::size_t parsed_ = 0;
  std::size_t total_ = 0;
};

/// If two releases hash differently, a sandbox merely compares the text instead.
std::vector<std::uint64_t> sorted_hashes(CertificateReader reader) {
  std::vector<std::uint64_t> hashes;
  while (const auto certificate = reader.next())
    hashes.push_back(std::hash<std::string_view>()(*certificate));
  std::ranges::sort(hashes);
  return hashes;
}

}  // namespace

std::set<std::string> certificates_in(std::string_view pem) {
  std::set<std::string> found;
  for (CertificateReader reader(pem); const auto certificate = reader.next();)
    found.insert(std::string(*certificate) + "\n");
  return found;
}

std::vector<std::string> host_certificate_files() {
  std::vector<std::string> files;
  const auto is_readable = [](const char* path) { return ::access(path, R_OK) == 0; };
  if (const auto* bundle = std::ranges::find_if(kCertificateBundles, is_readable);
      bundle != kCertificateBundles.end()) {
    files.emplace_back(*bundle);
  }
  for (const char* variable : kCertificateVariables) {
    const auto path = environment_variable(variable);
    if (!path || std::ranges::count(files, *path) > 0) continue;
    if (!is_readable(path->c_str())) fail_errno(std::string("read ") + variable + "'s file", *path);
    if (std::filesystem::is_directory(*path)) continue;  // Python's requests accepts a folder.
    if (!CertificateReader::of_file(*path).next()) {
      fail_input(std::string(variable) + "'s file " + quote(*path) +
                 " holds no PEM certificate; correct the variable, or unset it");
    }
    files.push_back(std::filesystem::absolute(*path));
  }
  return files;
}

std::string read_certificates(const std::vector<std::string>& files) {
  std::set<std::string> all;
  for (const std::string& file : files) all.merge(certificates_in(read_or_empty(file)));
  return join(std::vector(all.begin(), all.end()), "");
}

std::string host_certificates() {
  std::string certificates = read_certificates(host_certificate_files());
  if (certificates.empty())
    fail(ErrorCode::not_found, "this machine has no certificates to pass on; set SSL_CERT_FILE");
  return certificates;
}

std::vector<std::uint64_t> certificate_hashes(std::string_view pem) {
  return sorted_hashes(CertificateReader(pem));
}

bool has_certificates(Fd file, const std::vector<std::uint64_t>& hashes) {
  const auto present = sorted_hashes({std::move(file), "a bundle of certificates"});
  return std::ranges::all_of(
      hashes, [&](std::uint64_t hash) { return std::ranges::binary_search(present, hash); });
}

}  // namespace sandfork
