#pragma once

#include <cstddef>
#include <string_view>

#include <sandfork/process.hpp>

namespace sandfork {

/// Adds output to a result, up to the cap, and gives all of it to the caller's sink.
template <class Options>
void capture(RunResult& result, const Options& options, Stream stream, std::string_view bytes) {
  const bool is_out = stream == Stream::out;
  std::string& kept = is_out ? result.out : result.err;
  const std::size_t room = options.max_output - std::min(options.max_output, kept.size());
  kept += bytes.substr(0, room);
  if (bytes.size() > room) (is_out ? result.out_truncated : result.err_truncated) = true;
  if (const Sink& sink = is_out ? options.on_stdout : options.on_stderr) sink(bytes);
}

}  // namespace sandfork
