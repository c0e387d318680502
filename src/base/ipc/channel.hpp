// Messages and descriptors over a Unix stream socket.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sandfork/error.hpp>

#include "base/ipc/wire.hpp"
#include "base/sys/fd.hpp"
#include "base/wait.hpp"

namespace sandfork {

// The messages that every protocol shares. A type's number is never given another meaning, since a
// keeper may be older than its client: a changed message takes a new number.

struct Done {
  static constexpr std::uint32_t kType = 1;
};

struct Failure {
  static constexpr std::uint32_t kType = 2;
  ErrorCode code = ErrorCode::internal;
  std::string message{};
  static auto fields(auto& m) { return std::tie(m.code, m.message); }

  static Failure of(const Error& error) { return {error.code(), error.what()}; }
};

struct Data {
  static constexpr std::uint32_t kType = 3;
  std::string_view bytes{};
  static auto fields(auto& m) { return std::tie(m.bytes); }
};

/// The other end closed the channel.
class Hangup : public Error {
 public:
  Hangup() : Error(ErrorCode::unavailable, "the other process ended before it answered") {}
};

/// A received message. It, and any view decoded from it, lasts until the channel is next read.
class Frame {
 public:
  Frame(std::uint32_t type, std::string_view payload) : type_(type), payload_(payload) {}

  template <wire::Message M>
  bool is() const {
    return type_ == M::kType;
  }

  /// Throws the peer's error if this is a `Failure` instead.
  template <wire::Message M>
  M as() const {
    if (!is<M>()) fail_unexpected();
    return wire::decode<M>(payload_);
  }

 private:
  [[noreturn]] void fail_unexpected() const;

  std::uint32_t type_;
  std::string_view payload_;
};

/// Stands in for the socket of a `Channel` whose peer is on another machine.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// May hold the bytes back until `receive`. Returns false if the peer has gone.
  virtual bool send(std::string_view bytes, const WaitContext& wait_context) = 0;
  /// Waits for bytes. Returns none at the end.
  virtual std::string receive(const WaitContext& wait_context) = 0;
};

class Channel {
 public:
  static constexpr std::size_t kMaxFrame = std::size_t{8} << 20U;

  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  /// Such a channel passes no descriptors, and has only the calls that wait.
  explicit Channel(std::unique_ptr<Transport> carrier) : carrier_(std::move(carrier)) {}

  int fd() const { return socket_.get(); }
  explicit operator bool() const { return socket_ || carrier_; }

  /// Waits until the message is written. If the peer has gone, throws the `Failure` it left behind.
  template <wire::Message M>
  void send(const M& message, std::initializer_list<int> fds = {},
            const WaitContext& wait_context = {}) {
    queue(message, fds);
    drain(wait_context);
  }
  /// Throws `Hangup` at the end.
  Frame receive(const WaitContext& wait_context = {});
  template <wire::Message M>
  M expect(const WaitContext& wait_context = {}) {
    return receive(wait_context).as<M>();
  }
  /// Calls `handle` with each message up to the next `Done`.
  template <wire::Message M, std::invocable<M> Handler>
  void receive_each(const Handler& handle) {
    for (Frame frame = receive(); !frame.is<Done>(); frame = receive()) handle(frame.as<M>());
  }
  /// The next of the descriptors that came with the messages so far.
  Fd take_fd();

  // An event loop uses these instead. They never wait.

  template <wire::Message M>
  void queue(const M& message, std::initializer_list<int> fds = {}) {
    const std::size_t start = begin_frame(M::kType);
    wire::Encoder(outgoing_).put(message);
    end_frame(start, fds);
  }
  /// Writes what it can, and returns false if the peer has gone.
  bool flush();
  bool has_backlog() const { return !outgoing_.empty(); }
  /// Reads what it can, and returns false if the peer has gone.
  bool fill();
  std::optional<Frame> take();

  /// Tells the peer that nothing more will come, even if another process shares the socket.
  void finish_sending();
  /// Discards what arrives until the peer hangs up, or the deadline.
  void await_hangup(Deadline deadline);

 private:
  std::size_t begin_frame(std::uint32_t type);
  void end_frame(std::size_t start, std::initializer_list<int> fds);
  void drain(const WaitContext& wait_context);

  Fd socket_;
  std::unique_ptr<Transport> carrier_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::vector<Fd> outgoing_fds_;
  std::string incoming_;
  std::size_t taken_ = 0;
  std::vector<Fd> incoming_fds_;
};

/// Sends the exception being handled, if the peer still listens.
void report_current_error(Channel& channel) noexcept;

/// Sockets are named through their directory's descriptor, since an address holds only 108 bytes.
Fd listen_at(int dir, const std::string& name);
/// Returns a closed channel if nobody listens.
Channel connect_at(int dir, const std::string& name);

}  // namespace sandfork
