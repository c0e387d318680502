// Fuzzes the decoding of frames, as they come from inside a sandbox.
#include "fuzz.hpp"
#include "local/keeper/protocol.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::fuzz {
namespace {

template <class... Messages>
void decode(const Frame& frame) {
  (allowing_errors([&] { frame.as<Messages>(); }), ...);
}

}  // namespace

void try_input(std::string_view input) {
  auto [ours, theirs] = make_socket_pair();
  write_all(theirs.get(), input, "a socket");
  theirs.reset();
  Channel channel(std::move(ours));
  for (;;) {
    using namespace exec;
    decode<Done, Data, Started, Exited, FileEntries, FileRequest, Execute, exec::StartProcess,
           guest::StreamRequest, guest::StreamReply>(channel.receive());
  }
}

}  // namespace sandfork::fuzz
