#include "diff/git_index.hpp"

#include <optional>

#include <climits>

#include "base/text/strings.hpp"

namespace sandfork::diff {
namespace {

/// Version 4 can spell a long path in a few bytes, so the file's size does not bound theirs.
constexpr std::size_t kMostPathBytes = std::size_t{256} << 20U;

/// Past the end, it gives zeros and empty texts.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::size_t left() const { return rest_.size(); }

  std::string_view take(std::size_t count) {
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = (value << 8U) | static_cast<unsigned char>(byte);
    return value;
  }

  /// Seven bits in each byte, as offsets are written in a pack.
  std::size_t offset() {
    std::size_t byte = number(1);
    std::size_t value = byte & 0x7fU;
    while ((byte & 0x80U) != 0) {
      byte = number(1);
      value = ((value + 1) << 7U) | (byte & 0x7fU);
    }
    return value;
  }

  std::string_view up_to_nul() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }

 private:
  std::string_view rest_;
};

/// Replaces `path`, which is that of the entry before. Returns false if the entry is damaged.
bool read_entry(Reader& reader, std::size_t version, std::size_t hash_size, std::string& path) {
  constexpr std::size_t kStatSize = 40;
  constexpr std::size_t kHasMoreFlags = 0x4000;
  const std::size_t start = reader.left();
  reader.take(kStatSize + hash_size);
  if ((reader.number(2) & kHasMoreFlags) != 0) reader.take(2);
  const std::size_t dropped = version == 4 ? reader.offset() : path.size();
  if (dropped > path.size()) return false;
  path.resize(path.size() - dropped);
  path += reader.up_to_nul();
  if (version != 4) reader.take((8 - ((start - reader.left()) % 8)) % 8);
  return reader.left() >= hash_size && path.size() < PATH_MAX;
}

}  // namespace

GitIndex GitIndex::parse(std::string_view bytes, ObjectFormat format) {
  const std::size_t hash_size = format == ObjectFormat::sha1 ? 20 : 32;
  Reader reader(bytes);
  GitIndex index;
  if (reader.take(4) != "DIRC") return index;
  const std::size_t version = reader.number(4);
  std::string path;
  std::size_t path_bytes = 0;
  for (std::size_t left = reader.number(4); left > 0; --left) {
    if (!read_entry(reader, version, hash_size, path) || path_bytes > kMostPathBytes) return index;
    path_bytes += index.paths.emplace_back(path).size();
  }
  while (reader.left() > hash_size) {
    const std::string_view name = reader.take(4);
    const std::string_view data = reader.take(reader.number(4));
    if (name == "link") index.shared_file = "sharedindex." + to_hex(data.substr(0, hash_size));
  }
  return index;
}

}  // namespace sandfork::diff
