#include "agents/install/packages.hpp"

#include <nettle/sha2.h>

#include <array>

#include "agents/install/repository.hpp"
#include "base/archive/archive_reader.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/hash/sha256.hpp"
#include "base/http/fetch.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// Computes a SHA-512 digest in the form of npm's `integrity` field.
class Sha512 {
 public:
  Sha512() { sha512_init(&context_); }

  void add(std::string_view bytes) {
    sha512_update(&context_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  }

  std::string finish() {
    std::array<std::uint8_t, SHA512_DIGEST_SIZE> digest{};
    sha512_digest(&context_, digest.size(), digest.data());
    return "sha512-" + to_base64(std::string(digest.begin(), digest.end()));
  }

 private:
  sha512_ctx context_{};
};

template <class Hash>
void download_verified(const InstallTarget& target, const std::string& url,
                       const std::string& digest, const fs::path& path) {
  const std::string name = split_path(url).leaf;
  const Fd file = open_at(AT_FDCWD, path, {O_WRONLY | O_CREAT | O_EXCL, 0644});
  Hash hash;
  std::uint64_t size = 0;
  auto shown = Clock::now();
  target.tell("Downloading " + name);
  const auto write = [&](std::string_view bytes) {
    write_all(file.get(), bytes, path.native());
    hash.add(bytes);
    size += bytes.size();
    if (Clock::now() - shown < std::chrono::seconds(1)) return;
    shown = Clock::now();
    target.tell("Downloading " + name + ": " + std::to_string(size >> 20U) + " MiB");
  };
  http::download(url, write, {.stop = target.options().stop});
  if (hash.finish() != digest)
    fail(ErrorCode::damaged,
         "the download does not match its published digest; check your registry or proxy, and try "
         "again");
}

std::string npm_registry() {
  const std::string url =
      environment_variable("NPM_CONFIG_REGISTRY")
          .value_or(
              environment_variable("npm_config_registry").value_or("https://registry.npmjs.org"));
  return url.ends_with('/') ? url : url + "/";
}

fs::path cached(const InstallTarget& target, const std::string& key,
                const environments::Downloads::Make& make) {
  return environments::Downloads(target.sandbox().provider()).get(key, make, target.options());
}

}  // namespace

std::string choose_version(const std::string& given, const std::string& pinned) {
  if (given.empty()) return pinned;
  if (!is_alphanumeric(given, ".-") || !parse_number<int>(given.substr(0, 1)))
    fail_input("`version` must be an exact one, such as " + pinned + ", not " + quote(given));
  return given;
}

fs::path fetch_from_npm(const InstallTarget& target, const std::string& package,
                        const std::string& version) {
  const std::string name = package + "@" + version;
  const std::string registry = npm_registry();
  return trying_to("download " + name + " from " + printable(public_url(registry)), [&] {
    return cached(target, "npm " + name, [&](const fs::path& path) {
      std::string text;
      http::download(registry + package + "/" + version,
                     [&](std::string_view bytes) { text += bytes; },
                     {.stop = target.options().stop});
      const Json archive = Json::parse(text)["dist"];
      download_verified<Sha512>(target, archive["tarball"].text(), archive["integrity"].text(),
                                path);
    });
  });
}

fs::path fetch_file(const InstallTarget& target, const std::string& url,
                    const std::string& sha256) {
  const std::string digest = std::string(kDigestPrefix) + sha256;
  return trying_to("download " + url, [&] {
    return cached(target, digest, [&](const fs::path& path) {
      download_verified<Sha256>(target, url, digest, path);
    });
  });
}

void unpack(const InstallTarget& target, const fs::path& archive, const std::string& prefix,
            const std::string& to) {
  const Fd file = open_at(AT_FDCWD, archive);
  ArchiveReader reader(file.get(), ArchiveReader::Format::package,
                       "cannot unpack " + quote(archive.native()) + ": ", ErrorCode::damaged);
  const Source content = [&](std::span<char> buffer) {
    WaitContext{.stop = target.options().stop}.require();
    return reader.read(buffer);
  };
  while (archive_entry* entry = reader.next_entry()) {
    const char* name = archive_entry_pathname(entry);
    const std::string path = fs::path(name != nullptr ? name : "").lexically_normal();
    if (archive_entry_filetype(entry) != AE_IFREG || !path.starts_with(prefix)) continue;
    const bool is_program = (archive_entry_perm(entry) & S_IXUSR) != 0;
    target.sandbox().files().write(to + "/" + path.substr(prefix.size()), content,
                                   {.mode = is_program ? 0755 : 0644});
  }
}

void require_version(const InstallTarget& target, const std::string& program,
                     const std::string& version) {
  const std::string output =
      target.run("run " + target.agent() + " in this image", {program, "--version"});
  if (output.find(version) == std::string::npos)
    fail(ErrorCode::damaged, "installed " + target.agent() + " " + version +
                                 ", but its --version prints " + quote(trimmed(output)));
}

}  // namespace sandfork::agents
