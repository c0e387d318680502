#include "local/snapshotter/snapshotter.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "local/common/store/protocol.hpp"
#include "local/snapshotter/scanner.hpp"
#include "local/snapshotter/untimed_files.hpp"

namespace sandfork::snapshotter {
namespace {

/// The kernel merges the events that wait for this long, which makes reading them cheap.
constexpr auto kEventDelay = 10ms;
constexpr std::size_t kMaxPasses = 8;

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
    Writers writers{{}, request.open_files.has_async_io, !request.is_last};
    for (const ino_t shown : request.open_files.mapped)
      writers.mapped.insert({shown, tracker_.real_inode(shown)});
    mark_untimed_files(files, source_.upper, writers);
    for (File* file : files) file->pass = static_cast<std::uint32_t>(thaws_.size());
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
