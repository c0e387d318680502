// Implements `Processes` and `Process`, which collects the output that a driver delivers.
#include <csignal>

#include <sandfork/process.hpp>

#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork {
namespace {

void validate_size(TerminalSize size) {
  if (size.rows == 0 || size.columns == 0) {
    fail_input("a terminal needs at least one row and one column");
  }
}

Timeout time_left(Deadline deadline) {
  if (!deadline) return std::nullopt;
  return std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
}

}  // namespace

Processes::Processes(std::shared_ptr<SandboxState> sandbox) : sandbox_(std::move(sandbox)) {}

Process Processes::start(const Command& command, const StartOptions& options) const {
  return sandbox_->use("processes.start", [&] {
    if (options.terminal) validate_size(*options.terminal);
    const StartOptions checked = validated(command, options, sandbox_->cwd);
    return Process(sandbox_, sandbox_->driver->start_process(command, checked));
  });
}

Process Processes::attach(const std::string& id) const {
  return sandbox_->call("processes.attach", [&] {
    validate_reference("process", id);
    return Process(sandbox_, sandbox_->driver->attach_process(id));
  });
}

std::vector<ProcessInfo> Processes::list() const {
  return sandbox_->use("processes.list", [&] { return sandbox_->driver->list_processes(); });
}

Process::Process(std::shared_ptr<SandboxState> sandbox, std::unique_ptr<ProcessDriver> driver)
    : sandbox_(std::move(sandbox)), driver_(std::move(driver)) {}

Process::Process(Process&& other) noexcept = default;
Process::~Process() = default;

Process& Process::operator=(Process&& other) noexcept {
  // The old driver goes first, as in the destructor, since it may use its sandbox's driver.
  driver_ = std::move(other.driver_);
  sandbox_ = std::move(other.sandbox_);
  unread_ = std::move(other.unread_);
  result_ = std::move(other.result_);
  exited_ = other.exited_;
  return *this;
}

std::string Process::id() const { return driver_->id(); }

bool Process::failed_to_start() const { return driver_->failed_to_start(); }

void Process::write(std::string_view bytes, const std::stop_token& stop) {
  sandbox_->call("process.write", [&] { driver_->write(bytes, stop); });
}

void Process::close_stdin() {
  sandbox_->call("process.close_stdin", [&] { driver_->close_stdin(); });
}

void Process::resize(TerminalSize size) {
  sandbox_->call("process.resize", [&] {
    validate_size(size);
    driver_->resize(size);
  });
}

void Process::signal(int number) {
  sandbox_->call("process.signal", [&] {
    if (number <= 0 || number >= NSIG) {
      fail_input(std::to_string(number) + " is not a signal");
    }
    driver_->signal(number);
  });
}

void Process::kill() {
  sandbox_->call("process.kill", [&] { driver_->kill(); });
}

std::vector<Output> Process::logs() {
  return sandbox_->call("process.logs", [&] { return driver_->logs(); });
}

std::optional<Output> Process::read(const ReadOptions& options) {
  if (unread_) return std::exchange(unread_, std::nullopt);
  if (exited_) return std::nullopt;
  auto event = sandbox_->call("process.read", [&] { return driver_->next(options); });
  if (auto* output = std::get_if<Output>(&event)) return std::move(*output);
  static_cast<Exit&>(result_) = std::get<Exit>(event);
  exited_ = true;
  return std::nullopt;
}

void Process::unread(Output output) { unread_ = std::move(output); }

RunResult Process::wait(const WaitOptions& options) {
  const WaitContext wait_context{deadline_after(options.timeout), options.stop};
  while (const auto output = read({time_left(wait_context.deadline), options.stop})) {
    if (output->dropped > 0) {
      (output->stream == Stream::out ? result_.out_truncated : result_.err_truncated) = true;
    }
    keep_output(result_, options, output->stream, output->bytes);
    // A process that writes without a pause would otherwise never reach the timeout.
    sandbox_->call("process.wait", [&] { wait_context.require(); });
  }
  return result_;
}

}  // namespace sandfork
