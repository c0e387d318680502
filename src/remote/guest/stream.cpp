#include "remote/guest/stream.hpp"

#include <sys/socket.h>

#include <array>

namespace sandfork::guest {

void GuestStream::receive(const StreamRequest& request) {
  last_request_ = Clock::now();
  most_output_ = request.most_output;
  if (request.closes) {
    is_closing_ = true;
    input_ = output_ = {};
    output_.shrink_to_fit();
    written_ = 0;
    if (socket_) ::shutdown(socket_.get(), SHUT_WR);
  }
  if (is_closing_) return;
  if (request.input_offset > input_end_) wire::fail_malformed();
  if (request.output_offset > output_start_) {
    output_.erase(0, request.output_offset - output_start_);
    output_start_ = request.output_offset;
  }
  if (const std::uint64_t known = input_end_ - request.input_offset; known < request.input.size()) {
    input_end_ += request.input.size() - known;
    if (socket_) input_.append(request.input, known);
    write();
  }
}

Deadline GuestStream::ready_since(const StreamRequest& request) const {
  if (!socket_) return last_request_;
  if (is_closing_) return std::nullopt;
  if (request.awaits_output) return output_.empty() ? std::nullopt : Deadline(first_output_);
  return input_.empty() ? Deadline(last_request_) : std::nullopt;
}

StreamReply GuestStream::reply() const {
  return {.output_offset = output_start_,
          .output = output_.substr(0, most_output_),
          .is_full = !input_.empty(),
          .has_ended = !socket_ && output_.size() <= most_output_};
}

void GuestStream::hang_up() {
  socket_.reset();
  std::string().swap(input_);
  written_ = 0;
}

void GuestStream::watch(exec::PollSet& set) {
  if (!input_.empty()) set.watch(socket_.get(), POLLOUT, [this] { write(); });
  if (is_closing_ || has_room()) set.watch(socket_.get(), POLLIN, [this] { read(); });
}

void GuestStream::write() {
  if (input_.empty() || socket_.get() < 0) return;
  const ssize_t count = ::send(socket_.get(), &input_[written_], input_.size() - written_,
                               MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN) return;
  // If the peer has gone, drop the input but keep the socket, whose last output is still unread.
  written_ = count < 0 ? input_.size() : written_ + static_cast<std::size_t>(count);
  if (written_ < input_.size()) return;
  input_.clear();
  written_ = 0;
}

void GuestStream::read() {
  static std::array<char, kChunkSize> buffer;
  while (is_closing_ || has_room()) {
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    // A peer that keeps writing would not notice the shutdown, so close the socket.
    if (count <= 0 || is_closing_) {
      hang_up();
      return;
    }
    if (output_.empty()) first_output_ = Clock::now();
    output_.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace sandfork::guest
