#include "apps/e2b_server/entries.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

Labels metadata_in(const Exchange& exchange) {
  constexpr std::string_view kPrefix = "x-metadata-";
  Labels metadata;
  for (const auto& [name, value] : exchange.head().headers) {
    const std::string lower = lower_case(name);
    if (lower.starts_with(kPrefix)) metadata[lower.substr(kPrefix.size())] = value;
  }
  return metadata;
}

Json write(Errand& errand, const std::string& given, const Labels& metadata,
           const http::Pieces& content) {
  if (given.empty()) reject(400, "a file to write needs a path");
  const std::string path = errand.absolute(given);
  Labels attributes;
  for (const auto& [name, value] : metadata)
    attributes[std::string(kMetadataPrefix) + name] = value;
  errand.files.write(path, http::as_source(content), {.attributes = attributes});
  return Json::object({{"name", split_path(path).leaf},
                       {"type", "file"},
                       {"path", path},
                       {"metadata", metadata.empty() ? Json() : Json(metadata)}})
      .compact();
}

}  // namespace

void download(Errand& errand, Exchange& exchange) {
  const Headers headers{{"Content-Type", "application/octet-stream"}};
  errand.files.read(errand.absolute(exchange.query("path")), [&](std::string_view bytes) {
    if (exchange.sent_status == 0) exchange.begin(200, headers);
    exchange.connection().send_body(bytes);
  });
  if (exchange.sent_status == 0) exchange.begin(200, {headers[0], {"Content-Length", "0"}});
}

void upload(Errand& errand, Exchange& exchange) {
  const std::string path = exchange.query("path");
  const std::string type = exchange.header("content-type");
  const Labels metadata = metadata_in(exchange);
  if (!lower_case(type).starts_with("multipart/form-data")) {
    exchange.reply(200, Json::array({write(errand, path, metadata, exchange.body(kMaxUpload))}));
    return;
  }
  http::FormReader form(type, exchange.body(kMaxUpload));
  JsonList written(exchange);
  while (const auto part = form.next_part()) {
    if (part->name != "file") continue;
    if (!path.empty() && written.size() > 0)
      reject(400, "a form with a path can have only one file");
    if (written.size() == kMaxFilesAtOnce) reject(413, "a form can have at most 10,000 files");
    written.add(write(errand, path.empty() ? part->file_name : path, metadata,
                      [&] { return form.read(); }));
  }
  exchange.reply_with_text(200, written.finish());
}

}  // namespace sandfork::e2b_server
