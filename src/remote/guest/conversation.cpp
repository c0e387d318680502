#include "remote/guest/conversation.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

namespace sandfork::guest {

Conversation::Conversation(Fd socket) : socket_(std::move(socket)) {}

void Conversation::hear(const Exchange& exchange) {
  last_heard_ = Clock::now();
  most_output_ = exchange.most_output;
  if (exchange.closes) {
    is_closing_ = true;
    input_ = output_ = {};
    output_.shrink_to_fit();
    written_ = 0;
    if (socket_) ::shutdown(socket_.get(), SHUT_WR);
  }
  if (is_closing_) return;
  if (exchange.input_offset > input_end_) wire::fail_malformed();
  if (exchange.output_offset > output_start_) {
    output_.erase(0, exchange.output_offset - output_start_);
    output_start_ = exchange.output_offset;
  }
  if (const std::uint64_t known = input_end_ - exchange.input_offset;
      known < exchange.input.size()) {
    input_end_ += exchange.input.size() - known;
    if (socket_) input_.append(exchange.input, known);
    write();
  }
}

Deadline Conversation::ready_since(const Exchange& exchange) const {
  if (!socket_) return last_heard_;
  if (is_closing_) return std::nullopt;
  if (exchange.awaits_output) return output_.empty() ? std::nullopt : Deadline(first_output_);
  return input_.empty() ? Deadline(last_heard_) : std::nullopt;
}

Exchanged Conversation::answer() const {
  return {.output_offset = output_start_,
          .output = output_.substr(0, most_output_),
          .is_full = !input_.empty(),
          .has_ended = !socket_ && output_.size() <= most_output_};
}

void Conversation::hang_up() {
  socket_.reset();
  std::string().swap(input_);
  written_ = 0;
}

void Conversation::watch(exec::PollSet& set) {
  if (!input_.empty()) set.watch(socket_.get(), POLLOUT, [this] { write(); });
  if (is_closing_ || has_room()) set.watch(socket_.get(), POLLIN, [this] { read(); });
}

void Conversation::write() {
  if (input_.empty() || socket_.get() < 0) return;
  const ssize_t count = ::send(socket_.get(), &input_[written_], input_.size() - written_,
                               MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN) return;
  // If the other side has gone, what it said last is still to be read.
  written_ = count < 0 ? input_.size() : written_ + static_cast<std::size_t>(count);
  if (written_ < input_.size()) return;
  input_.clear();
  written_ = 0;
}

void Conversation::read() {
  static std::array<char, kChunkSize> buffer;
  while (is_closing_ || has_room()) {
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    // One that is still talking would not notice a hang-up otherwise.
    if (count <= 0 || is_closing_) {
      hang_up();
      return;
    }
    if (output_.empty()) first_output_ = Clock::now();
    output_.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace sandfork::guest
