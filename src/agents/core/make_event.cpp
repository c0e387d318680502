#include "agents/core/make_event.hpp"

#include <map>

#include "agents/core/front_matter.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {

Tool canonical_tool(const std::string& name) {
  using enum Tool;
  static const std::map<std::string, Tool, std::less<>> tools{{"read", file_read},
                                                              {"fs_read", file_read},
                                                              {"view_image", file_read},
                                                              {"write", file_write},
                                                              {"fs_write", file_write},
                                                              {"edit", file_edit},
                                                              {"multiedit", file_edit},
                                                              {"notebookedit", file_edit},
                                                              {"fs_edit", file_edit},
                                                              {"apply_patch", file_edit},
                                                              {"bash", shell},
                                                              {"exec_command", shell},
                                                              {"webfetch", web_fetch},
                                                              {"web_fetch", web_fetch},
                                                              {"websearch", web_search},
                                                              {"web_search", web_search},
                                                              {"glob", glob},
                                                              {"find", glob},
                                                              {"grep", grep},
                                                              {"ls", list_dir},
                                                              {"task", agent_task},
                                                              {"agent", agent_task},
                                                              {"subagent", agent_task},
                                                              {"spawnagent", agent_task},
                                                              {"spawn_agent", agent_task}};
  const auto found = tools.find(replace_all(lower_case(name), ".", "_"));
  return found == tools.end() ? unknown : found->second;
}

Event tool_call(std::string id, std::string name, const Json& input) {
  const Tool tool = canonical_tool(name);
  return {.type = Event::Type::operation_started,
          .id = std::move(id),
          .name = std::move(name),
          .tool = tool,
          .input = input.dump()};
}

Event tool_result(std::string id, std::string output, Event::Outcome outcome) {
  return {.type = Event::Type::operation_finished,
          .text = std::move(output),
          .id = std::move(id),
          .outcome = outcome};
}

Event approval_request(std::string id, std::string tool, const Json& input) {
  Event event = tool_call(std::move(id), std::move(tool), input);
  event.type = Event::Type::input_requested;
  event.text = "May it use " + event.name + "?";
  event.options = {kApprove, kDeny};
  return event;
}

Event question_request(std::string id, const Json& question) {
  Event event{.type = Event::Type::input_requested,
              .text = question["question"].text(),
              .id = std::move(id)};
  for (const Json& option : question["options"].items())
    event.options.push_back(option["label"].text());
  return event;
}

std::string text_of_content(const Json& content) {
  if (!content.is_array()) return content.display();
  std::vector<std::string> parts;
  for (const Json& block : content.items())
    parts.push_back(block["text"].is_text() ? block["text"].text()
                                            : "[" + block["type"].text() + "]");
  return join(parts, "\n");
}

void note_skills_read(const Json& input, const std::string& output, const Emit& emit) {
  // By what came back, since a command can name the file in any number of ways.
  if (!input.mentions("SKILL.md")) return;
  std::optional<std::string> name;
  bool has_description = false;
  for (const std::string_view line : split(output, '\n')) {
    if (!name) name = value_in_line(line, "name");
    has_description = has_description || value_in_line(line, "description");
    // The file before it may lack its last line end.
    if (!trimmed(line).ends_with("---")) continue;
    if (name && has_description) emit({.type = Event::Type::skill_loaded, .name = *name});
    name.reset();
    has_description = false;
  }
}

}  // namespace sandfork::agents
