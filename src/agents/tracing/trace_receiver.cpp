#include "agents/tracing/trace_receiver.hpp"

#include <algorithm>

#include "base/archive/archive_reader.hpp"
#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// The limit on one unpacked request, and on all the spans that are kept.
constexpr std::size_t kMaxBytes = std::size_t{32} << 20U;
/// Attributes are cut to this length, since some agents put whole conversations in each span.
constexpr std::size_t kMaxAttribute = 2000;

std::string gunzip(const std::string& packed) {
  ArchiveReader reader(packed, ArchiveReader::Format::gzip, "the body is not gzip: ");
  std::string text;
  std::string piece(kChunkSize, '\0');
  while (const std::size_t count = reader.read(piece)) {
    text.append(piece, 0, count);
    if (text.size() > kMaxBytes) fail(ErrorCode::exhausted, "the body unpacks to more than 32 MiB");
  }
  return text;
}

}  // namespace

TraceReceiver::TraceReceiver(std::vector<std::string> names)
    : names_(std::move(names)),
      server_([this](const http::RequestHead& head, const std::string& body) {
        return serve(head, body);
      }) {}

http::Response TraceReceiver::serve(const http::RequestHead& head, const std::string& body) {
  const auto header = [&](std::string_view name) {
    return lower_case(http::find_header(head.headers, name).value_or(""));
  };
  const bool is_json = header("content-type").starts_with("application/json");
  // Requests are read one at a time, which also bounds the memory that parsing takes.
  const std::scoped_lock lock(mutex_);
  (is_json ? read_json_spans : read_protobuf_spans)(
      header("content-encoding") == "gzip" ? gunzip(body) : body,
      [this](Span span) { add(std::move(span)); });
  return is_json ? http::Response{.body = "{}"}
                 : http::Response{.content_type = "application/x-protobuf"};
}

void TraceReceiver::add(Span span) {
  if (bytes_ > kMaxBytes) fail(ErrorCode::exhausted, "a turn can have at most 32 MiB of spans");
  bytes_ += sizeof span + span.id.size() + span.parent_id.size();
  if (!names_.empty() && std::ranges::count(names_, span.name) == 0) {
    skipped_[span.id] = span.parent_id;
    return;
  }
  bytes_ += span.name.size() + span.trace_id.size();
  for (auto& [name, value] : span.attributes) {
    if (value.size() > kMaxAttribute) value = value.substr(0, kMaxAttribute) + "...";
    bytes_ += (3 * sizeof(std::string)) + name.size() + value.size();
  }
  kept_.push_back(std::move(span));
}

std::vector<Span> TraceReceiver::spans() {
  constexpr int kDeepest = 200;  // Since parents may form a ring.
  const std::scoped_lock lock(mutex_);
  std::vector<Span> all = kept_;
  for (Span& span : all) {
    for (int step = 0; step < kDeepest && skipped_.contains(span.parent_id); ++step)
      span.parent_id = skipped_.at(span.parent_id);
  }
  // If two spans start at once, the longer is the parent and comes first.
  std::ranges::sort(all, [](const Span& a, const Span& b) {
    return std::tie(a.start, b.end, a.id) < std::tie(b.start, a.end, b.id);
  });
  return all;
}

}  // namespace sandfork::agents
