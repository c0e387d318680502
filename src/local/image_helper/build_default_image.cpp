// Builds the default image with the script build-default-image, and imports the result.
#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/default_image.hpp"
#include "local/image_helper/external_program.hpp"
#include "local/image_helper/requests.hpp"

namespace sandfork::images {
namespace {

/// Runs the script that writes the default image to `archive` as a tar. This must happen outside
/// the outer namespace, because mmdebstrap makes a user namespace of its own.
void run_recipe(const std::string& script, const std::string& name, NodeSource source, int archive,
                store::ProgressReporter& reporter) {
  const std::string suite = debian_suite_of(name);
  if (!find_program("mmdebstrap") || ::access(kDebianKeyring, R_OK) != 0) {
    fail(ErrorCode::unsupported,
         "building the default image needs mmdebstrap and Debian's keys; run: sudo apt-get install "
         "mmdebstrap debian-archive-keyring");
  }
  reporter.notice("Building the default image. This happens once, and takes a minute or two.");
  if (source == NodeSource::debian) {
    reporter.notice(std::string("It gets Debian's Node.js. For version 24, ") + kHowToGetNode24 +
                    ".");
  }
  std::string first_error;
  std::string last_warning;
  const auto on_line = [&](const std::string& line) {
    if (first_error.empty() && line.starts_with("E: ")) first_error = line.substr(3);
    if (!line.starts_with("I: ")) last_warning = line;
    // mmdebstrap's other lines are about hooks, keys and folders, and mean nothing to the user.
    for (const char* verb : {"I: downloading", "I: extracting", "I: installing", "I: creating"}) {
      if (line.starts_with(verb)) reporter.step("Building the default image: " + line.substr(3));
    }
  };
  const ToolRun run{
      {"/bin/sh", script, to_string(source), suite}, {.fds = {{STDOUT_FILENO, archive}}}, on_line};
  if (run_tool(run, reporter).status != 0) {
    fail(ErrorCode::unavailable,
         "cannot build the default image: " + (first_error.empty() ? last_warning : first_error));
  }
}

}  // namespace

records::ImageRecord build_default(const store::Store& store, const std::string& own_path,
                                   const std::string& name, store::ProgressReporter& reporter) {
  const Lock lock =
      store::lock_folder(store, "images", "Waiting for the default image to be built", reporter);
  const auto existing = store::Images(store).find(name);
  if (existing && !needs_building(existing)) return *existing;

  const NodeSource source = available_node_source();
  const Fd archive = open_at(store.fd(), "drafts", {.flags = O_RDWR | O_TMPFILE, .mode = 0600});
  run_recipe(split_path(own_path).parent + "/build-default-image", name, source, archive.get(),
             reporter);
  check(::lseek(archive.get(), 0, SEEK_SET), "read the built image");
  isolation::continue_in_outer_namespace(store.ids());
  return import_image(store, archive.get(), "the built image", describe_default_image(name, source),
                      reporter);
}

}  // namespace sandfork::images
