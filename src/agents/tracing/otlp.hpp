// The body of an OTLP request for traces. Both functions fail with `invalid_input`.
#pragma once

#include <functional>
#include <string>

#include <sandfork/events.hpp>

namespace sandfork::agents {

using OnSpan = std::function<void(Span)>;

void read_json_spans(const std::string& body, const OnSpan& on_span);
void read_protobuf_spans(const std::string& body, const OnSpan& on_span);

}  // namespace sandfork::agents
