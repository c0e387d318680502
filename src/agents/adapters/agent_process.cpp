#include "agents/adapters/agent_process.hpp"

#include <algorithm>
#include <csignal>

#include "agents/core/stop_timer.hpp"
#include "agents/core/turn_ending.hpp"
#include "base/errors.hpp"

namespace sandfork::agents {
namespace {

constexpr std::size_t kMaxLine = std::size_t{32} << 20U;
constexpr std::chrono::seconds kTimeToExit{15};
constexpr std::chrono::seconds kTimeToAnswer{3};

Process start(const TurnContext& context, const Command& command, Env env) {
  env.insert(context.env.begin(), context.env.end());
  return context.sandbox->processes().start(
      command, {.env = std::move(env), .open_stdin = true, .foreground = true});
}

/// codex and bub colour their logs even when they go to a pipe.
std::string without_colours(std::string text) {
  for (std::size_t at = 0; (at = text.find("\x1b[", at)) != std::string::npos;) {
    const std::size_t end = text.find_first_not_of("0123456789;", at + 2);
    if (end != std::string::npos && text[end] == 'm') {
      text.erase(at, end + 1 - at);
    } else {
      ++at;
    }
  }
  return text;
}

Timeout time_until(Deadline deadline) {
  using std::chrono::milliseconds;
  if (!deadline) return std::nullopt;
  return std::max(milliseconds(1), std::chrono::ceil<milliseconds>(*deadline - Clock::now()));
}

}  // namespace

AgentProcess::AgentProcess(TurnContext& context, std::string agent, const Command& command, Env env)
    : context_(&context),
      agent_(std::move(agent)),
      process_(start(context, command, std::move(env))) {}

// The kill is immediate, so that the snapshot after a failed turn holds no half-written file.
AgentProcess::~AgentProcess() {
  if (!has_finished_) succeeds([this] { process_.kill(); });
  best_effort([this] { context_->err = without_colours(stderr_.text()); });
}

Command AgentProcess::under_shell(std::vector<std::string> argv) {
  // The trailing `exit` keeps the shell from replacing itself with the program.
  argv.insert(argv.begin(), {"/bin/sh", "-c", R"("$@"; exit $?)", "sh"});
  return argv;
}

void AgentProcess::write(std::string_view bytes) {
  // A write fails if the program or the turn has ended, and `next` then reports why.
  succeeds([&] { process_.write(bytes, context_->stop); });
}

std::optional<std::string> AgentProcess::next_line(const WaitContext& wait_context) {
  for (;;) {
    if (auto line = unread_.take_line()) return line;
    if (unread_.size() > kMaxLine)
      throw TurnEnded(Ending::output, agent_ + " wrote a line of more than 32 MiB");
    wait_context.require();
    const auto output = process_.read({time_until(wait_context.deadline), wait_context.stop});
    if (!output) return unread_.size() == 0 ? std::nullopt : std::optional(unread_.take_rest());
    if (output->stream == Stream::out) {
      unread_.add(output->bytes);
    } else {
      stderr_.add(output->bytes);
    }
  }
}

Json AgentProcess::next() { return next_before({}).value_or(Json()); }

std::optional<Json> AgentProcess::next_before(Deadline deadline) {
  try {
    while (auto line = next_line({deadline, context_->stop})) {
      Json frame = Json::parse(*line);
      context_->keep_frame(std::move(*line));
      if (frame.is_object()) return frame;
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::timeout && has_passed(deadline)) return std::nullopt;
    throw;
  }
  const RunResult exit = process_.wait();
  const std::string words = output_tail(without_colours(stderr_.text()));
  const std::string message = agent_ + " " + describe_exit(exit) +
                              (has_started_ ? " before the end of its turn" : " as it started") +
                              (words.empty() ? "" : ": " + words);
  if (!has_started_) throw FailedToStart(message, ending_of(exit));
  throw TurnEnded(ending_of(exit), message);
}

std::optional<Json> AgentProcess::next_while_idle(Deadline deadline) {
  const auto since = Clock::now();
  try {
    if (auto frame = next_before(deadline)) return frame;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) throw;
  }
  context_->idle_time += Clock::now() - since;
  return std::nullopt;
}

void AgentProcess::ask_after_cancel(const Json& request,
                                    const std::function<bool(const Json&)>& take) {
  succeeds([&] {
    const StopTimer timer({}, kTimeToAnswer);
    process_.write(request.dump() + "\n", timer.token());
    while (const auto line = next_line({.stop = timer.token()})) {
      if (take(Json::parse(*line))) return;
    }
  });
}

// The turn is already over, so neither its timeout nor its output limit may fail it here.
bool AgentProcess::await_exit(std::chrono::seconds time) {
  const WaitContext wait_context{deadline_after(time)};
  unless_error(ErrorCode::timeout, [&] {
    while (auto line = next_line(wait_context))
      succeeds([&] { context_->keep_frame(std::move(*line)); });
    has_finished_ = true;
  });
  return has_finished_;
}

void AgentProcess::finish() {
  succeeds([this] { process_.close_stdin(); });
  if (!await_exit(kTimeToExit)) kill_program();
}

void AgentProcess::kill_program() {
  process_.signal(SIGKILL);
  await_exit(kTimeToExit);
}

void AgentProcess::leave_running() {
  const std::vector<ProcessInfo> all = context_->sandbox->processes().list();
  const auto shell = std::ranges::find(all, process_.id(), &ProcessInfo::id);
  if (shell == all.end() || shell->exit) {
    finish();
    return;
  }
  // Only the wrapping shell is killed, and the program outlives it. `sleep` holds the program's
  // stdin open, because the program would exit at the end of its input.
  const RunResult result = context_->sandbox->run(
      {"/bin/sh", "-c",
       R"(exec 3>/proc/$0/fd/0 && { sleep 2147483647 >/dev/null 2>&1 & kill -9 $0; })",
       std::to_string(shell->pid)},
      {.cwd = "/", .timeout = kTimeToExit});
  if (result.ok() && await_exit(kTimeToExit)) return;
  context_->emit(
      {Event::Type::error, "the background commands of " + agent_ +
                               " could not be left running: " + output_tail(result.err)});
}

}  // namespace sandfork::agents
