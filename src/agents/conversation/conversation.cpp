// Implements the public `Conversation`: it runs hooks and turns, and decides how each turn ended.

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "agents/conversation/turn_access.hpp"
#include "agents/core/events.hpp"
#include "agents/core/program_output.hpp"
#include "agents/core/stop_timer.hpp"
#include "agents/install/installation.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {
namespace {

constexpr int kStateFormat = 1;
constexpr std::chrono::minutes kHookTimeout{10};

}  // namespace

/// The implementation behind a `Conversation`.
class ConversationState {
 public:
  ConversationState(std::shared_ptr<const Definition> definition, const Sandbox* sandbox,
                    const ConversationOptions& options);
  ConversationState(const ConversationState&) = delete;
  ConversationState& operator=(const ConversationState&) = delete;
  ~ConversationState();

  void set_up(const std::stop_token& stop);
  Turn send(const std::string& prompt, const TurnOptions& options);
  Turn respond(const std::vector<Answer>& answers, const TurnOptions& options);
  void start_over();
  std::string state() const;
  void close();

 private:
  Turn take_turn(const std::vector<std::string>& said, const TurnOptions& options);
  TurnStatus ask_agent(const Env& env);
  void release(TurnCollector& collector);
  void consult_broker(TurnCollector& collector, const ModelWatch::Findings& findings);
  void run_hook(const std::string& list, const Hook& hook, const std::stop_token& stop) const;

  std::shared_ptr<const Definition> definition_;
  ModelSource model_;
  std::optional<Prices> prices_;
  std::vector<std::string> skills_;
  TurnPosition position_;
  /// The agent's routes, which last from a prompt until the agent stops waiting for answers.
  std::optional<TurnAccess> access_;
  TurnContext context_;
  /// The part of `context_.usage` that earlier turns have already reported.
  TokenUsage reported_;
  std::vector<Event> requests_;
  /// Whether the agent has had a turn, in which it could change the sandbox.
  bool has_worked_ = false;
  bool owes_teardown_ = false;
  bool is_closed_ = false;
};

ConversationState::ConversationState(std::shared_ptr<const Definition> definition,
                                     const Sandbox* sandbox, const ConversationOptions& options)
    : definition_(std::move(definition)),
      model_(ModelSource::read(*definition_, options.model)),
      prices_(options.model.prices),
      position_{.conversation = random_id("talk")},
      context_{.sandbox = sandbox,
               .model = options.model.name,
               .reasoning_effort = options.model.reasoning_effort} {
  if (options.resume.empty()) {
    if (definition_->plan) skills_ = installed_skills(*sandbox, definition_->name);
    return;
  }
  const Json state = Json::parse(options.resume, Json::kAnyNumberOfValues);
  if (state["format"] != kStateFormat || state["agent"] != definition_->name)
    fail_input("`resume` is not the state of a conversation with " + definition_->name);
  context_.memory = state["memory"].text();
  position_.prompts = state["prompts"].text();
  position_.conversation = state["conversation"].text();
  has_worked_ = !position_.prompts.empty();
}

ConversationState::~ConversationState() {
  // A hook that fails is the user's own, and its output must stay out of the store's log.
  succeeds([this] { close(); });
}

void ConversationState::start_over() {
  context_.held.reset();
  access_.reset();
  requests_.clear();
  context_.memory.clear();
}

std::string ConversationState::state() const {
  return Json::object({{"format", kStateFormat},
                       {"agent", definition_->name},
                       {"memory", context_.memory},
                       {"prompts", position_.prompts},
                       {"conversation", position_.conversation}})
      .dump();
}

void ConversationState::run_hook(const std::string& list, const Hook& hook,
                                 const std::stop_token& stop) const {
  if (hook.callback) {
    try {
      hook.callback(*context_.sandbox);
      return;
    } catch (const std::exception& error) {
      WaitContext{.stop = stop}.require();
      fail(ErrorCode::step_failed, "a " + list + " hook threw " + quote(error.what()));
    }
  }
  const RunResult result =
      context_.sandbox->run("PATH=" + bin_folder_of(definition_->name) + ":$PATH; " + hook.command,
                            {.timeout = kHookTimeout, .stop = stop});
  if (result.ok()) return;
  const std::string output = output_tail(result.out + result.err);
  fail(ErrorCode::step_failed,
       "the " + list + " hook " + quote(hook.command) +
           (result.timed_out ? " took over 10 minutes"
                             : " exited with " + std::to_string(result.exit_code)) +
           (output.empty() ? "" : ": " + output));
}

void ConversationState::set_up(const std::stop_token& stop) {
  owes_teardown_ = true;
  for (const Hook& hook : definition_->post_setup) run_hook("post_setup", hook, stop);
}

void ConversationState::close() {
  is_closed_ = true;
  context_.held.reset();
  access_.reset();
  if (!std::exchange(owes_teardown_, false)) return;
  std::exception_ptr first_failure;
  for (const Hook& hook : std::views::reverse(definition_->pre_teardown)) {
    try {
      run_hook("pre_teardown", hook, {});
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

Turn ConversationState::send(const std::string& prompt, const TurnOptions& options) {
  if (trimmed(prompt).empty()) fail_input("the prompt is empty");
  if (!requests_.empty())
    fail(ErrorCode::conflict, "the agent is waiting for an answer; call `respond`");
  position_.prompts = Sha256().add_field(position_.prompts).add_field(prompt).finish();
  context_.prompt = prompt;
  context_.answers.clear();
  context_.usage = reported_ = {};
  return take_turn({prompt}, options);
}

Turn ConversationState::respond(const std::vector<Answer>& answers, const TurnOptions& options) {
  if (requests_.empty())
    fail(ErrorCode::conflict, "the agent is not waiting for an answer; call `send`");
  context_.answers.clear();
  std::vector<std::string> said;
  for (const Event& request : requests_) {
    const auto answer = std::ranges::find(answers, request.id, &Answer::id);
    if (answer == answers.end()) fail_input("there is no answer to " + quote(request.text));
    if (!request.name.empty() && answer->text != kApprove && answer->text != kDeny)
      fail_input("the answer to " + quote(request.text) + " must be approve or deny, not " +
                 quote(answer->text));
    context_.answers.push_back(*answer);
    said.push_back(answer->text);
  }
  context_.prompt.clear();
  return take_turn(said, options);
}

TurnStatus ConversationState::ask_agent(const Env& env) {
  if (!access_ && definition_->plan)
    access_.emplace(*definition_, model_, *context_.sandbox, context_.prompt, position_);
  context_.env = access_ ? access_->env() : Env();
  context_.env.insert(env.begin(), env.end());
  const TurnStatus status = definition_->send(context_, skills_);
  if (status != TurnStatus::errored) skills_.clear();
  return status;
}

/// Ends the agent's process, and then removes its routes.
void ConversationState::release(TurnCollector& collector) {
  context_.held.reset();
  const ScopeGuard in_any_case([&] { access_.reset(); });
  if (!access_) return;
  TurnAccess& access = *access_;
  if (collector.turn.ended_by != Ending::none) consult_broker(collector, access.findings());
  access.finish(collector.turn);
}

/// Adds what the broker saw to an incomplete turn, whose agent may have had no chance to report.
void ConversationState::consult_broker(TurnCollector& collector,
                                       const ModelWatch::Findings& findings) {
  Turn& turn = collector.turn;
  if (definition_->api) context_.usage = at_least(context_.usage, findings.usage);
  if (!findings.failure) return;
  if (may_be_caused_by_api(turn.ended_by)) {
    turn.timed_out = false;
    collector.add_error("the model's API " + findings.failure->what + ", and then " + turn.error(),
                        findings.failure->ending);
  }
  if (turn.ended_by == Ending::outage) turn.retry_after = findings.failure->retry_after;
}

Turn ConversationState::take_turn(const std::vector<std::string>& said,
                                  const TurnOptions& options) {
  if (is_closed_) fail(ErrorCode::conflict, "the conversation is closed; start a new one");
  const auto started = Clock::now();
  const StopTimer timer(options.stop, options.timeout);
  TurnCollector collector(options.on_event);
  Turn& turn = collector.turn;
  ScopeGuard abandon([&] {
    context_.held.reset();
    access_.reset();
  });
  requests_.clear();
  context_.stop = timer.token();
  context_.ended_by = Ending::none;
  context_.emit = [&](Event event) { collector.add(std::move(event)); };
  context_.keep_frame = [&](std::string frame) { collector.add_frame(std::move(frame)); };
  try {
    for (const std::string& text : said) {
      if (!text.empty()) collector.add({Event::Type::message, text, Event::Role::user});
    }
    turn.status = ask_agent(options.env);
    turn.ended_by = ending_of(turn.status, context_.ended_by);
    if (turn.ended_by != Ending::none) turn.status = status_after(turn.ended_by);
  } catch (const std::exception& error) {
    turn.timed_out = context_.stop.stop_requested() && !options.stop.stop_requested();
    if (turn.timed_out) {
      collector.add_error(
          "the agent ran out of time after " + format_duration(Clock::now() - started),
          Ending::time);
    } else if (options.stop.stop_requested()) {
      collector.add_error("the agent was interrupted", Ending::interrupted);
    } else {
      collector.add_error(error.what(), collector.has_overflowed() ? Ending::output
                                                                   : ending_of(error, has_worked_));
      if (const auto* ended = dynamic_cast<const TurnEnded*>(&error))
        turn.retry_after = ended->retry_after();
    }
  }
  if (turn.status == TurnStatus::waiting) {
    std::ranges::copy_if(turn.events, std::back_inserter(requests_), [](const Event& event) {
      return event.type == Event::Type::input_requested;
    });
    if (requests_.empty()) collector.add_error("the agent is waiting, but has asked for nothing");
  }
  abandon.dismiss();
  try {
    if (turn.status != TurnStatus::waiting) release(collector);
  } catch (const std::exception& error) {
    // A script that has run out is a fault even if the agent's time then ran out too.
    turn.timed_out = false;
    collector.add_error(error.what());
  }
  has_worked_ = has_worked_ || turn.status != TurnStatus::errored;

  turn.err = std::exchange(context_.err, {});
  turn.usage = context_.usage;
  turn.usage -= std::exchange(reported_, context_.usage);
  if (prices_) turn.usage.cost_usd = cost_of(turn.usage, *prices_);
  turn.scripted = model_.is_scripted();
  turn.duration = Clock::now() - started - std::exchange(context_.idle_time, {});
  return std::move(turn);
}

}  // namespace sandfork::agents

namespace sandfork {

Conversation Agent::start(const Sandbox& sandbox, const ConversationOptions& options) const {
  return annotated(sandbox.provider().name(), "agent.start", [&] {
    Conversation conversation(
        std::make_unique<agents::ConversationState>(definition_, &sandbox, options));
    if (options.resume.empty()) conversation.state_->set_up(options.stop);
    return conversation;
  });
}

Conversation Agent::start(const ConversationOptions& options) const {
  if (needs_sandbox()) fail_input(name() + " needs a sandbox");
  return Conversation(std::make_unique<agents::ConversationState>(definition_, nullptr, options));
}

TurnStatus TurnContext::report(Turn turn) {
  usage += turn.usage;
  for (std::string& frame : turn.frames) keep_frame(std::move(frame));
  for (Event& event : turn.events) emit(std::move(event));
  ended_by = turn.ended_by;
  return turn.status;
}

Conversation::Conversation(std::unique_ptr<agents::ConversationState> state)
    : state_(std::move(state)) {}
Conversation::Conversation(Conversation&& other) noexcept = default;
Conversation& Conversation::operator=(Conversation&& other) noexcept = default;
Conversation::~Conversation() = default;

Turn Conversation::send(const std::string& prompt, const TurnOptions& options) {
  return state_->send(prompt, options);
}
Turn Conversation::respond(const std::vector<Answer>& answers, const TurnOptions& options) {
  return state_->respond(answers, options);
}
void Conversation::start_over() { state_->start_over(); }
std::string Conversation::state() const { return state_->state(); }
void Conversation::close() { state_->close(); }

}  // namespace sandfork
