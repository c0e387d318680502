// Sends and receives messages and descriptors over a Unix stream socket. wire.hpp has the encoding,
// and the rules for changing a message.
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

// Every protocol shares these three messages.

using Done = wire::Empty<1>;

struct Failure {
  static constexpr std::uint32_t kType = 2;
  ErrorCode code = ErrorCode::internal;
  std::string message{};
  /// A `not_found` error always has this, unless an earlier release sent it.
  std::optional<ErrorDetail> detail{};
  static auto fields(auto& m) { return std::tie(m.code, m.message); }
  static auto added_fields(auto& m) { return std::tie(m.detail); }

  static Failure of(const Error& error) {
    const bool has_detail =
        error.detail() != ErrorDetail::none || error.code() == ErrorCode::not_found;
    return {error.code(), error.what(), has_detail ? std::optional(error.detail()) : std::nullopt};
  }
};

struct Data {
  static constexpr std::uint32_t kType = 3;
  std::string_view bytes{};
  static auto fields(auto& m) { return std::tie(m.bytes); }
};

/// The error for a channel whose other end has closed.
class Hangup : public Error {
 public:
  Hangup() : Error(ErrorCode::unavailable, "the other process ended before it answered") {}
};

/// A received message. The frame, and any view decoded from it, is valid until the next read.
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

/// Replaces the socket of a `Channel` whose peer is on another machine.
class Transport {
 public:
  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// May hold the bytes back until `receive`. Returns false if the peer has gone.
  virtual bool send(std::string_view bytes, const WaitContext& wait_context) = 0;
  /// Waits for bytes. Returns an empty string once the peer has closed.
  virtual std::string receive(const WaitContext& wait_context) = 0;
};

class Channel {
 public:
  static constexpr std::size_t kMaxFrame = std::size_t{8} << 20U;

  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  /// A channel on a transport passes no descriptors, and supports only the blocking calls.
  explicit Channel(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {}

  int fd() const { return socket_.get(); }
  explicit operator bool() const { return socket_ || transport_; }

  /// Waits until the message is written. If the peer has gone, throws the `Failure` it left behind.
  /// A descriptor of -1 is left out.
  template <wire::Message M>
  void send(const M& message, std::initializer_list<int> fds = {},
            const WaitContext& wait_context = {}) {
    queue(message, fds);
    drain(wait_context);
  }
  /// Waits for a message. Throws `Hangup` once the peer has closed.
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
  /// Takes the oldest descriptor that has arrived with the messages so far.
  Fd take_fd();

  // An event loop uses the next five calls, which never block.

  template <wire::Message M>
  void queue(const M& message, std::initializer_list<int> fds = {}) {
    const std::size_t start = begin_frame(M::kType);
    wire::Encoder(outgoing_).put_message(message);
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
  std::unique_ptr<Transport> transport_;
  std::string outgoing_;
  std::size_t sent_ = 0;
  std::vector<Fd> outgoing_fds_;
  std::string incoming_;
  std::size_t taken_ = 0;
  std::vector<Fd> incoming_fds_;
};

/// Sends the exception being handled to the peer, or logs it if the peer has gone.
void report_current_error(Channel& channel) noexcept;

/// Sockets are named through their directory's descriptor, since an address holds only 108 bytes.
Fd listen_at(int dir, const std::string& name);
/// Returns a closed channel if nobody listens.
Channel connect_at(int dir, const std::string& name);

}  // namespace sandfork
