#pragma once

#include "exec/client/job_process.hpp"

namespace sandfork::local_provider {

/// Writes straight to the process's stdin, whose descriptor the keeper passes on.
class LocalProcess final : public exec::JobProcess {
 public:
  using JobProcess::JobProcess;

  void write(std::string_view bytes, const std::stop_token& stop) override;
  /// Writes `input` and closes stdin, while passing on output, so that neither blocks the other.
  Exit run_to_end(const RunOptions& options);
};

}  // namespace sandfork::local_provider
