#include "remote/guest/conversation.hpp"

#include <sys/socket.h>

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace sandfork::guest {
namespace {

std::size_t up_to(std::size_t most) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, most + 1));
}

TEST(GuestConversation, EachByteArrivesOnceThoughAnswersAreLostAndRequestsComeLate) {
  EXPECT_TRUE(rc::check([](const std::string& sent) {
    auto [ours, echo] = make_socket_pair();
    Conversation conversation(std::move(ours));
    std::vector<Exchange> earlier;
    std::string received;
    for (std::size_t taken = 0; received.size() < sent.size();) {
      const Exchange exchange{.input_offset = taken,
                              .input = sent.substr(taken, 1 + up_to(8)),
                              .output_offset = received.size(),
                              .most_output = static_cast<std::uint32_t>(1 + up_to(8))};
      earlier.push_back(exchange);
      conversation.hear(earlier[up_to(earlier.size() - 1)]);
      conversation.hear(exchange);

      std::array<char, 256> bytes{};
      if (const ssize_t count = ::recv(echo.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
          count > 0)
        write_all(echo.get(), {bytes.data(), static_cast<std::size_t>(count)}, "the echo");
      exec::PollSet set;
      conversation.watch(set);
      set.wake_at(Clock::now());
      set.dispatch();

      if (up_to(3) == 3) continue;  // The answer is lost.
      const Exchanged answer = conversation.answer();
      RC_ASSERT(answer.output_offset == received.size());
      taken += exchange.input.size();
      received += answer.output;
    }
    RC_ASSERT(received == sent);
  }));
}

}  // namespace
}  // namespace sandfork::guest
