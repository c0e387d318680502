#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <sandfork/events.hpp>

#include "base/http/server.hpp"

namespace sandfork::agents {

/// A server on loopback for OTLP over HTTP, in JSON or protobuf.
class TraceReceiver {
 public:
  /// It keeps the spans of these names, or all if there are none.
  explicit TraceReceiver(std::vector<std::string> names);

  std::string url() const { return server_.url() + "/v1/traces"; }
  /// By their start. The parent of each is its nearest ancestor that was kept.
  std::vector<Span> spans();

 private:
  http::Response serve(const http::RequestHead& head, const std::string& body);
  void add(Span span);

  std::vector<std::string> names_;
  std::mutex mutex_;
  std::vector<Span> kept_;
  /// The parent of each span that was not.
  std::map<std::string, std::string> skipped_;
  std::size_t bytes_ = 0;
  http::LoopbackServer server_;
};

}  // namespace sandfork::agents
