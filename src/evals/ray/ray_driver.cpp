#include "evals/ray/ray_driver.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "evals/runner/runner.hpp"

namespace sandfork::ray {
namespace {

constexpr int kLineFd = 3;
constexpr std::chrono::seconds kTimeToCancel{30};

/// That of the virtual environment which we are installed in, even if it is not activated.
std::string default_python() {
  const auto prefix = std::filesystem::path(helper_folder()).parent_path().parent_path();
  return std::filesystem::exists(prefix / "pyvenv.cfg") ? prefix / "bin/python3" : "python3";
}

std::string find_python() {
  const std::string name = environment_variable("SANDFORK_PYTHON").value_or(default_python());
  const auto path = name.find('/') == std::string::npos ? find_program(name) : name;
  if (!path)
    fail(ErrorCode::unsupported, "--ray needs Python, and there is no " + quote(name) +
                                     "; export SANDFORK_PYTHON to name the one that has Ray");
  return *path;
}

Child start_python(const std::string& address, const Fd& line) {
  // -P keeps the project's own modules from standing in for others. Our stdout is for results.
  return Child::spawn(
      {find_python(), "-P", "-m", "sandfork._ray_driver", address},
      {.fds = {
           {STDOUT_FILENO, STDERR_FILENO}, {STDERR_FILENO, STDERR_FILENO}, {kLineFd, line.get()}}});
}

}  // namespace

RayDriver::RayDriver(const std::string& address, std::pair<Fd, Fd> line)
    : line_(std::move(line.first)), python_(start_python(address, line.second)) {}

RayDriver::RayDriver(const std::string& address, const std::stop_token& stop)
    : RayDriver(address, make_socket_pair()) {
  ScopeGuard unless_connected([this] { python_.signal_group(SIGKILL); });
  const Json hello = receive({.stop = stop}).head;
  if (hello.is_null())
    fail(ErrorCode::unsupported,
         "--ray needs a Python that has the packages sandfork and ray, and " +
             quote(find_python()) +
             " does not; install them, or export SANDFORK_PYTHON to name another");
  if (hello["failure"].is_text()) fail(ErrorCode::unavailable, printable(hello["failure"].text()));
  nodes_ = hello["nodes"].count();
  cpus_ = hello["cpus"].count();
  unless_connected.dismiss();
  reader_ = std::jthread([this](const std::stop_token& end) { pass_on_answers(end); });
}

RayDriver::~RayDriver() {
  reader_ = {};
  ::shutdown(line_.get(), SHUT_WR);
  best_effort([this] {
    const WaitContext wait_context{deadline_after(kTimeToCancel)};
    while (!receive(wait_context).head.is_null()) {
    }
  });
}

RayDriver::Message RayDriver::receive(const WaitContext& wait_context) {
  for (std::string piece(kChunkSize, '\0');;) {
    if (const std::size_t end = unread_.find('\n'); end != std::string::npos) {
      const Json head = Json::parse(std::string_view(unread_).substr(0, end));
      const std::size_t size = head["size"].count();
      if (unread_.size() > end + size) {
        Message message{head, unread_.substr(end + 1, size)};
        unread_.erase(0, end + 1 + size);
        return message;
      }
    }
    while (!wait_for(line_.get(), POLLIN, wait_context)) wait_context.require();
    const std::size_t count = read_some(line_.get(), piece, "what Ray's driver says");
    if (count == 0) return {};
    unread_.append(piece, 0, count);
  }
}

void RayDriver::send(const Json& head, const std::string& body) {
  const std::scoped_lock lock(sending_);
  // If the driver has gone, the reader hears of it too.
  best_effort([&] {
    write_all(line_.get(), head.with({{"size", body.size()}}).dump() + "\n", "an order");
    write_all(line_.get(), body, "an order");
  });
}

void RayDriver::pass_on_answers(const std::stop_token& stop) {
  std::string failure = "the connection to the Ray cluster is lost";
  best_effort([&] {
    for (Message next = receive({.stop = stop}); !next.head.is_null();
         next = receive({.stop = stop})) {
      if (next.head["failure"].is_text()) {
        failure = next.head["failure"].text();
        return;
      }
      const std::size_t number = next.head["order"].count();
      next.head["notice"].is_text() ? tell(number, next.head["notice"].text())
                                    : settle(number, std::move(next));
    }
  });
  const std::scoped_lock lock(mutex_);
  failure_ = printable(failure);
  for (auto& [number, order] : std::exchange(awaited_, {}))
    order.answer.set_exception(
        std::make_exception_ptr(evals::Outage(ErrorCode::unavailable, failure_)));
}

void RayDriver::settle(std::size_t number, Message answer) {
  const std::scoped_lock lock(mutex_);
  if (auto entry = awaited_.extract(number)) entry.mapped().answer.set_value(std::move(answer));
}

void RayDriver::tell(std::size_t number, const std::string& notice) {
  // The lock keeps the order's caller waiting, and so its callback valid.
  const std::scoped_lock lock(mutex_);
  if (const auto order = awaited_.find(number); order != awaited_.end())
    order->second.on_progress({Progress::Kind::notice, printable(notice)});
}

std::size_t RayDriver::put_files(const std::string& files) {
  std::unique_lock lock(mutex_);
  const std::size_t number = ++last_number_;
  lock.unlock();
  send(Json::object({{"files", number}}), files);
  return number;
}

std::string RayDriver::carry_out(const std::string& order, std::size_t files,
                                 const std::string& start, const TaskOptions& options) {
  WaitContext{.stop = options.stop}.require();
  std::unique_lock lock(mutex_);
  if (!failure_.empty()) throw evals::Outage(ErrorCode::unavailable, failure_);
  const std::size_t number = ++last_number_;
  awaited_[number].on_progress = options.on_progress;
  std::future<Message> future = awaited_[number].answer.get_future();
  lock.unlock();
  const std::stop_callback give_up(options.stop, [&] { settle(number, {}); });
  send(Json::object({{"order", number}, {"files", files}, {"start", start}}), order);

  Message answer = future.get();
  if (answer.head.is_null()) fail(ErrorCode::cancelled, "cancelled");
  if (answer.head["lost"].is_text())
    fail(ErrorCode::unavailable, printable(answer.head["lost"].text()));
  return std::move(answer.body);
}

}  // namespace sandfork::ray
