// Receives an agent's traces on loopback, as OTLP over HTTP in JSON or protobuf.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <sandfork/events.hpp>

#include "base/http/server.hpp"

namespace sandfork::agents {

using OnSpan = std::function<void(Span)>;

/// Each reader parses the body of an OTLP request, and fails with `invalid_input`.
void read_json_spans(const std::string& body, const OnSpan& on_span);
void read_protobuf_spans(const std::string& body, const OnSpan& on_span);

class TraceReceiver {
 public:
  /// Keeps only the spans with these names, or all spans if the list is empty.
  explicit TraceReceiver(std::vector<std::string> names);

  std::string url() const { return server_.url() + "/v1/traces"; }
  /// Returns the spans in order of their start. Each one's parent is its nearest kept ancestor.
  std::vector<Span> spans();

 private:
  http::Response serve(const http::RequestHead& head, const std::string& body);
  void add(Span span);

  std::vector<std::string> names_;
  std::mutex mutex_;
  std::vector<Span> kept_;
  /// The parent's id of each span that was not kept.
  std::map<std::string, std::string> skipped_;
  std::size_t bytes_ = 0;
  http::LoopbackServer server_;
};

}  // namespace sandfork::agents
