#include "local/snapshotter/layer_writer.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/errors.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/store/copier.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/prune.hpp"

namespace sandfork::snapshotter {

LayerWriter::LayerWriter(const store::Store& store, int upper, std::uint32_t number,
                         std::string base, const Workers& workers)
    : store_(&store),
      upper_(upper),
      number_(number),
      base_(std::move(base)),
      workers_(&workers),
      versions_(store, base_, workers, count_bytes_) {}

store::LayerDraft& LayerWriter::layer() {
  if (!layer_) {
    layer_.emplace(*store_);
    layer_->set_base(base_, store::IfPruned::accept);
  }
  return *layer_;
}

LayerWriter::DraftDirectory& LayerWriter::draft_of(const Directory& directory) {
  for (const Directory* above = &directory;
       above != nullptr && directories_.try_emplace(above).second;)
    above = above->parent;
  return directories_.at(&directory);
}

Fd LayerWriter::open_in_layer(const Directory& directory) const {
  Fd dir = directory.open_below(layer_.value().tree());  // NOLINT(*-unchecked-optional-access)
  if (!dir) fail(ErrorCode::internal, "a directory of the new snapshot has gone");
  return dir;
}

void LayerWriter::add(const Directory& directory, NamedEntry& entry) {
  DraftDirectory& draft = draft_of(directory);
  const bool is_in_base = draft.removed.erase(entry.first) > 0;
  entry.second.first_layer = is_in_base ? 0 : number_;
  if (const auto& inner = entry.second.directory)
    draft_of(*inner).is_opaque = is_in_base || inner->is_opaque;
  if (S_ISCHR(entry.second.type)) {
    if (draft.whiteouts.insert(entry.first).second) draft.unmade.insert(entry.first);
  } else if (draft.whiteouts.erase(entry.first) > 0 && draft.unmade.erase(entry.first) == 0) {
    store::remove_if_there(open_in_layer(directory).get(), entry.first);
  }
}

void LayerWriter::remove(const Directory& directory, const NamedEntry& entry) {
  DraftDirectory& draft = draft_of(directory);
  if (draft.exists) remove_tree(open_in_layer(directory).get(), entry.first);
  draft.whiteouts.erase(entry.first);
  draft.unmade.erase(entry.first);
  if (entry.second.first_layer == number_) return;
  for (auto* names : {&draft.removed, &draft.whiteouts, &draft.unmade}) names->insert(entry.first);
}

void LayerWriter::forget(const Entry& entry) {
  directories_.erase(entry.directory.get());
  versions_.forget(entry);
}

void LayerWriter::make_directories() {
  std::map<std::size_t, std::vector<std::pair<const Directory*, DraftDirectory*>>> by_depth;
  for (auto& [directory, draft] : directories_) {
    if (!draft.exists || !draft.unmade.empty())
      by_depth[directory->depth].emplace_back(directory, &draft);
  }
  for (const auto& [depth, level] : by_depth) {
    layer();
    workers_->run(level.size(), level.size(), [&](std::size_t index) {
      const auto& [directory, draft] = level[index];
      const Fd dir =
          draft->exists || depth == 0
              ? open_in_layer(*directory)
              : store::make_directory(open_in_layer(*directory->parent).get(), directory->name);
      if (!std::exchange(draft->exists, true) && draft->is_opaque) store::make_opaque(dir.get());
      for (const std::string& name : std::exchange(draft->unmade, {}))
        store::make_whiteout(dir.get(), name);
    });
  }
}

bool LayerWriter::can_share_blocks() {
  if (!can_share_blocks_) {
    const auto temporary = [&] {
      return open_at(store_->fd(), "drafts", {O_RDWR | O_TMPFILE, 0600});
    };
    can_share_blocks_ = ::ioctl(temporary().get(), FICLONE, temporary().get()) == 0;
  }
  return *can_share_blocks_;
}

bool LayerWriter::write_difference(File& file) {
  const Link& link = file.links[0];
  const Entry& entry = link.entry->second;
  const bool is_large = file.size >= kLargeFile && file.links.size() == 1 && !can_share_blocks();
  const bool is_in_tree = entry.last_layer == number_;
  const bool has_copy = is_in_tree || entry.first_layer != number_;
  if (!file.is_regular() || !has_copy) return false;
  if (!is_large && (is_in_tree || file.due == File::Due::changed)) return false;
  const Fd source = file.open_in(link.parent->open_below(upper_).get());
  if (!source) return false;

  if (is_in_tree) {
    const Fd copy = open_at(open_in_layer(*link.parent).get(), link.name(), {O_RDWR | O_NOFOLLOW});
    if (stat_of(copy.get()).st_nlink > 1) return false;
    update_copy(source.get(), copy.get(), link.name(), *workers_);
    return true;
  }
  const auto outcome = versions_.update(file, source.get(), is_large);
  if (outcome == FileVersions::Outcome::stored) include(*link.parent);
  return outcome != FileVersions::Outcome::needs_whole_copy;
}

void LayerWriter::copy(File& file, int from, int to) {
  const std::string& name = file.links[0].name();
  auto status = file.is_regular() ? Stat{} : file.status_in(from);
  if (!status) return;
  const Fd source = file.is_regular() ? file.open_in(from, &*status) : Fd();
  if (file.is_regular() && !source) return;
  for (const Link& link : file.links) {
    if (std::exchange(link.entry->second.last_layer, 0) == number_)
      store::remove_if_there(open_in_layer(*link.parent).get(), link.name());
  }
  try {
    source ? store::copy_file(source.get(), *status, name, to, count_bytes_)
           : store::copy_node(from, name, *status, to);
  } catch (const Error& error) {
    // A symlink can be replaced between the two calls that read it.
    if (source || error.code() == ErrorCode::exhausted) throw;
    store::remove_if_there(to, name);
    return;
  }
  for (const Link& link : std::span(file.links).subspan(1)) {
    check(::linkat(to, name.c_str(), open_in_layer(*link.parent).get(), link.name().c_str(), 0),
          "link", link.name());
  }
  for (const Link& link : file.links) link.entry->second.last_layer = number_;
  file.due = File::Due::no;
}

void LayerWriter::write(std::span<File* const> files) {
  // Old versions go before new ones come, so that the disk never has to hold both.
  if (number_ > 1 &&
      std::ranges::any_of(files, [](File* file) { return file->size >= kLargeFile; }))
    best_effort([&] { store::prune_layers(*store_, base_); });
  std::vector<File*> whole;
  for (File* file : files) {
    if (write_difference(*file)) {
      file->due = File::Due::no;
      continue;
    }
    whole.push_back(file);
    for (const Link& link : file->links) {
      versions_.forget(link.entry->second);
      include(*link.parent);
    }
  }
  make_directories();
  progress_.files = 0;
  progress_.bytes = 0;
  progress_.total_files = whole.size();
  for (const File* file : whole) progress_.total_bytes += file->size;
  const ScopeGuard end_of_copy([this] {
    progress_.total_files = 0;
    progress_.total_bytes = 0;
  });
  workers_->run_on_files(whole, [&](const Directory& directory, std::span<File* const> batch) {
    const Fd from = directory.open_below(upper_);
    const Fd to = open_in_layer(directory);
    for (File* file : batch) copy(*file, from.get(), to.get());
    progress_.files += batch.size();
  });
}

void LayerWriter::start_over(Manifest& manifest) {
  for (auto& [inode, file] : manifest.files) {
    for (const Link& link : file.links) {
      Entry& entry = link.entry->second;
      if (std::exchange(entry.last_layer, 0) == number_ || versions_.has(entry))
        file.due = File::Due::changed;
    }
  }
  for (auto& [directory, draft] : directories_) {
    draft.exists = false;
    draft.unmade = draft.whiteouts;
  }
  versions_.clear();
  layer_.reset();
}

std::optional<std::string> LayerWriter::publish(const std::string& sandbox) {
  if (directories_.empty()) return std::nullopt;
  store::LayerDraft& draft = layer();
  versions_.write(draft);
  // The attributes come last, since new entries would inherit some of them and change others.
  std::vector<const Directory*> all;
  all.reserve(directories_.size());
  for (const auto& each : directories_) all.push_back(each.first);
  workers_->run(all.size(), all.size() / 4, [&](std::size_t index) {
    all[index]->attributes.apply_to(open_in_layer(*all[index]).get(), all[index]->name);
  });
  store::drop_link(*store_, sandbox, store::kNext);
  ScopeGuard unless_published([&] { store::drop_link(*store_, sandbox, store::kNext); });
  draft.publish(sandbox, store::kNext);
  store::seal_layer(*store_, draft.id());
  store::allow_pruning(*store_, draft.id());
  store::promote_next(*store_, sandbox, store::kLiveSnapshot);
  unless_published.dismiss();
  return draft.id();
}

}  // namespace sandfork::snapshotter
