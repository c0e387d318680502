// The calls that clients in other languages need in another shape than the C++ API has. They are
// inline because they use libraries above this one, which each client links.
#pragma once

#include <unistd.h>

#include <functional>

#include <sandfork/evals.hpp>
#include <sandfork/providers.hpp>
#include <sandfork/remote_agents.hpp>

#include "api/description/describe.hpp"
#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::description {

template <class Owner, auto part, auto method>
struct Through;

template <class Owner, auto part, class Part, class Result, class... Parameters,
          Result (Part::*method)(Parameters...) const>
struct Through<Owner, part, method> {
  static Result call(const Owner& owner, Parameters... arguments) {
    return (std::invoke(part, owner).*method)(arguments...);
  }
};

/// Turns a method of a part, such as `Files`, into a function of the sandbox or the project that
/// has the part. A client then needs no handle on the part, and keeps its owner alive for the call.
template <auto part, auto method>
inline constexpr auto kThrough =
    &Through<std::conditional_t<std::is_member_pointer_v<decltype(part)>, Sandbox, Environment>,
             part, method>::call;

inline Env capability_modes(const Provider& provider) {
  Env modes;
  for (const auto& [capability, mode] : provider.capabilities()) {
    if (mode != CapabilityMode::none) modes.emplace(to_string(capability), to_string(mode));
  }
  return modes;
}

inline std::vector<SandboxInfo> list_sandboxes(const Provider& provider,
                                               const std::optional<Labels>& labels) {
  return provider.list(labels.value_or(Labels()));
}

inline Environment environment_of_project(const std::filesystem::path& project,
                                          const ProviderOptions& options) {
  return environment(
      read_project(project, [&](const std::string& name) { return make_provider(name, options); }));
}

/// Does what the handle's destructor does, but reports a failure.
inline void destroy_if_owned(const Sandbox& sandbox) {
  if (Internals::state_of(sandbox).owner == ::getpid()) sandbox.destroy();
}

inline Bytes read_bytes(const Sandbox& sandbox, const std::string& path) {
  return {sandbox.files().read(path)};
}

inline void write_bytes(const Sandbox& sandbox, const std::string& path, const Bytes& bytes,
                        const WriteOptions& options) {
  sandbox.files().write(path, bytes.content, options);
}

inline void write_stdin(Process& process, const Bytes& bytes, const std::stop_token& stop) {
  process.write(bytes.content, stop);
}

/// The conversation keeps its sandbox alive, because a client may drop the two in any order.
inline std::shared_ptr<Conversation> start_conversation(
    const Agent& agent, const std::optional<std::shared_ptr<Sandbox>>& sandbox,
    const ConversationOptions& options) {
  struct Both {
    std::shared_ptr<Sandbox> sandbox;
    Conversation conversation;
  };
  const auto both = std::make_shared<Both>(Both{
      sandbox.value_or(nullptr), sandbox ? agent.start(**sandbox, options) : agent.start(options)});
  return {both, &both->conversation};
}

inline Turn respond_by_id(Conversation& conversation, const Env& by_id,
                          const TurnOptions& options) {
  std::vector<Answer> answers;
  for (const auto& [id, text] : by_id) answers.push_back({id, text});
  return conversation.respond(answers, options);
}

inline Env answers_by_id(const TurnContext& context) {
  Env by_id;
  for (const Answer& answer : context.answers) by_id[answer.id] = answer.text;
  return by_id;
}

inline std::optional<std::shared_ptr<Sandbox>> sandbox_of_turn(const TurnContext& context) {
  if (context.sandbox == nullptr) return std::nullopt;
  return Internals::view_of(*context.sandbox);
}

inline std::shared_ptr<FrameConverter> converter_for(const std::string& sdk) {
  if (sdk == "claude") return claude_sdk_converter();
  if (sdk == "codex") return codex_sdk_converter();
  if (sdk == "pi") return pi_agent_converter();
  fail_input("`sdk`: expected one of 'claude', 'codex', 'pi', not " + quote(sdk));
}

inline Turn read_turn(FrameConverter& converter,
                      const std::function<std::optional<Bytes>()>& frames,
                      const OnEvent& on_event) {
  const auto next_text = [&]() -> std::optional<JsonText> {
    auto frame = frames();
    return frame ? std::optional(std::move(frame->content)) : std::nullopt;
  };
  return drive_frame_stream(converter, next_text, on_event);
}

/// Every provider that a project's files name shares the store of the project's own provider.
inline ProviderNamed providers_of_project(const Environment& project) {
  return [own = project.options().provider](const std::string& name) {
    return name == own.name() ? own : make_provider(name, {.home = Internals::home_of(own)});
  };
}

inline EvalOptions in_project(const Environment& project, EvalOptions options) {
  options.project = project.options();
  options.provider_named = providers_of_project(project);
  return options;
}

inline Runs runs_of(const Environment& project) {
  return Runs(project.options(), providers_of_project(project));
}

inline Attempt whole_attempt(const Environment& project, const std::string& run,
                             const std::string& experiment, const std::string& eval,
                             std::size_t number) {
  return runs_of(project).attempt(
      {.run = run, .experiment = experiment, .eval = eval, .number = number});
}

inline std::string report_of_run(const Environment& project, const std::string& run) {
  const Runs runs = runs_of(project);
  return runs.report(runs.read(run));
}

inline std::string junit_of_run(const Environment& project, const std::string& run) {
  const Runs runs = runs_of(project);
  return junit_xml(runs.with_output(runs.read(run)));
}

inline std::optional<SavedTurn> send_in_trial(Trial& trial, const std::string& prompt,
                                              const Trial::Answerer& answer) {
  if (!trial.send(prompt, answer)) return std::nullopt;
  return trial.attempt().turns.back();
}

}  // namespace sandfork::description
