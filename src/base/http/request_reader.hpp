#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork::http {

inline constexpr std::size_t kMaxHead = std::size_t{64} << 10U;

struct RequestHead {
  std::string method{};
  std::string target{};
  Headers headers{};
  /// Of the body. Unset if that comes in chunks.
  std::optional<std::uint64_t> length{};
  bool is_http_1_1 = true;
  bool keep_alive = true;
};

/// Reads one HTTP/1 request from the pieces in which it arrives. It is strict, since what it lets
/// through must mean the same to every server.
class RequestReader {
 public:
  RequestReader();
  RequestReader(RequestReader&& other) noexcept;
  RequestReader& operator=(RequestReader&& other) noexcept;
  ~RequestReader();

  /// Fails with `invalid_input`.
  void add(std::string_view bytes);

  /// Null until all of it has come.
  const RequestHead* head() const;
  /// What has come of the body since the last call.
  std::string take_body();
  bool is_done() const;
  /// Once it is done, what came after it.
  const std::string& rest() const { return unread_; }

 private:
  class Parser;

  std::unique_ptr<Parser> parser_;
  std::string unread_;
};

}  // namespace sandfork::http
