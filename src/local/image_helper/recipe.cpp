#include "local/image_helper/recipe.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "local/image_helper/tool.hpp"

namespace sandfork::images {

void run_recipe(const std::string& script, const std::string& name, NodeSource source, int archive,
                store::Reporter& reporter) {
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
  std::string last_remark;
  const auto on_line = [&](const std::string& line) {
    if (first_error.empty() && line.starts_with("E: ")) first_error = line.substr(3);
    if (!line.starts_with("I: ")) last_remark = line;
    // The other lines are about hooks, keys and folders, and mean nothing to the user.
    for (const char* verb : {"I: downloading", "I: extracting", "I: installing", "I: creating"}) {
      if (line.starts_with(verb)) reporter.step("Building the default image: " + line.substr(3));
    }
  };
  const ToolRun run{
      {"/bin/sh", script, to_string(source), suite}, {.fds = {{STDOUT_FILENO, archive}}}, on_line};
  if (run_tool(run, reporter).status != 0) {
    fail(ErrorCode::unavailable,
         "cannot build the default image: " + (first_error.empty() ? last_remark : first_error));
  }
}

}  // namespace sandfork::images
