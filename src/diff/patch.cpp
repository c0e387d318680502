#include "diff/patch.hpp"

#include <nettle/nettle-meta.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "diff/hunks.hpp"

namespace sandfork::diff {
namespace {

constexpr std::string_view kDigits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
constexpr std::string_view kLiteral = "literal ";

/// Appends one line of git's base 85, for at most 52 bytes. Its first letter gives their number.
void append_base85(std::string& text, std::span<const Bytef> bytes) {
  text += kDigits[9 + bytes.size()];
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    std::uint32_t group = 0;
    for (std::size_t i = at; i < at + 4; ++i)
      group = (group << 8U) | (i < bytes.size() ? bytes[i] : 0U);
    text.append(5, '0');
    for (auto digit = text.rbegin(); group > 0; ++digit, group /= 85) *digit = kDigits[group % 85];
  }
  text += '\n';
}

/// Decodes one line of git's base 85. A character that is not one of its digits gives wrong bytes,
/// which zlib then rejects.
void read_base85(std::string_view line, std::vector<Bytef>& bytes) {
  if (line.empty()) return;
  const std::size_t end = bytes.size() + kDigits.find(line[0]) - 9;
  for (line.remove_prefix(1); line.size() >= 5; line.remove_prefix(5)) {
    std::uint32_t group = 0;
    for (const char digit : line.substr(0, 5))
      group = (group * 85) + static_cast<std::uint32_t>(kDigits.find(digit));
    for (const unsigned shift : {24U, 16U, 8U, 0U})
      bytes.push_back(static_cast<Bytef>(group >> shift));
  }
  bytes.resize(std::min(bytes.size(), end));
}

/// Returns a binary hunk, which is the whole content deflated and in base 85, and then an empty
/// line. Returns nothing if the deflated content takes more than `room` bytes.
std::optional<std::string> literal_hunk(std::string_view content, std::size_t room) {
  std::vector<Bytef> deflated(std::min<std::size_t>(::compressBound(content.size()), room));
  uLongf size = deflated.size();
  const int result =
      ::compress2(deflated.data(), &size, reinterpret_cast<const Bytef*>(content.data()),
                  content.size(), Z_BEST_SPEED);
  if (result == Z_MEM_ERROR) fail(ErrorCode::exhausted, "out of memory");
  if (result != Z_OK) return std::nullopt;
  std::string text = std::string(kLiteral) + std::to_string(content.size()) + "\n";
  constexpr std::size_t kLineBytes = 52;
  for (std::size_t at = 0; at < size; at += kLineBytes)
    append_base85(text, std::span(deflated).subspan(at, std::min(kLineBytes, size - at)));
  return text + "\n";
}

/// Returns the content of the hunk with which `text` starts, and removes that hunk from `text`.
/// Returns nothing if there is none, if it is malformed, or if its content is over `largest` bytes.
std::optional<std::string> take_literal_hunk(std::string_view& text, std::size_t largest) {
  if (!text.starts_with(kLiteral)) return std::nullopt;
  const std::size_t end = text.find("\n\n");
  if (end == std::string_view::npos) return std::nullopt;
  const auto lines = split(text.substr(0, end), '\n');
  const auto size = parse_number<std::size_t>(lines[0].substr(kLiteral.size()));
  if (!size || *size > largest) return std::nullopt;
  std::vector<Bytef> deflated;
  for (const std::string_view line : std::span(lines).subspan(1)) read_base85(line, deflated);
  std::string content(*size, '\0');
  uLongf filled = content.size();
  if (::uncompress(reinterpret_cast<Bytef*>(content.data()), &filled, deflated.data(),
                   deflated.size()) != Z_OK ||
      filled != content.size())
    return std::nullopt;
  text.remove_prefix(end + 2);
  return content;
}

/// Comparing takes memory for each line, so a file with more lines is treated as binary.
constexpr std::ptrdiff_t kMostLines = 4'000'000;
/// The old content only serves `git apply --reverse`, so it is not worth much room.
constexpr std::size_t kLargestReversible = std::size_t{1} << 20U;
constexpr const char* kBinaryMark = "\nGIT binary patch\n";

/// Spells a path as git does: in quotes with escapes, unless it is plain. UTF-8 stays as it is.
std::string git_name(const std::string& path) {
  const bool keeps_high_bytes = is_utf8(path);
  std::string escaped;
  for (const char character : path) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !keeps_high_bytes)) {
      escaped += '\\';
      for (const unsigned shift : {6U, 3U, 0U})
        escaped += static_cast<char>('0' + ((byte >> shift) & 7U));
    } else {
      if (byte == '"' || byte == '\\') escaped += '\\';
      escaped += character;
    }
  }
  return escaped == path && path.find(' ') == std::string::npos ? path : '"' + escaped + '"';
}

std::string git_mode(const Blob& blob) {
  if (S_ISLNK(blob.mode)) return "120000";
  return (blob.mode & S_IXUSR) != 0 ? "100755" : "100644";
}

std::string_view content_of(const Blob* blob) {
  return blob != nullptr && blob->content ? std::string_view(*blob->content) : std::string_view();
}

bool is_text(std::string_view content) {
  return content.find('\0') == std::string_view::npos &&
         (std::ssize(content) <= kMostLines || std::ranges::count(content, '\n') <= kMostLines);
}

std::string object_id(const Blob* blob, ObjectFormat format) {
  const nettle_hash& hash = format == ObjectFormat::sha1 ? nettle_sha1 : nettle_sha256;
  std::vector<unsigned char> digest(hash.digest_size);
  if (blob == nullptr) return to_hex(digest);
  std::vector<std::max_align_t> context((hash.context_size / sizeof(std::max_align_t)) + 1);
  hash.init(context.data());
  const std::string header = "blob " + std::to_string(content_of(blob).size()) + '\0';
  for (const std::string_view part : {std::string_view(header), content_of(blob)}) {
    if (!part.empty())
      hash.update(context.data(), part.size(), reinterpret_cast<const std::uint8_t*>(part.data()));
  }
  hash.digest(context.data(), digest.size(), digest.data());
  return to_hex(digest);
}

std::optional<std::string> binary_body(const Blob* before, const Blob* after,
                                       const PatchStyle& style) {
  auto hunks = literal_hunk(content_of(after), style.room);
  if (!hunks) return std::nullopt;
  if (content_of(before).size() <= kLargestReversible)
    *hunks += literal_hunk(content_of(before), style.room).value_or("");
  const bool keeps_mode =
      before != nullptr && after != nullptr && git_mode(*before) == git_mode(*after);
  return "index " + object_id(before, style.format) + ".." + object_id(after, style.format) +
         (keeps_mode ? " " + git_mode(*after) : "") + kBinaryMark + *hunks;
}

/// Returns the part of a file's patch that follows the lines about modes.
std::optional<std::string> body(const std::string& path, const Blob* before, const Blob* after,
                                const PatchStyle& style) {
  const std::string old_name = before != nullptr ? git_name("a/" + path) : "/dev/null";
  const std::string new_name = after != nullptr ? git_name("b/" + path) : "/dev/null";
  const bool is_read =
      (before == nullptr || before->content) && (after == nullptr || after->content);
  if (is_read && content_of(before) == content_of(after)) return "";
  if (is_read && is_text(content_of(before)) && is_text(content_of(after))) {
    std::string text = "--- " + old_name + "\n+++ " + new_name + "\n" +
                       make_hunks(content_of(before), content_of(after));
    // A text that does not fit as it is may fit compressed.
    if (text.size() <= style.room || !style.binary) return text;
  }
  if (is_read && style.binary) return binary_body(before, after, style);
  return "Binary files " + old_name + " and " + new_name + " differ\n";
}

/// Returns the patch of one file. Either `before` or `after` may be null.
std::optional<std::string> section(const std::string& path, const Blob* before, const Blob* after,
                                   const PatchStyle& style) {
  std::string modes;
  if (before == nullptr) {
    modes = "new file mode " + git_mode(*after) + "\n";
  } else if (after == nullptr) {
    modes = "deleted file mode " + git_mode(*before) + "\n";
  } else if (git_mode(*before) != git_mode(*after)) {
    modes = "old mode " + git_mode(*before) + "\nnew mode " + git_mode(*after) + "\n";
  }
  auto rest = body(path, before, after, style);
  if (!rest || (modes.empty() && rest->empty())) return rest;
  return "diff --git " + git_name("a/" + path) + " " + git_name("b/" + path) + "\n" + modes + *rest;
}

struct EditedHunk {
  /// The hunk as the patch has it.
  std::string text;
  /// The content after the edit. It is unset if the edit changed nothing.
  std::optional<std::string> new_content{};
};

EditedHunk take_and_edit_hunk(std::string_view& patch, std::size_t largest,
                              const std::function<std::string(const std::string&)>& edit) {
  const std::string_view start = patch;
  const auto content = take_literal_hunk(patch, largest);
  EditedHunk hunk{std::string(start.substr(0, start.size() - patch.size()))};
  if (!content) return hunk;
  if (std::string edited = edit(*content); edited != *content) hunk.new_content = std::move(edited);
  return hunk;
}

/// Returns a name as NTFS would read it. git guards against such spellings on every system.
std::string as_on_windows(std::string_view name) {
  name = name.substr(0, name.find(':'));
  return lower_case(name.substr(0, name.find_last_not_of(". ") + 1));
}

}  // namespace

std::optional<std::string> make_patch(const std::string& path, const std::optional<Blob>& before,
                                      const std::optional<Blob>& after, const PatchStyle& style) {
  std::optional<std::string> patch = "";
  if (before && after && S_ISLNK(before->mode) == S_ISLNK(after->mode)) {
    patch = section(path, &*before, &*after, style);
  } else {
    // Between a file and a symlink, git wants a deletion and then an addition.
    const auto deletion = before ? section(path, &*before, nullptr, style) : patch;
    const auto addition = after ? section(path, nullptr, &*after, style) : patch;
    if (!deletion || !addition) return std::nullopt;
    patch = *deletion + *addition;
  }
  if (patch && patch->size() > style.room) return std::nullopt;
  return patch;
}

std::string edit_binary_files(std::string_view patch, std::size_t largest,
                              const std::function<std::string(const std::string&)>& edit) {
  constexpr std::size_t kSha1Digits = 40;
  const std::string_view mark = kBinaryMark;
  std::string result;
  for (std::size_t at = 0; (at = patch.find(mark)) != std::string_view::npos;) {
    // The head ends with the line `index OLD..NEW`, which may have a mode after the ids.
    std::string head(patch.substr(0, at));
    patch.remove_prefix(at + mark.size());
    EditedHunk forward = take_and_edit_hunk(patch, largest, edit);
    const EditedHunk reverse = take_and_edit_hunk(patch, largest, edit);
    const std::size_t dots = head.rfind("..");
    if (forward.new_content && dots != std::string::npos) {
      const std::size_t digits = std::min(head.find(' ', dots), head.size()) - dots - 2;
      const auto format = digits == kSha1Digits ? ObjectFormat::sha1 : ObjectFormat::sha256;
      const Blob after{.content = std::move(forward.new_content)};
      head.replace(dots + 2, digits, object_id(&after, format));
      forward.text = literal_hunk(content_of(&after), SIZE_MAX).value_or("");
    }
    result.append(head).append(mark).append(forward.text);
    // git checks the old content against the old id, which must stay that of the real file.
    if (!reverse.new_content) result.append(reverse.text);
  }
  return result.append(patch);
}

bool git_accepts_path(const std::string& path, bool is_symlink) {
  const std::string slashed = replace_all(path, "\\", "/");
  return std::ranges::none_of(split(slashed, '/'), [&](std::string_view part) {
    const std::string name = as_on_windows(part);
    const bool is_gitmodules =
        name == ".gitmodules" || name.starts_with("gitmod~") || name.starts_with("gi7eba~");
    return name == ".git" || name == "git~1" || (is_symlink && is_gitmodules);
  });
}

}  // namespace sandfork::diff
