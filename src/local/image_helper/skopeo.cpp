#include "local/image_helper/skopeo.hpp"

#include <algorithm>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/image_helper/tool.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::images {
namespace {

[[noreturn]] void explain(std::string line, const RemoteImage& remote) {
  // time="..." level=fatal msg="..."
  if (const std::size_t at = line.find("msg=\""); at != std::string::npos)
    line = replace_all(line.substr(at + 5, line.rfind('"') - at - 5), "\\\"", "'");
  line =
      replace_all(std::move(line), "Error parsing image name ", "");  // It says so of any failure.
  const auto says = [lower = lower_case(line)](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&](const char* each) { return lower.find(each) != std::string::npos; });
  };
  if (says({"manifest unknown", "name unknown", "not found", "invalid reference"}))
    fail(ErrorCode::not_found, line);
  if (says({"unauthorized", "denied", "authentication required", "invalid username"})) {
    fail(ErrorCode::authentication,
         line + "; check the name, or run `skopeo login " + remote.registry + "`");
  }
  if (says({"toomanyrequests", "too many requests"})) fail(ErrorCode::rate_limited, line);
  fail(says({"did not match", "does not match"}) ? ErrorCode::damaged : ErrorCode::unavailable,
       line);
}

std::uint64_t bytes_downloaded(int layout) {
  std::uint64_t bytes = 0;
  for (const char* folder : {".", "blobs/sha256"}) {
    const Fd dir = open_dir(layout, folder);
    for (const std::string& name : list_dir(dir.get()))
      bytes += static_cast<std::uint64_t>(stat_at(dir.get(), name).value_or(Stat{}).st_size);
  }
  return bytes;
}

}  // namespace

std::string tls_flag(const std::string& prefix, const RemoteImage& remote) {
  const std::string_view host = split_port(remote.registry).host;
  const auto address = IpAddress::parse(host);
  const bool is_here =
      host == "localhost" || (address && Subnet::of("127.0.0.0/8").contains(*address));
  return is_here ? "--" + prefix + "tls-verify=false" : "";
}

std::string skopeo(std::vector<std::string> arguments, const RemoteImage& remote,
                   const store::Reporter& reporter, const std::function<void()>& on_tick) {
  std::erase(arguments, "");
  arguments.insert(arguments.begin(), require_tool("skopeo", "talking to a registry"));
  ToolResult result =
      run_tool_for_output({.argv = std::move(arguments), .on_tick = on_tick}, reporter);
  if (result.status != 0) explain(result.last_line, remote);
  return std::move(result.output);
}

void download(const RemoteImage& remote, const store::Draft& layout, const std::string& option,
              const std::string& step, store::Reporter& reporter) {
  skopeo({"copy", "--quiet", "--remove-signatures", "--dest-oci-accept-uncompressed-layers", option,
          tls_flag("src-", remote), "docker://" + remote.text(), "oci:" + layout.path()},
         remote, reporter, [&] {
           const std::uint64_t bytes = bytes_downloaded(layout.fd());
           if (bytes > kMaxImageBytes) TarReader::refuse("it is larger than 64 GiB");
           reporter.step_if_slow(step + ": " + std::to_string(bytes >> 20U) + " MiB");
         });
}

std::string upload(const store::Draft& layout, RemoteImage remote, std::vector<std::string> options,
                   store::Reporter& reporter) {
  options.insert(options.begin(), {"copy", "--quiet", "--digestfile", layout.path() + "/digest"});
  options.insert(options.end(),
                 {tls_flag("dest-", remote), "oci:" + layout.path(), "docker://" + remote.text()});
  const auto started = Clock::now();
  skopeo(std::move(options), remote, reporter, [&] {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(Clock::now() - started);
    reporter.step_if_slow("Pushing to " + remote.registry + ": " + std::to_string(seconds.count()) +
                          " s");
  });
  remote.version = "@" + std::string(trimmed(read_file(layout.fd(), "digest").value_or("")));
  return short_image_name(remote.text());
}

}  // namespace sandfork::images
