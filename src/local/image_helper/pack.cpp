#include "local/image_helper/pack.hpp"

#include <climits>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/file_content.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/block_deltas.hpp"
#include "local/common/store/prune.hpp"
#include "local/image_helper/layer_format.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::images {
namespace {

void add_attributes(archive_entry* entry, int file, const std::string& path) {
  for (auto& [name, stored] : read_extended_attributes(file, path)) {
    const std::string value = attribute_for_archive(name, std::move(stored));
    archive_entry_xattr_add_entry(entry, name.c_str(), value.data(), value.size());
  }
}

void require_no_whiteout_name(const std::string& name, const std::string& path) {
  if (name.starts_with(kWhiteoutPrefix))
    fail(ErrorCode::unsupported,
         "an OCI image cannot hold " + quote(path) +
             ", because that name marks a deletion; rename or delete the file");
}

constexpr const char* kUnfinished = "layer";

}  // namespace

Packer::Packer(Sink sink, Kind kind)
    : kind_(kind),
      tar_(std::move(sink), kind == Kind::layer ? ArchiveWriter::Format::layer_tar
                                                : ArchiveWriter::Format::pax_zstd) {}

Packer::Entry Packer::describe(const std::string& path, const Stat& status) {
  if (path.size() >= PATH_MAX)
    fail(ErrorCode::exhausted, "cannot export " + quote(path) + ": it is longer than 4095 bytes");
  Entry entry = ArchiveWriter::new_entry(path, status.st_mode);
  archive_entry_set_uid(entry.get(), isolation::inner_id(status.st_uid));
  archive_entry_set_gid(entry.get(), isolation::inner_id(status.st_gid));
  archive_entry_set_mtime(entry.get(), status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  return entry;
}

void Packer::write_header(const Entry& entry) {
  bytes_ += static_cast<std::uint64_t>(archive_entry_size(entry.get()));
  if (++entries_ > kMaxImageEntries || bytes_ > kMaxImageBytes) {
    fail(ErrorCode::exhausted,
         "cannot export more than 64 GiB, holes included, or 5,000,000 files");
  }
  tar_.begin(entry);
}

void Packer::add_text(const std::string& name, std::string_view text) {
  Stat status{};
  status.st_mode = S_IFREG | 0600;
  const Entry entry = describe(name, status);
  archive_entry_set_size(entry.get(), std::ssize(text));
  write_header(entry);
  tar_.write(text);
}

void Packer::add_tree(const store::View& root, const store::View& below) {
  add_directory(root, below, ".");
}

void Packer::add_changes(const store::View& before, const store::View& after) {
  add_directory_itself(after.top(), ".");
  const auto visit = [this](const store::Difference& difference) {
    const auto& [path, name, was, is] = difference;
    if (!is || S_ISSOCK(is->status.st_mode)) {
      if (was) add_text(split_path(path).parent + "/" + std::string(kWhiteoutPrefix) + name, "");
      return false;
    }
    require_no_whiteout_name(name, path);
    if (S_ISDIR(is->status.st_mode)) {
      add_directory_itself(store::open_entry(is->dir, name).get(), path);
      return true;
    }
    if (!was || !same_file(was->status, is->status)) add_entry(*is, name, path);
    return false;
  };
  store::compare(before, after, visit, ".");
}

void Packer::add_directory_itself(int dir, const std::string& path) {
  const Entry entry = describe(path, stat_of(dir));
  add_attributes(entry.get(), dir, path);
  write_header(entry);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `View`.
void Packer::add_directory(const store::View& dir, const store::View& below,
                           const std::string& path) {
  add_directory_itself(dir.top(), path);
  const bool is_layer = kind_ == Kind::layer;
  const auto path_of = [&](std::string_view name) {
    return std::string(path).append("/").append(name);
  };
  if (is_layer && dir.is_opaque()) add_text(path_of(kOpaqueMark), "");
  // In a directory that lies in one layer alone, overlayfs would list a whiteout.
  const bool needs_whiteouts = is_layer && below.reaches(0);
  for (const auto& [name, level] : dir.names()) {
    const std::string inner = path_of(name);
    const auto found = dir.find(name, level);
    if (!found || S_ISSOCK(found->status.st_mode)) {
      if (needs_whiteouts) add_text(path_of(std::string(kWhiteoutPrefix) + name), "");
      continue;
    }
    if (is_layer) require_no_whiteout_name(name, inner);
    if (S_ISDIR(found->status.st_mode)) {
      const store::View entered = dir.enter(name);
      add_directory(entered, entered.is_opaque() ? store::View() : below.enter(name), inner);
    } else {
      add_entry(*found, name, inner);
    }
  }
}

void Packer::add_entry(const store::View::Entry& found, const std::string& name,
                       const std::string& path) {
  const Stat& status = found.status;
  const Entry entry = describe(path, status);
  const std::string& first =
      status.st_nlink > 1 ? first_names_.try_emplace(status.st_ino, path).first->second : path;
  if (first != path) {
    archive_entry_copy_hardlink(entry.get(), first.c_str());
  } else if (S_ISLNK(status.st_mode)) {
    archive_entry_copy_symlink(entry.get(), read_link(found.dir, name).value_or("").c_str());
  } else if (S_ISREG(status.st_mode)) {
    const Fd file = store::open_entry(found.dir, name);
    add_attributes(entry.get(), file.get(), path);
    add_content(entry, file);
    return;
  }
  write_header(entry);
}

void Packer::add_content(const Entry& entry, const Fd& file) {
  const off_t size = stat_of(file.get()).st_size;
  archive_entry_set_size(entry.get(), size);
  off_t data = 0;
  for_each_extent(file.get(), [&](off_t start, off_t end) {
    archive_entry_sparse_add_entry(entry.get(), start, end - start);
    data += end - start;
  });
  if (data == 0 && size > 0) archive_entry_sparse_add_entry(entry.get(), size, 0);
  if (data == size || kind_ == Kind::layer) archive_entry_sparse_clear(entry.get());
  write_header(entry);

  // libarchive must be given the zeros of each hole, although it does not store them.
  static const std::string zeros(kChunkSize, '\0');
  off_t written = 0;
  const auto skip_to = [&](off_t offset) {
    for (; written < offset; written += std::min(offset - written, std::ssize(zeros))) {
      tar_.write(std::string_view(zeros).substr(0, static_cast<std::size_t>(offset - written)));
    }
  };
  read_data(file.get(), [&](off_t offset, std::string_view bytes) {
    skip_to(offset);
    tar_.write(bytes);
    written += std::ssize(bytes);
  });
  skip_to(size);
}

BlobWriter::BlobWriter(int layout, std::string subject, store::ProgressReporter& reporter)
    : layout_(layout), subject_(std::move(subject)), reporter_(&reporter) {
  make_dirs(layout, "blobs/sha256");
}

std::string BlobWriter::pack(const BlobSource& layer, const Sink& sink) {
  Sha256 hash;
  Packer packer(
      [&](std::string_view bytes) {
        hash.add(bytes);
        sink(bytes);
        total_ += bytes.size();
        reporter_->step_if_slow("Packing " + subject_ + ": " + std::to_string(total_ >> 20U) +
                                " MiB");
      },
      Packer::Kind::layer);
  packer.add_tree(store::View(layer.trees), store::View(layer.below));
  packer.finish();
  return hash.finish();
}

OciBlob BlobWriter::keep(const Fd& file, const std::string& digest) const {
  check(rename_directly(layout_, kUnfinished, layout_, blob_path(digest)), "write a layer");
  return {blob_path(digest), digest, static_cast<std::uint64_t>(stat_of(file.get()).st_size)};
}

OciBlob BlobWriter::write_plain(const BlobSource& layer) {
  const Fd file = open_at(layout_, kUnfinished, {O_WRONLY | O_CREAT | O_EXCL, 0600});
  return keep(
      file, pack(layer, [&](std::string_view bytes) { write_all(file.get(), bytes, "a layer"); }));
}

OciBlob BlobWriter::write_compressed(const BlobSource& layer) {
  const Fd file = open_at(layout_, kUnfinished, {O_WRONLY | O_CREAT | O_EXCL, 0600});
  Sha256 hash;
  const auto save = [&](std::string_view bytes) {
    hash.add(bytes);
    write_all(file.get(), bytes, "a layer");
  };
  ArchiveWriter zstd(save, ArchiveWriter::Format::zstd);
  std::string diff_id = pack(layer, [&](std::string_view bytes) { zstd.write(bytes); });
  zstd.finish();
  OciBlob blob = keep(file, hash.finish());
  blob.diff_id = std::move(diff_id);
  return blob;
}

std::vector<BlobSource> split_into_blobs(const store::Store& store,
                                         std::span<const store::Pin> stack, std::size_t count) {
  // Returns the index of the topmost tree that has to be in the same blob as this one.
  const auto top_for = [&](std::size_t index) -> std::size_t {
    const store::Pin& tree = stack[index];
    const std::string path = store::layer_path(tree.layer);
    if (store::is_pruned(store, tree.layer) || !store::list_deltas(store, tree.layer).empty() ||
        !store::is_current(store, {&tree, 1}))
      return 0;
    if (!store::linked_layer(store, path) || stat_at(store.fd(), path + "/" + store::kBlobsFile))
      return index;
    const auto above = stack.first(index);
    const auto hides = [&](const store::Pin& upper) { return store::hides_a_file(upper, tree); };
    return static_cast<std::size_t>(std::ranges::find_if(above, hides) - above.begin());
  };
  std::vector<BlobSource> blobs;
  for (std::size_t end = count, start = 0; end > 0; end = start) {
    start = end - 1;
    for (std::size_t index = end; start > 0 && index > start;)
      start = std::min(start, top_for(--index));
    blobs.push_back({stack.subspan(start, end - start), stack.subspan(end)});
  }
  return blobs;
}

std::vector<std::string> write_layout(int dir, const records::ImageRecord& image,
                                      const std::vector<BlobSource>& blobs,
                                      store::ProgressReporter& reporter) {
  BlobWriter writer(dir, image.name, reporter);
  std::vector<OciBlob> layers;
  std::vector<std::string> digests;
  digests.reserve(blobs.size());
  for (const BlobSource& blob : blobs)
    digests.push_back(layers.emplace_back(writer.write_plain(blob)).digest);
  write_manifest(dir, image, layers);
  return digests;
}

}  // namespace sandfork::images
