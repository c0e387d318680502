#include "base/net/netlink.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace sandfork {
namespace {

template <class Value>
std::span<const std::byte> raw_bytes(const Value& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

void Netlink::begin_message(unsigned type, unsigned flags) {
  message_start_ = bytes_.size();
  append(raw_bytes(nlmsghdr{0, static_cast<std::uint16_t>(type),
                            static_cast<std::uint16_t>(flags | NLM_F_REQUEST), 0, 0}));
}

void Netlink::append(std::span<const std::byte> bytes) {
  bytes_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  bytes_.resize(NLMSG_ALIGN(bytes_.size()));
  const auto length = static_cast<std::uint32_t>(bytes_.size() - message_start_);
  std::memcpy(&bytes_[message_start_], &length, sizeof length);
}

void Netlink::put_bytes(unsigned type, std::span<const std::byte> bytes) {
  append(raw_bytes(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + bytes.size()),
                          static_cast<std::uint16_t>(type)}));
  append(bytes);
}

void Netlink::put_text(unsigned type, const std::string& text) {
  put_bytes(type, std::as_bytes(std::span(text.c_str(), text.size() + 1)));
}

void Netlink::put_number(unsigned type, std::uint32_t number) {
  put_bytes(type, raw_bytes(protocol_ == NETLINK_NETFILTER ? htonl(number) : number));
}

std::size_t Netlink::begin_nest(unsigned type) {
  const std::size_t start = bytes_.size();
  append(raw_bytes(nlattr{0, static_cast<std::uint16_t>(type | unsigned{NLA_F_NESTED})}));
  return start;
}

void Netlink::end_nest(std::size_t start) {
  const auto length = static_cast<std::uint16_t>(bytes_.size() - start);
  std::memcpy(&bytes_[start], &length, sizeof length);
}

Netlink::Answer Netlink::send() const {
  const Fd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol_));
  if (!socket || ::send(socket.get(), bytes_.data(), bytes_.size(), 0) < 0) return {errno};

  // The kernel has done the work by now, and answers only with a failure or what was asked for.
  std::array<char, 1024> buffer{};
  const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count < 0) return {errno == EAGAIN ? 0 : errno};
  struct {
    nlmsghdr header;
    int error;
  } start{};
  std::memcpy(&start, buffer.data(), sizeof start);
  if (start.header.nlmsg_type == NLMSG_ERROR) return {-start.error};
  return {0, std::string(buffer.data() + sizeof(nlmsghdr), buffer.data() + count)};
}

}  // namespace sandfork
