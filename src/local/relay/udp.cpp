#include "local/relay/udp.hpp"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "local/common/network/listeners.hpp"
#include "local/relay/dns.hpp"

namespace sandfork::relay {
namespace {

constexpr auto kIdle = std::chrono::minutes(2);
constexpr std::size_t kMaxDatagram = 65536;

struct UdpControlBuffer {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(sockaddr_in6))> bytes{};
};

/// The socket is raw, since a reply must come from the port that was asked, and a program in the
/// sandbox may have bound that port itself.
Fd make_reply_socket(int family) {
  Fd socket = make_socket(family, SOCK_RAW, IPPROTO_UDP);
  sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog receive{1, &nothing};
  check(::setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &receive, sizeof receive),
        "filter a socket");
  if (family == AF_INET) {
    turn_on(socket, IPPROTO_IP, IP_TRANSPARENT);
    return socket;
  }
  turn_on(socket, IPPROTO_IPV6, IPV6_TRANSPARENT);
  const int at = offsetof(udphdr, check);
  check(::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_CHECKSUM, &at, sizeof at),
        "set a socket's option");
  return socket;
}

template <class Value>
void attach(msghdr& message, int level, int type, const Value& value) {
  message.msg_controllen = CMSG_SPACE(sizeof value);
  auto* header = static_cast<cmsghdr*>(message.msg_control);
  header->cmsg_len = CMSG_LEN(sizeof value);
  header->cmsg_level = level;
  header->cmsg_type = type;
  std::memcpy(CMSG_DATA(header), &value, sizeof value);
}

void set_source(msghdr& message, const IpAddress& source) {
  const auto bytes = source.bytes();
  if (source.family() == AF_INET) {
    in_pktinfo info{};
    std::memcpy(&info.ipi_spec_dst, bytes.data(), sizeof info.ipi_spec_dst);
    attach(message, IPPROTO_IP, IP_PKTINFO, info);
  } else {
    in6_pktinfo info{};
    std::memcpy(&info.ipi6_addr, bytes.data(), sizeof info.ipi6_addr);
    attach(message, IPPROTO_IPV6, IPV6_PKTINFO, info);
  }
}

}  // namespace

UdpProxy::UdpProxy(PolicyEnforcer& enforcer, int network)
    : enforcer_(&enforcer),
      most_flows_(most_connections() / 2),
      flow_threads_(2 * most_flows_),
      lookups_(most_flows_) {
  network::in_namespace(network, [&] {
    reply_sockets_[AF_INET] = make_reply_socket(AF_INET);
    // A kernel without IPv6 has no IPv6 traffic to reply to.
    succeeds([&] { reply_sockets_[AF_INET6] = make_reply_socket(AF_INET6); });
  });
}

void UdpProxy::receive(const Fd& listener) {
  static std::array<char, kMaxDatagram> buffer;
  iovec space{buffer.data(), buffer.size()};
  SocketAddress source;
  UdpControlBuffer control;
  msghdr message{source.get(),         source.size,          &space, 1,
                 control.bytes.data(), control.bytes.size(), 0};
  const ssize_t count = ::recvmsg(listener.get(), &message, 0);
  const cmsghdr* wanted = CMSG_FIRSTHDR(&message);
  if (count < 0 || wanted == nullptr) return;

  const SocketAddress destination(
      {reinterpret_cast<const std::byte*>(CMSG_DATA(wanted)), wanted->cmsg_len - CMSG_LEN(0)});
  const Flow flow{source.endpoint(), destination.endpoint()};
  const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
  if (flow.destination != network::resolver()) {
    pass_on(flow, bytes);
    return;
  }
  lookups_.start([this, flow, query = std::string(bytes)] {
    if (const auto answer = answer_datagram(*enforcer_, query)) reply(flow, *answer);
  });
}

void UdpProxy::pass_on(const Flow& flow, std::string_view bytes) {
  const auto enqueue = [&](const Fd& queue) {
    // When the queue is full the datagram is lost, as on any network.
    return ::send(queue.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0 || errno == EAGAIN;
  };
  if (const auto open = std::ranges::find(flows_, flow, &OpenFlow::flow); open != flows_.end()) {
    flows_.splice(flows_.begin(), flows_, open);
    if (enqueue(open->queue)) return;
    flows_.pop_front();  // Its thread has ended.
  }
  if (flows_.size() == most_flows_) flows_.pop_back();
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
        "make a socket pair");
  flows_.push_front({flow, Fd(ends[0])});
  enqueue(flows_.front().queue);
  flow_threads_.start([this, flow, queue = std::make_shared<Fd>(ends[1])] { carry(flow, *queue); });
}

void UdpProxy::carry(const Flow& flow, const Fd& queue) {
  const Outbound outbound = enforcer_->admit("udp", flow.destination);
  const Fd server = connect_to_any(outbound.addresses(), outbound.port, SOCK_DGRAM);
  const PolicyEnforcer::OpenConnection tracked(*enforcer_, outbound, {server.get(), queue.get()});
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kMaxDatagram>>();
  const auto take = [&](const Fd& socket) -> std::optional<std::string_view> {
    const ssize_t count = ::recv(socket.get(), buffer->data(), buffer->size(), 0);
    if (count < 0) return std::nullopt;
    return std::string_view(buffer->data(), static_cast<std::size_t>(count));
  };
  for (;;) {
    std::array fds{pollfd{queue.get(), POLLIN, 0}, pollfd{server.get(), POLLIN, 0}};
    if (!wait_for(fds, {.deadline = deadline_after(kIdle)})) return;
    if (const auto bytes = fds[0].revents != 0 ? take(queue) : std::nullopt) {
      if (bytes->empty() && is_ready(queue.get(), POLLRDHUP)) return;
      ::send(server.get(), bytes->data(), bytes->size(), 0);
    }
    if (const auto bytes = fds[1].revents != 0 ? take(server) : std::nullopt) reply(flow, *bytes);
  }
}

void UdpProxy::reply(const Flow& flow, std::string_view bytes) const {
  udphdr header{};
  header.source = htons(flow.destination.port);
  header.dest = htons(flow.source.port);
  header.len = htons(static_cast<std::uint16_t>(sizeof header + bytes.size()));
  std::array parts{iovec{&header, sizeof header},
                   iovec{const_cast<char*>(bytes.data()), bytes.size()}};
  SocketAddress to(Endpoint{flow.source.address, 0});
  UdpControlBuffer control;
  msghdr message{to.get(), to.size, parts.data(), parts.size(), control.bytes.data(), 0, 0};
  set_source(message, flow.destination.address);
  ::sendmsg(reply_sockets_.at(flow.source.address.family()).get(), &message, 0);
}

}  // namespace sandfork::relay
