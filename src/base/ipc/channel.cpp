#include "base/ipc/channel.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

struct Header {
  std::uint32_t type;
  std::uint32_t length;
};

constexpr std::size_t kMaxFds = 8;

struct FdControlBuffer {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> bytes{};
};

void attach_fds(msghdr& message, FdControlBuffer& control, const std::vector<Fd>& fds) {
  message.msg_control = control.bytes.data();
  message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
  auto* header = reinterpret_cast<cmsghdr*>(control.bytes.data());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(fds.size() * sizeof(int));
  for (std::size_t i = 0; i < fds.size(); ++i) {
    const int fd = fds[i].get();
    std::memcpy(CMSG_DATA(header) + (i * sizeof fd), &fd, sizeof fd);
  }
}

void collect_fds(const msghdr& message, std::vector<Fd>& fds) {
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return;
  for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
    fds.emplace_back(fd);
  }
}

sockaddr_un address_at(int dir, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  (proc_path(dir) + "/" + name).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

}  // namespace

void wire::fail_malformed() {
  fail(ErrorCode::internal, "received a malformed message from another sandfork process");
}

void Frame::fail_unexpected() const {
  if (!is<Failure>()) wire::fail_malformed();
  // The text may come from inside a sandbox.
  constexpr std::size_t kLongest = 2000;
  const auto failure = wire::decode<Failure>(payload_);
  // An earlier release does not say what it did not find, which is nearly always a path.
  const ErrorDetail usual =
      failure.code == ErrorCode::not_found ? ErrorDetail::missing_path : ErrorDetail::none;
  throw Error(failure.code, printable(std::string_view(failure.message).substr(0, kLongest)))
      .with_detail(failure.detail.value_or(usual));
}

std::size_t Channel::begin_frame(std::uint32_t type) {
  const std::size_t start = outgoing_.size();
  const Header header{.type = type, .length = 0};
  outgoing_.append(reinterpret_cast<const char*>(&header), sizeof header);
  return start;
}

void Channel::end_frame(std::size_t start, std::initializer_list<int> fds) {
  const std::size_t size = outgoing_.size() - start - sizeof(Header);
  if (size > kMaxFrame || outgoing_fds_.size() + fds.size() > kMaxFds) {
    outgoing_.resize(start);
    fail(ErrorCode::exhausted, "the request or its answer is larger than 8 MiB");
  }
  const auto length = static_cast<std::uint32_t>(size);
  std::memcpy(&outgoing_[start + offsetof(Header, length)], &length, sizeof length);
  for (const int fd : fds) {
    if (fd >= 0) outgoing_fds_.push_back(duplicate(fd));
  }
}

bool Channel::flush() {
  while (sent_ < outgoing_.size()) {
    iovec rest{&outgoing_[sent_], outgoing_.size() - sent_};
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    FdControlBuffer control;
    if (!outgoing_fds_.empty()) attach_fds(message, control, outgoing_fds_);
    const ssize_t count = ::sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) return false;
    if (!check_unless(EAGAIN, count, "send a message")) return true;
    sent_ += static_cast<std::size_t>(count);
    outgoing_fds_.clear();
  }
  outgoing_.clear();
  sent_ = 0;
  return true;
}

void Channel::drain(const WaitContext& wait_context) {
  if (transport_ && transport_->send(std::exchange(outgoing_, {}), wait_context)) return;
  while (!transport_ && flush()) {
    if (!has_backlog()) return;
    if (!wait_for(fd(), POLLOUT, wait_context)) wait_context.require();
  }
  for (;;) {
    const Frame frame = receive(wait_context);
    if (frame.is<Failure>()) frame.as<Done>();
  }
}

bool Channel::fill() {
  // The buffer starts small, since most channels carry a few short messages, and grows with use.
  constexpr std::size_t kSmallest = 1024;
  const std::size_t room = std::clamp(2 * incoming_.size(), kSmallest, kChunkSize);
  incoming_.erase(0, std::exchange(taken_, 0));
  const std::size_t held = incoming_.size();
  incoming_.resize(held + room);

  iovec space{&incoming_[held], room};
  FdControlBuffer control;
  msghdr message{};
  message.msg_iov = &space;
  message.msg_iovlen = 1;
  message.msg_control = control.bytes.data();
  message.msg_controllen = control.bytes.size();
  const ssize_t count = ::recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  const int error = errno;
  incoming_.resize(held + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  if (count < 0 && error == EAGAIN) return true;
  if (count == 0 || (count < 0 && error == ECONNRESET)) return false;
  if (count < 0) fail_errno("receive a message", {}, error);

  collect_fds(message, incoming_fds_);
  if (incoming_fds_.size() > kMaxFds) wire::fail_malformed();
  if ((message.msg_flags & MSG_CTRUNC) != 0) fail_errno("receive a descriptor", {}, EMFILE);
  return true;
}

std::optional<Frame> Channel::take() {
  const std::string_view held = std::string_view(incoming_).substr(taken_);
  Header header{};
  if (held.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, held.data(), sizeof header);
  if (header.length > kMaxFrame) wire::fail_malformed();
  if (held.size() - sizeof header < header.length) return std::nullopt;
  taken_ += sizeof header + header.length;
  return Frame(header.type, held.substr(sizeof header, header.length));
}

Frame Channel::receive(const WaitContext& wait_context) {
  for (;;) {
    if (const auto frame = take()) return *frame;
    if (transport_) {
      const std::string bytes = transport_->receive(wait_context);
      if (bytes.empty()) throw Hangup();
      incoming_.erase(0, std::exchange(taken_, 0)).append(bytes);
      continue;
    }
    if (!wait_for(fd(), POLLIN, wait_context)) wait_context.require();
    if (!fill()) throw Hangup();
  }
}

Fd Channel::take_fd() {
  if (incoming_fds_.empty()) wire::fail_malformed();
  Fd fd = std::move(incoming_fds_.front());
  incoming_fds_.erase(incoming_fds_.begin());
  return fd;
}

void Channel::finish_sending() {  // NOLINT(readability-make-member-function-const)
  ::shutdown(fd(), SHUT_WR);
}

void Channel::await_hangup(Deadline deadline) {
  while (!has_passed(deadline) && wait_for(fd(), POLLIN, {.deadline = deadline}) && fill()) {
    taken_ = incoming_.size();
    incoming_fds_.clear();
  }
}

void report_current_error(Channel& channel) noexcept {
  if (succeeds([&] { channel.send(Failure::of(current_error())); })) return;
  try {
    throw;
  } catch (const Hangup&) {
    return;  // A peer that has left is not a fault.
  } catch (...) {
    log_current_error();
  }
}

Fd listen_at(int dir, const std::string& name) {
  Fd socket =
      own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket");
  const sockaddr_un address = address_at(dir, name);
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        "bind the socket", name);
  check(::listen(socket.get(), SOMAXCONN), "listen on", name);
  return socket;
}

Channel connect_at(int dir, const std::string& name) {
  Fd socket = own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  const sockaddr_un address = address_at(dir, name);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const long result = TEMP_FAILURE_RETRY(::connect(socket.get(), generic, sizeof address));
  if (result < 0 && (errno == ENOENT || errno == ECONNREFUSED)) return {};
  check(result, "connect to", name);
  return Channel(std::move(socket));
}

}  // namespace sandfork
