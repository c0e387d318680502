// Tests that a stream of the guest survives requests and replies that are lost, late or repeated.
#include "remote/guest/stream.hpp"

#include <sys/socket.h>

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace sandfork::guest {
namespace {

std::size_t up_to(std::size_t most) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, most + 1));
}

TEST(GuestStream, EachByteArrivesOnceThoughAnswersAreLostAndRequestsComeLate) {
  EXPECT_TRUE(rc::check([](const std::string& sent) {
    auto [ours, echo] = make_socket_pair();
    GuestStream stream(std::move(ours));
    std::vector<StreamRequest> earlier;
    std::string received;
    for (std::size_t taken = 0; received.size() < sent.size();) {
      const StreamRequest request{.input_offset = taken,
                                  .input = sent.substr(taken, 1 + up_to(8)),
                                  .output_offset = received.size(),
                                  .most_output = static_cast<std::uint32_t>(1 + up_to(8))};
      earlier.push_back(request);
      stream.receive(earlier[up_to(earlier.size() - 1)]);
      stream.receive(request);

      std::array<char, 256> bytes{};
      if (const ssize_t count = ::recv(echo.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
          count > 0)
        write_all(echo.get(), {bytes.data(), static_cast<std::size_t>(count)}, "the echo");
      exec::PollSet set;
      stream.watch(set);
      set.wake_at(Clock::now());
      set.dispatch();

      if (up_to(3) == 3) continue;  // The answer is lost.
      const StreamReply reply = stream.reply();
      RC_ASSERT(reply.output_offset == received.size());
      taken += request.input.size();
      received += reply.output;
    }
    RC_ASSERT(received == sent);
  }));
}

}  // namespace
}  // namespace sandfork::guest
