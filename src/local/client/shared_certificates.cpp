// The cache is one file: the size of a header, the header, and the PEM text.
#include "local/client/shared_certificates.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/ipc/wire.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/file_stamp.hpp"
#include "base/sys/procfs.hpp"

namespace sandfork::local_provider {
namespace {

/// A new format of the cache needs a new file name.
constexpr const char* kCertificateCache = "certificates-1";

/// Returns a key that changes with the files, or nothing if it might not.
std::optional<std::string> key_of_bundles(const std::vector<std::string>& paths) {
  const std::int64_t now = file_clock();
  std::vector<FileStamp> stamps;
  for (const std::string& path : paths) {
    Stat status{};
    if (::stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    if (!stamps.emplace_back(FileStamp::of(status)).has_settled(now)) return std::nullopt;
  }
  // The cache is never flushed, so it is not trusted after a reboot.
  std::string key = boot_id();
  wire::Encoder(key).put(stamps);
  return key;
}

struct CertificateCacheHeader {
  std::string key{};
  std::vector<std::uint64_t> hashes{};
  std::uint64_t text_size = 0;
  static auto fields(auto& m) { return std::tie(m.key, m.hashes, m.text_size); }
};

/// Returns nothing if the cache is missing, damaged, or for another key.
std::optional<SharedCertificates> read_certificate_cache(const std::string& path,
                                                         const std::string& key) {
  std::optional<SharedCertificates> cached;
  succeeds([&] {
    Fd file = open_regular(AT_FDCWD, path);
    auto left = static_cast<std::size_t>(stat_of(file.get()).st_size);
    const auto read = [&](std::size_t size) {
      std::string bytes(std::min(size, left), '\0');
      left -= read_some(file.get(), bytes, path);
      return bytes;
    };
    const auto size = wire::Decoder(read(sizeof(std::uint32_t))).next<std::uint32_t>();
    auto header = wire::decode<CertificateCacheHeader>(read(size));
    if (header.key == key && header.text_size == left)
      cached = {std::move(file), std::move(header.hashes)};
  });
  return cached;
}

}  // namespace

SharedCertificates share_host_certificates(const std::string& home) {
  const std::vector<std::string> paths = host_certificate_files();
  const auto key = key_of_bundles(paths);
  if (auto cached =
          key ? read_certificate_cache(home + "/" + kCertificateCache, *key) : std::nullopt)
    return std::move(*cached);

  const std::string text = host_certificates();
  SharedCertificates shared{
      own(::memfd_create("certificates", MFD_CLOEXEC), "make a file in memory"),
      certificate_hashes(text)};
  write_all(shared.file.get(), text, "the host's certificates");
  check(::lseek(shared.file.get(), 0, SEEK_SET), "seek in the host's certificates");
  if (key) {
    std::string content;
    wire::Encoder(content).put(
        wire::encode(CertificateCacheHeader{*key, shared.hashes, text.size()}));
    // On a full disk, the next sandbox parses the certificates again.
    succeeds(
        [&] { replace_file(open_dir(AT_FDCWD, home).get(), kCertificateCache, content + text); });
  }
  return shared;
}

}  // namespace sandfork::local_provider
