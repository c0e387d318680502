// Parses OTLP requests for traces, in JSON and in protobuf, into spans.
#include <protozero/pbf_reader.hpp>

#include "agents/tracing/trace_receiver.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

using protozero::pbf_reader;
using protozero::tag_and_type;
using enum protozero::pbf_wire_type;

constexpr std::int32_t kStatusError = 2;

Time time_of(std::uint64_t nanoseconds) {
  return Time(std::chrono::nanoseconds(std::min<std::uint64_t>(nanoseconds, INT64_MAX)));
}

/// OTLP's JSON may write a 64-bit number as a string.
Time time_of(const Json& value) {
  return time_of(parse_number<std::uint64_t>(value.display()).value_or(0));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `Json::parse`.
std::string text_of(const Json& value) {
  if (!value["arrayValue"].is_object())
    return value.members().empty() ? "" : value.members()[0].second.display();
  std::vector<std::string> items;
  for (const Json& item : value["arrayValue"]["values"].items()) items.push_back(text_of(item));
  return join(items, ", ");
}

Span span_of(const Json& json) {
  Span span{lower_case(json["traceId"].text()),      lower_case(json["spanId"].text()),
            lower_case(json["parentSpanId"].text()), json["name"].text(),
            time_of(json["startTimeUnixNano"]),      time_of(json["endTimeUnixNano"]),
            json["status"]["code"] == kStatusError};
  for (const Json& pair : json["attributes"].items())
    span.attributes[pair["key"].text()] = text_of(pair["value"]);
  return span;
}

// The numbers below are those of the fields in OpenTelemetry's trace.proto and common.proto.

template <class Visit>
void for_each_message(pbf_reader outer, protozero::pbf_tag_type field, const Visit& visit) {
  while (outer.next(field, length_delimited)) visit(outer.get_message());
}

/// Returns a scalar as text. For any other field it returns nothing, and leaves the field unread.
std::optional<std::string> scalar_of(pbf_reader& value) {
  switch (value.tag_and_type()) {
    case tag_and_type(1, length_delimited): return value.get_string();
    case tag_and_type(2, varint): return Json(value.get_uint64() != 0).dump();
    case tag_and_type(3, varint): return std::to_string(value.get_int64());
    case tag_and_type(4, fixed64): return Json(value.get_double()).dump();
    default: return std::nullopt;
  }
}

std::string text_of(pbf_reader value) {
  if (!value.next()) return "";
  if (value.tag_and_type() != tag_and_type(5, length_delimited))
    return scalar_of(value).value_or("");
  std::vector<std::string> items;
  for_each_message(value.get_message(), 1, [&](pbf_reader item) {
    items.push_back(item.next() ? scalar_of(item).value_or("") : "");
  });
  return join(items, ", ");
}

void add_attribute(Span& span, const pbf_reader& pair) {
  pbf_reader key = pair;
  if (!key.next(1, length_delimited)) return;
  std::string& text = span.attributes[key.get_string()];
  for_each_message(pair, 2, [&](const pbf_reader& value) { text = text_of(value); });
}

Span span_of(pbf_reader fields) {
  Span span;
  while (fields.next()) {
    switch (fields.tag_and_type()) {
      case tag_and_type(1, length_delimited): span.trace_id = to_hex(fields.get_bytes()); break;
      case tag_and_type(2, length_delimited): span.id = to_hex(fields.get_bytes()); break;
      case tag_and_type(4, length_delimited): span.parent_id = to_hex(fields.get_bytes()); break;
      case tag_and_type(5, length_delimited): span.name = fields.get_string(); break;
      case tag_and_type(7, fixed64): span.start = time_of(fields.get_fixed64()); break;
      case tag_and_type(8, fixed64): span.end = time_of(fields.get_fixed64()); break;
      case tag_and_type(9, length_delimited): add_attribute(span, fields.get_message()); break;
      case tag_and_type(15, length_delimited): {
        pbf_reader status = fields.get_message();
        span.failed = status.next(3, varint) && status.get_enum() == kStatusError;
        break;
      }
      default: fields.skip();
    }
  }
  return span;
}

}  // namespace

void read_json_spans(const std::string& body, const OnSpan& on_span) {
  const Json request = Json::parse(body);
  if (!request.is_object()) fail_input("the body is not a JSON object");
  for (const Json& resource : request["resourceSpans"].items()) {
    for (const Json& scope : resource["scopeSpans"].items()) {
      for (const Json& span : scope["spans"].items()) on_span(span_of(span));
    }
  }
}

void read_protobuf_spans(const std::string& body, const OnSpan& on_span) {
  try {
    for_each_message(pbf_reader(body), 1, [&](const pbf_reader& resource) {
      for_each_message(resource, 2, [&](const pbf_reader& scope) {
        for_each_message(scope, 2, [&](const pbf_reader& span) { on_span(span_of(span)); });
      });
    });
  } catch (const protozero::exception& error) {
    fail_input(std::string("the body is not protobuf: ") + error.what());
  }
}

}  // namespace sandfork::agents
