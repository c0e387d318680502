#include "images/recipe.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/process.hpp"

namespace sandfork::images {
namespace {

using namespace std::chrono_literals;

/// Turns the script's stderr into progress, and keeps what explains a failure.
class Transcript {
 public:
  explicit Transcript(store::Reporter& reporter) : reporter_(&reporter) {}

  void add(std::string_view bytes) {
    partial_ += bytes;
    for (std::size_t end = 0; (end = partial_.find('\n')) != std::string::npos;) {
      add_line(partial_.substr(0, end));
      partial_.erase(0, end + 1);
    }
  }

  std::string cause() const { return first_error_.empty() ? last_line_ : first_error_; }

 private:
  void add_line(const std::string& line) {
    if (line.starts_with("I: ")) {
      // The other lines are about hooks, keys and folders, and mean nothing to the user.
      for (const char* verb : {"I: downloading", "I: extracting", "I: installing", "I: creating"}) {
        if (line.starts_with(verb))
          reporter_->step("Building the default image: " + line.substr(3));
      }
    } else if (!line.empty()) {
      last_line_ = line;
      if (first_error_.empty() && line.starts_with("E: ")) first_error_ = line.substr(3);
    }
  }

  store::Reporter* reporter_;
  std::string partial_;
  std::string first_error_;
  std::string last_line_;
};

void require_tools() {
  if (!find_program("mmdebstrap") || ::access(kDebianKeyring, R_OK) != 0) {
    fail(ErrorCode::unsupported,
         "building the default image needs mmdebstrap and Debian's keys; run: sudo apt-get install "
         "mmdebstrap debian-archive-keyring");
  }
}

/// Gives the script time to remove its files. It is gone when its stderr ends.
void interrupt(const Child& script, const Fd& its_stderr) {
  script.signal_group(SIGTERM);
  const Deadline deadline = deadline_after(30s);
  std::array<char, 4096> unused{};
  while (wait_for(its_stderr.get(), POLLIN, {.deadline = deadline})) {
    if (read_some(its_stderr.get(), unused, "the build's output") == 0) return;
  }
  script.signal_group(SIGKILL);
}

}  // namespace

void run_recipe(const std::string& script, NodeSource source, int archive,
                store::Reporter& reporter) {
  require_tools();
  reporter.notice("Building the default image. This happens once, and takes a minute or two.");
  if (source == NodeSource::debian) {
    reporter.notice(std::string("It gets Debian's Node.js. For version 24, ") + kHowToGetNode24 +
                    ".");
  }
  Pipe log = make_pipe();
  Child child = Child::spawn({"/bin/sh", script, to_string(source)},
                             {.fds = {{STDOUT_FILENO, archive}, {STDERR_FILENO, log.write.get()}}});
  log.write.reset();

  Transcript transcript(reporter);
  ScopeGuard on_cancel([&] { interrupt(child, log.read); });
  std::array<char, 4096> buffer{};
  while (reporter.wait(log.read.get())) {
    const std::size_t count = read_some(log.read.get(), buffer, "the build's output");
    if (count == 0) break;
    transcript.add({buffer.data(), count});
  }
  on_cancel.dismiss();
  if (child.wait() != 0) {
    fail(ErrorCode::unavailable, "cannot build the default image: " + transcript.cause());
  }
}

}  // namespace sandfork::images
