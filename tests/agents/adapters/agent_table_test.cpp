// Tests the registry of agents, and the line splitter that their adapters share.
#include "agents/adapters/agent_table.hpp"

#include "base/text/lines.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(AgentTable, EachKindThatNeedsNoOptionsIsMadeByItsName) {
  const TempDir project;
  for (const agents::AgentKind& kind : agents::agent_kinds()) {
    if (kind.needs_options) continue;
    EXPECT_EQ(agents::agent_of_kind(kind.name, project.path()).name(), kind.name);
  }
  EXPECT_FAILS(invalid_input, "must be claude-code, codex or bub, not 'command'",
               agents::agent_of_kind("command", project.path()));
}

TEST(LineBuffer, JoinsPiecesAndKeepsBlankLines) {
  LineBuffer buffer;
  buffer.add("a");
  EXPECT_EQ(buffer.take_line(), std::nullopt);
  buffer.add("b\n\nc\nd\ne");
  EXPECT_EQ(buffer.take_line(), "ab");
  EXPECT_EQ(buffer.take_line(), "");
  buffer.add("f");
  EXPECT_EQ(buffer.take_lines(), "c\nd");
  EXPECT_EQ(buffer.take_lines(), std::nullopt);
  EXPECT_EQ(buffer.size(), 2);
  EXPECT_EQ(buffer.take_rest(), "ef");
  EXPECT_EQ(buffer.size(), 0);
}

TEST(LineBuffer, LinesToShowAreCutShortAndNeverBlank) {
  std::vector<std::string> shown;
  Lines lines([&](const std::string& line) { shown.push_back(line); });
  lines.add("a\r\n \nb\r" + std::string(3000, 'x'));
  lines.add("y\nlast");
  lines.finish();
  EXPECT_THAT(shown, testing::ElementsAre("a", "b", std::string(2000, 'x'), "last"));
}

}  // namespace
}  // namespace sandfork::test
