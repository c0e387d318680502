// Provides the fixture for tests that install and run agents.
#pragma once

#include <list>

#include <sandfork/sandfork.hpp>

#include "base/json/json.hpp"
#include "support/support.hpp"

namespace sandfork::test {

using testing::AllOf;
using testing::Contains;
using testing::IsSupersetOf;

/// A project in a temporary folder, whose sandboxes have no network.
class AgentProject : public testing::Test {
 protected:
  void TearDown() override;

  const fs::path& project() const { return dir_.path(); }
  void write(const fs::path& path, const std::string& text) const {
    write_host_file(dir_ / path, text);
  }
  /// Commits what is in that folder, and returns the commit.
  std::string commit(const fs::path& folder, const std::string& tag) const;
  EnvironmentOptions settings() const;
  Experiment read(const std::string& text) const;
  /// Runs a script in the project, with `sandfork` on `PATH`.
  HostResult shell(const std::string& script, const std::string& input = "") const;

  /// Returns a new sandbox with the agent, which lasts until the test ends.
  const Sandbox& install(const Agent& agent);
  const Sandbox& install(const Agent& agent, const EnvironmentOptions& environment);
  ConversationOptions scripted(const std::string& script) const;

  Json setup;

 private:
  TempDir dir_;
  std::list<Sandbox> sandboxes_;
  std::vector<Snapshot> snapshots_before_ = local().list_snapshots();
};

/// Returns a line for each event, such as `operation.started shell Bash`, without what varies.
std::vector<std::string> outline(const Turn& turn);
/// The texts of the events of that type, joined.
std::string texts(const Turn& turn, Event::Type type);

}  // namespace sandfork::test
