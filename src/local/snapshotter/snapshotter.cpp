#include "local/snapshotter/snapshotter.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/errors.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/protocol.hpp"
#include "local/snapshotter/scanner.hpp"

namespace sandfork::snapshotter {
namespace {

/// The kernel merges the events that wait for this long, which makes reading them cheap.
constexpr auto kEventDelay = 10ms;
/// A direct write sets the ctime when it is submitted, and has landed or failed after this long.
constexpr std::chrono::nanoseconds kLongestWrite = 60s;
constexpr std::size_t kMaxPasses = 8;

/// On tmpfs, a write through a mapping never sets a time, even after unmapping.
bool is_on_tmpfs(int dir) {
  struct statfs status{};
  check(::fstatfs(dir, &status), "inspect the store's filesystem");
  return status.f_type == TMPFS_MAGIC;
}

class Snapshotter {
 public:
  Snapshotter(const store::Store& store, const Source& source, Channel& keeper)
      : store_(&store), source_(source), keeper_(&keeper), tracker_(source.upper, manifest_) {}

  void run() {
    for (;;) {
      std::array fds{pollfd{keeper_->fd(), POLLIN, 0}, pollfd{tracker_.fd(), POLLIN, 0}};
      wait_for(fds);
      if (!wait_for(keeper_->fd(), POLLIN, {.deadline = deadline_after(kEventDelay)})) {
        tracker_.read_events();
        if (durations_.empty()) tracker_.drop_busy_directories();
        continue;
      }
      if (!keeper_->fill()) return;
      while (const auto frame = keeper_->take()) answer(*frame);
    }
  }

 private:
  void answer(const Frame& request) {
    try {
      if (request.is<Commit>()) {
        keeper_->send(commit());
      } else if (request.is<Cancel>()) {
        start_over();
        keeper_->send(Done{});
      } else {
        const PassDone done = make_pass(request.as<StartPass>(), keeper_->take_fd());
        keeper_->send(done);
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) return;
      if (!can_go_on_after(error)) throw;
      start_over();
      keeper_->send(Failure::of(error));
    }
  }

  /// Moves the draft to the trash, but keeps the manifest. On a full disk, the next snapshot must
  /// not need more room than the one that failed.
  void start_over() {
    if (writer_) writer_->start_over(manifest_);
    for (auto& [inode, file] : manifest_.files) file.postpone();
    std::erase_if(manifest_.files, [&](const auto& each) {
      if (each.second.links.empty()) tracker_.forget(each.second);
      return each.second.links.empty();
    });
    tracker_.require_full_scan();
    durations_.clear();
  }

  PassDone make_pass(const StartPass& request, const Fd& root) {
    const Clock::time_point start = Clock::now();
    thaws_.push_back(request.previous_thaw);
    if (!writer_) {
      writer_ = std::make_unique<LayerWriter>(*store_, source_.upper, layers_ + 1, source_.base,
                                              workers_);
    }
    const bool is_full = tracker_.begin_pass(request.open_files);
    const std::vector<File*> files =
        Scanner(manifest_, tracker_, *writer_, {&source_.reserved_names, thaws_, is_full})
            .scan(source_.upper);
    const Clock::duration scanning = Clock::now() - start;

    std::vector<File*> changed;
    std::ranges::copy_if(files, std::back_inserter(changed),
                         [](const File* file) { return file->due == File::Due::changed; });
    tracker_.cover(changed, root.get(), workers_);
    note_how_files_can_change(files, request);
    writer_->write(files);
    is_complete_ = true;
    for (File* file : files) {
      if (file->postpone()) is_complete_ = false;
    }

    const Clock::duration duration = Clock::now() - start;
    const bool has_shrunk = durations_.empty() || 2 * duration < durations_.back();
    durations_.push_back(duration);
    // With no events, every pass scans the whole layer.
    const bool can_shrink = tracker_.fd() >= 0 || 2 * scanning < duration;
    return {has_shrunk && can_shrink && durations_.size() < kMaxPasses};
  }

  void note_how_files_can_change(std::span<File* const> files, const StartPass& request) {
    std::unordered_set<ino_t> mapped;
    for (const ino_t shown : request.open_files.mapped)
      mapped.insert({shown, tracker_.real_inode(shown)});
    const std::int64_t landed = file_clock() - kLongestWrite.count();
    for (File* file : files) {
      file->pass = static_cast<std::uint32_t>(thaws_.size());
      file->is_untimed =
          file->is_regular() &&
          (is_on_tmpfs_ || (request.open_files.has_async_io && file->ctime > landed) ||
           (mapped.contains(file->inode) && (request.is_last || !protect_mapping(*file))));
    }
  }

  /// A write through a mapping sets the ctime only if its page was clean. So this flushes a large
  /// file, which would otherwise have to be compared in every pass. Returns whether it did.
  bool protect_mapping(const File& file) const {
    if (file.size < kLargeFile) return false;
    const Fd dir = file.links[0].parent->open_below(source_.upper);
    const Fd opened = dir ? store::try_open_entry(dir.get(), file.links[0].name()) : Fd();
    constexpr unsigned kAll =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    return opened && stat_of(opened.get()).st_ino == file.inode &&
           ::sync_file_range(opened.get(), 0, 0, kAll) == 0;
  }

  Committed commit() {
    if (!is_complete_ || !writer_)
      fail(ErrorCode::unavailable, "the sandbox's files changed while it was frozen; try again");
    const auto layer = writer_->publish(source_.sandbox);
    writer_.reset();
    durations_.clear();
    if (!layer) return {source_.base};
    ++layers_;
    source_.base = *layer;
    return {*layer, true};
  }

  void while_workers_run() {
    // During a pass, the keeper sends nothing but `Cancel`.
    if (is_ready(keeper_->fd(), POLLIN)) fail(ErrorCode::cancelled, "cancelled");
    tracker_.read_events();
    if (!writer_ || !has_passed(next_report_)) return;
    next_report_ = deadline_after(250ms);
    const CopyProgress& done = writer_->progress();
    const auto part = [](auto some, auto all) {
      return std::to_string(some) + " of " + std::to_string(all);
    };
    keeper_->send(store::ProgressReport{
        done.total_files == 0
            ? "Looking for what changed"
            : (durations_.empty() ? "Copying what changed: " : "Copying what changed meanwhile: ") +
                  part(done.files.load(), done.total_files) + " files, " +
                  part(done.bytes >> 20U, done.total_bytes >> 20U) + " MiB"});
  }

  const store::Store* store_;
  /// Its `base` becomes the layer of the latest snapshot.
  Source source_;
  Channel* keeper_;
  bool is_on_tmpfs_ = is_on_tmpfs(source_.upper);
  Manifest manifest_;
  ChangeTracker tracker_;
  Workers workers_{[this] { while_workers_run(); }};
  std::uint32_t layers_ = 0;
  /// For each pass, counted from 1, what `file_clock` read at the end of its freeze.
  std::vector<std::int64_t> thaws_;

  // The remaining members are about the snapshot that is being taken.

  std::unique_ptr<LayerWriter> writer_;
  std::vector<Clock::duration> durations_;
  /// Whether the last pass found each file where its scan had.
  bool is_complete_ = false;
  Deadline next_report_ = Clock::now();
};

}  // namespace

void serve(const store::Store& store, const Source& source, Channel& keeper) {
  Snapshotter(store, source, keeper).run();
}

}  // namespace sandfork::snapshotter
