// Builds and sends netlink requests to the kernel. The keeper is linked statically, which the
// libmnl and libnftnl of distributions cannot be.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/sys/fd.hpp"

namespace sandfork {

/// One or more messages that are sent together.
class Netlink {
 public:
  /// `protocol` is `NETLINK_ROUTE` or `NETLINK_NETFILTER`.
  explicit Netlink(int protocol) : protocol_(protocol) {}

  /// Starts a message. The calls below add attributes to it.
  template <class Header>
  void begin(unsigned type, unsigned flags, const Header& header) {
    begin_message(type, flags);
    append(std::as_bytes(std::span(&header, 1)));
  }
  void put_bytes(unsigned type, std::span<const std::byte> bytes);
  void put_text(unsigned type, const std::string& text);
  /// Routes take numbers in the machine's byte order, and netfilter in the network's.
  void put_number(unsigned type, std::uint32_t number);
  template <std::invocable Fill>
  void put_nested(unsigned type, const Fill& fill) {
    const std::size_t start = begin_nest(type);
    fill();
    end_nest(start);
  }

  struct Answer {
    /// The `errno` of the first message that failed, or 0.
    int error = 0;
    /// The bytes after the header of the first message that came back, unless that was an error.
    std::string payload{};
  };
  Answer send() const;

 private:
  void begin_message(unsigned type, unsigned flags);
  void append(std::span<const std::byte> bytes);
  std::size_t begin_nest(unsigned type);
  void end_nest(std::size_t start);

  int protocol_;
  std::string bytes_;
  std::size_t message_start_ = 0;
};

}  // namespace sandfork
