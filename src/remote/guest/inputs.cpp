#include "remote/guest/inputs.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "exec/processes/answer.hpp"

namespace sandfork::guest {

void Inputs::add(std::string process, std::string bytes, Channel caller) {
  inputs_.push_back({std::move(process), std::move(bytes), std::move(caller)});
}

void Inputs::watch(exec::PollSet& set) {
  for (const Input& input : inputs_) {
    if (exec::Job* job = jobs_->find(input.process))
      set.watch(job->streams().input_fd(), POLLOUT, [] {});
  }
}

void Inputs::advance() {
  inputs_.remove_if([this](Input& input) { return write(input); });
}

bool Inputs::write(Input& input) {
  exec::Job* job = jobs_->find(input.process);
  if (job != nullptr && job->is_alive() && !job->has_started()) return false;
  try {
    const int stream = jobs_->input_of(input.process);
    while (input.written < input.bytes.size()) {
      const ssize_t count =
          ::write(stream, &input.bytes[input.written], input.bytes.size() - input.written);
      if (count < 0 && errno == EAGAIN && !is_ready(stream, 0)) return false;
      if (count < 0) fail(ErrorCode::conflict, "the process has closed its stdin");
      input.written += static_cast<std::size_t>(count);
    }
    if (!input.caller && job != nullptr) job->streams().close_input();
    exec::answer(input.caller, Done{});
  } catch (const Error& error) {
    exec::answer(input.caller, Failure::of(error));
  }
  return true;
}

}  // namespace sandfork::guest
