#include "remote/hosted/railway/file_socket.hpp"

#include <arpa/inet.h>

#include <cstring>

#include "base/errors.hpp"
#include "base/json/json.hpp"

namespace sandfork::remote::railway_files {
namespace {

constexpr std::uint16_t kRequestId = 1;
constexpr std::size_t kLongestPiece = std::size_t{64} << 10U;

constexpr std::uint16_t kLastRead = 2;
constexpr std::uint16_t kWritten = 3;
constexpr std::uint16_t kLastWritten = 4;

/// Before each piece of content, in network order.
struct Head {
  std::uint16_t request = 0;
  std::uint16_t kind = 0;
  std::uint32_t sequence = 0;
  std::uint32_t length = 0;
};

void ask(http::WebSocket& socket, const std::string& type, const Json& data) {
  const Json request =
      Json::object({{"type", type}, {"id", std::to_string(kRequestId)}, {"data", data}});
  socket.send({true, request.dump()});
}

/// Empty unless the message is a reply to us.
std::string type_of_reply(const http::WebSocket::Message& message) {
  if (!message.is_text) return "";
  const Json reply = Json::parse(message.bytes);
  if (reply.is_null()) fail(ErrorCode::unavailable, "a reply is not JSON");
  if (reply["id"] != std::to_string(kRequestId)) return "";
  if (reply["type"] == "error") fail(ErrorCode::unavailable, reply["data"]["message"].text());
  return reply["type"].text();
}

void await_reply(http::WebSocket& socket, std::string_view type) {
  while (type_of_reply(socket.receive()) != type) {
  }
}

}  // namespace

void write(http::WebSocket& socket, const std::string& path, std::string_view bytes) {
  ask(socket, "write_start", Json::object({{"path", path}, {"mode", 0}, {"size", bytes.size()}}));
  await_reply(socket, "write_ready");
  for (std::uint32_t sequence = 0; sequence == 0 || !bytes.empty(); ++sequence) {
    const std::string_view piece = bytes.substr(0, kLongestPiece);
    bytes.remove_prefix(piece.size());
    const Head head{htons(kRequestId), htons(bytes.empty() ? kLastWritten : kWritten),
                    htonl(sequence), htonl(static_cast<std::uint32_t>(piece.size()))};
    std::string frame(sizeof head, '\0');
    std::memcpy(frame.data(), &head, sizeof head);
    socket.send({false, frame.append(piece)});
  }
  await_reply(socket, "ok");
}

std::string read(http::WebSocket& socket, const std::string& path, std::size_t longest) {
  ask(socket, "read", Json::object({{"path", path}, {"offset", 0}, {"length", longest}}));
  std::string content;
  for (Head head; ntohs(head.kind) != kLastRead;) {
    const http::WebSocket::Message message = socket.receive();
    type_of_reply(message);
    if (message.is_text || message.bytes.size() < sizeof head) continue;
    std::memcpy(static_cast<void*>(&head), message.bytes.data(), sizeof head);
    content.append(message.bytes, sizeof head, ntohl(head.length));
    if (content.size() > longest) fail(ErrorCode::unavailable, "more came than was asked for");
  }
  return content;
}

}  // namespace sandfork::remote::railway_files
