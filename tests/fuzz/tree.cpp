// A download, whose every entry the sandbox chooses.
#include "base/ipc/tree_stream.hpp"
#include "base/text/strings.hpp"
#include "fuzz.hpp"

namespace sandfork::fuzz {

void try_input(std::string_view input) {
  auto [ours, theirs] = make_socket_pair();
  Channel sandbox(std::move(theirs));
  // A line for each message, since random bytes would seldom be well framed.
  for (const std::string_view line : split(input, '\n')) {
    auto words = split(line, ' ');
    words.resize(4);
    const auto kind = parse_number<std::uint8_t>(words[0]);
    const std::int64_t number =
        static_cast<std::int64_t>(parse_number<std::uint64_t>(words[3]).value_or(0));
    if (kind) {
      sandbox.queue(TreeEntry{TreeEntry::Kind{*kind}, std::string(words[1]), 0755, number, number,
                              number, std::string(words[2])});
    } else if (line.empty()) {
      sandbox.queue(TreeEnd{});
    } else {
      sandbox.queue(TreeExtent{number, words[1]});
    }
  }
  sandbox.flush();
  sandbox = {};
  Channel channel(std::move(ours));
  const Scratch scratch;
  receive_tree(channel, scratch.path(), {});
}

}  // namespace sandfork::fuzz
