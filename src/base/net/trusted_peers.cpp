#include "base/net/trusted_peers.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/sys/subordinate_ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

/// The loopback device has this index in every network namespace.
constexpr std::uint32_t kLoopbackDevice = 1;

Fd open_socket_diagnostics() {
  return Fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
}

/// Looks up the TCP socket that has these two ends. If there is none, the kernel describes a socket
/// that listens at `near` instead.
std::optional<inet_diag_msg> describe_socket(int kernel, const Endpoint& near,
                                             const Endpoint& far) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header.nlmsg_len = sizeof request;
  request.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  request.header.nlmsg_flags = NLM_F_REQUEST;
  request.body.sdiag_family = static_cast<std::uint8_t>(near.address.family());
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  id.idiag_sport = htons(near.port);
  id.idiag_dport = htons(far.port);
  std::memcpy(&id.idiag_src, near.address.bytes().data(), near.address.bytes().size());
  std::memcpy(&id.idiag_dst, far.address.bytes().data(), far.address.bytes().size());
  id.idiag_if = kLoopbackDevice;
  std::ranges::fill(id.idiag_cookie, INET_DIAG_NOCOOKIE);

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  // NOLINTBEGIN(clang-analyzer-unix.BlockInCriticalSection): the socket never blocks.
  // A process that had the socket before us may have died with an answer unread.
  while (::recv(kernel, &answer, sizeof answer, 0) >= 0) {
  }
  // The kernel has answered by the time that `send` returns.
  if (::send(kernel, &request, sizeof request, 0) < 0 ||
      ::recv(kernel, &answer, sizeof answer, 0) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // NOLINTEND(clang-analyzer-unix.BlockInCriticalSection)
  return answer.body;
}

/// Before Linux 6.17, the kernel says that any socket which its process has closed is root's.
bool keeps_owners_of_closed_sockets() {
  utsname system{};
  if (::uname(&system) < 0) return false;
  const auto parts = split(system.release, '.');
  return parts.size() > 2 && std::pair(parse_number<int>(parts[0]).value_or(0),
                                       parse_number<int>(parts[1]).value_or(0)) >= std::pair(6, 17);
}

bool has_true_owner(const inet_diag_msg& socket) {
  if (socket.idiag_inode != 0) return true;
  // The socket has been closed. Once our side acknowledges that, some milliseconds later, only a
  // timer is left of it, and every kernel says that the timer is root's.
  return socket.idiag_state == TCP_FIN_WAIT1 && keeps_owners_of_closed_sockets();
}

std::optional<std::uint32_t> owner_of_peer(int kernel, int connection) {
  SocketAddress ours;
  SocketAddress theirs;
  if (::getsockname(connection, ours.get(), &ours.size) < 0 ||
      ::getpeername(connection, theirs.get(), &theirs.size) < 0)
    return std::nullopt;
  const auto found = describe_socket(kernel, theirs.endpoint(), ours.endpoint());
  if (!found || !has_true_owner(*found) || ntohs(found->id.idiag_dport) != ours.endpoint().port)
    return std::nullopt;
  // If our connection has been reset meanwhile, a later one may have the same two ends.
  if (::getpeername(connection, theirs.get(), &theirs.size) < 0) return std::nullopt;
  return found->idiag_uid;
}

}  // namespace

TrustedPeers::TrustedPeers(std::optional<std::uint32_t> first_subordinate_id)
    : TrustedPeers(open_socket_diagnostics(), {0, ::geteuid()}) {
  if (first_subordinate_id) users_.push_back(*first_subordinate_id + kRelayIdOffset);
}

TrustedPeers::TrustedPeers(const std::string& user_name)
    : TrustedPeers(callers_first_subordinate_id("/etc/subuid", user_name)) {}

TrustedPeers::TrustedPeers(Fd kernel, std::vector<std::uint32_t> users)
    : kernel_(std::move(kernel)), users_(std::move(users)) {}

void TrustedPeers::require_available(const Fd& listener) {
  const Endpoint bound = local_endpoint(listener);
  if (describe_socket(open_socket_diagnostics().get(), bound, {bound.address, 0})) return;
  fail(ErrorCode::unsupported,
       "this kernel cannot say which user connects to a port, so other users could not be kept "
       "out; run: sudo modprobe tcp_diag");
}

std::optional<std::string> TrustedPeers::describe_untrusted(int connection) const {
  const std::scoped_lock lock(*mutex_);
  const auto owner = owner_of_peer(kernel_.get(), connection);
  if (!owner) return "a client whose user is unknown, since it had closed or is on another machine";
  if (std::ranges::count(users_, *owner) > 0) return std::nullopt;
  return "the user with the id " + std::to_string(*owner);
}

}  // namespace sandfork
