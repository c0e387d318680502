#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <exception>
#include <map>
#include <memory>
#include <string>

#include <sandfork/types.hpp>

#include "local/common/store/view.hpp"

namespace sandfork::images {

/// Writes a tar. It refuses what `unpack` would refuse to read back.
class Packer {
 public:
  /// An archive is in zstd. An OCI layer is plain, with whiteouts and without holes.
  enum class Kind : std::uint8_t { archive, layer };

  Packer(Sink sink, Kind kind);
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;
  ~Packer() = default;

  void add_text(const std::string& name, std::string_view text);
  /// All but sockets, which a tar cannot hold.
  void add_tree(const store::View& root);
  /// What may differ, with deletions as in an OCI layer.
  void add_changes(const store::View& before, const store::View& after);
  void finish();

 private:
  using Entry = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

  static Entry describe(const std::string& path, const Stat& status);
  void add_directory_itself(int dir, const std::string& path);
  void add_directory(const store::View& dir, const std::string& path);
  void add_entry(const store::View::Entry& found, const std::string& name, const std::string& path);
  void add_content(const Entry& entry, const Fd& file);
  void write_header(const Entry& entry);
  void write(std::string_view bytes);
  void require(la_ssize_t status) const;

  Sink sink_;
  Kind kind_;
  /// What `sink_` threw, which cannot pass through libarchive.
  std::exception_ptr interruption_;
  std::map<ino_t, std::string> first_names_;
  std::uint64_t entries_ = 0;
  std::uint64_t bytes_ = 0;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_;
};

}  // namespace sandfork::images
