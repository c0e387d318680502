// Fuzzes the parsers of an agent's frames and traces, of skills, and of an imported run's patch.
#include "agents/adapters/claude_code/claude_code.hpp"
#include "agents/adapters/codex/codex.hpp"
#include "agents/core/front_matter.hpp"
#include "agents/tracing/trace_receiver.hpp"
#include "diff/patch.hpp"
#include "fuzz.hpp"

namespace sandfork::fuzz {

void try_input(std::string_view input) {
  using namespace agents;
  const std::string text(input);
  const Json frame = Json::parse(text);
  const Emit ignore = [](const Event&) {};
  ClaudeFrames().add(frame, ignore);
  CodexItems().complete(frame, ignore);
  allowing_errors([&] { read_json_spans(text, [](const Span&) {}); });
  allowing_errors([&] { read_protobuf_spans(text, [](const Span&) {}); });
  diff::edit_binary_files("index 0..1\nGIT binary patch\nliteral " + text, 1000,
                          [](const std::string& content) { return content + "!"; });
  const agents::SkillText skill = agents::complete_skill(text, "file");
  require(is_plain_name(skill.name));
}

}  // namespace sandfork::fuzz
