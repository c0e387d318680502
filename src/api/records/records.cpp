// Writes and reads the JSON of records. Reading is strict: a value of the wrong type is damage.
#include "api/records/records.hpp"

#include <algorithm>
#include <charconv>
#include <type_traits>

#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"

namespace sandfork::records {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

template <class T>
concept HasFieldList = requires(const T& value) { with_fields(value, [](const auto&...) {}); };

struct AnyValue {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

/// Whether `Record` has no more members than `Fields`, so that its field list has left none out.
template <class Record, class... Fields>
concept ListsEveryMember = !requires { Record{(sizeof(Fields), AnyValue{})..., AnyValue{}}; };

template <class T>
Json to_stored(const T& value);

/// Returns a JSON object with `members` and the fields of `record`.
template <HasFieldList T>
Json to_object(const T& record, std::vector<Json::Member> members = {}) {
  static const T defaults{};
  const auto add = [&](const auto& field) {
    Json json = to_stored(field.member(record));
    if (field.presence != Presence::unless_default || json != to_stored(field.member(defaults)))
      members.emplace_back(field.name, std::move(json));
  };
  with_fields(record, [&]<class... Fields>(const Fields&... field) {
    static_assert(ListsEveryMember<T, Fields...>, "add the new member to `with_fields`");
    members.reserve(members.size() + sizeof...(field));
    (add(field), ...);
  });
  return Json::object(members);
}

template <class T>
Json to_stored(const T& value) {
  if constexpr (HasFieldList<T>) {
    return to_object(value);
  } else if constexpr (std::is_enum_v<T>) {
    return to_string(value);
  } else if constexpr (std::is_same_v<T, Time>) {
    return nanoseconds(value.time_since_epoch()).count();
  } else if constexpr (std::is_same_v<T, milliseconds>) {
    return value.count();
  } else if constexpr (std::is_same_v<T, HostPort>) {
    return value.host == value.inside ? Json(value.host) : Json::array({value.host, value.inside});
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_stored(*value) : Json();
  } else if constexpr (std::is_constructible_v<Json, T>) {
    return value;
  } else {
    return array_of(value, to_stored<typename T::value_type>);
  }
}

/// Has one `read` for each type of field. Each fails with `damaged` unless the JSON has that type.
class RecordReader {
 public:
  explicit RecordReader(const std::string& subject) : subject_(&subject) {}

  void require(bool is_valid) const {
    if (is_valid) return;
    fail(ErrorCode::damaged,
         "the record of " + *subject_ + " is damaged" +
             (field_ == nullptr ? "" : ": its field " + quote(field_) + " is missing or invalid"));
  }

  template <class T>
  T as(const Json& json) {
    T value{};
    read(json, value);
    return value;
  }

  template <HasFieldList T>
  void read(const Json& json, T& record) {
    require(json.is_object());
    const std::vector<Json::Member> members = json.members();
    const auto read_field = [&](const auto& field) {
      field_ = field.name;
      const auto found = std::ranges::find(members, field.name, &Json::Member::first);
      require(found != members.end() || field.presence != Presence::required);
      if (found != members.end()) read(found->second, field.member(record));
    };
    with_fields(record, [&](const auto&... field) { (read_field(field), ...); });
  }
  void read(const Json& json, std::string& text) const {
    require(json.is_text());
    text = json.text();
  }
  void read(const Json& json, bool& truth) const {
    truth = json.is_true();
    require(json == Json(truth));
  }
  void read(const Json& json, double& number) const {
    require(json.is_number());
    number = json.number();
  }
  /// Goes through the digits, because a double cannot hold every 64-bit integer.
  template <std::integral Number>
  void read(const Json& json, Number& number) const {
    const std::string digits = json.dump();
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    require(error == std::errc() && *end == '\0');
  }
  void read(const Json& json, Time& time) { time = Time(nanoseconds(as<std::int64_t>(json))); }
  void read(const Json& json, milliseconds& time) { time = milliseconds(as<std::int64_t>(json)); }
  /// An unknown mode closes the network.
  void read(const Json& json, NetworkMode& mode) {
    using enum NetworkMode;
    mode = as<std::string>(json) == to_string(allow_all) ? allow_all : deny_all;
  }
  /// An unknown origin counts as `imported`, so that the image is never replaced automatically.
  static void read(const Json& json, Image::Origin& origin) {
    for (const auto known : {Image::Origin::pulled, Image::Origin::built, Image::Origin::recipe}) {
      if (json.text() == to_string(known)) origin = known;
    }
  }
  /// A host port is a number, or `[HOST, INSIDE]` if the two differ.
  void read(const Json& json, HostPort& port) {
    const std::vector<Json> numbers = json.is_array() ? json.items() : std::vector{json, json};
    require(numbers.size() == 2);
    port = HostPort::mapped(as<std::uint16_t>(numbers[0]), as<std::uint16_t>(numbers[1]));
  }
  void read(const Json& json, Env& env) const {
    require(json.is_object());
    for (const auto& [name, value] : json.members()) read(value, env[name]);
  }
  template <class T>
  void read(const Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(as<T>(json));
  }
  template <class T>
  void read(const Json& json, std::vector<T>& items) {
    require(json.is_array());
    for (const Json& item : json.items()) items.push_back(as<T>(item));
  }

 private:
  const std::string* subject_;
  const char* field_ = nullptr;
};

/// A snapshot stores no variable from the host, and a template never trusts the host's
/// certificates.
SnapshotRecord without_host_values(SnapshotRecord record) {
  for (const auto& [name, text] : record.settings.host_env) record.settings.env.erase(name);
  if (record.name.starts_with(kTemplatePrefix)) record.settings.trusts_host_ca = false;
  return record;
}

}  // namespace

template <class Record>
std::string to_text(const Record& record) {
  if constexpr (std::is_same_v<Record, SnapshotRecord>)
    return to_object(without_host_values(record), {{"format", kFormat}}).dump() + "\n";
  return to_object(record, {{"format", kFormat}}).dump() + "\n";
}

template <class Record>
Record from_text(const std::string& text, const std::string& subject) {
  const Json json = Json::parse(text);
  RecordReader reader(subject);
  if (reader.as<int>(json["format"]) > kFormat)
    fail(ErrorCode::unsupported, subject + " was written by a newer sandfork; upgrade this one");
  return reader.as<Record>(json);
}

template std::string to_text(const StoreRecord&);
template std::string to_text(const ImageRecord&);
template std::string to_text(const SandboxRecord&);
template std::string to_text(const SnapshotRecord&);
template StoreRecord from_text(const std::string&, const std::string&);
template ImageRecord from_text(const std::string&, const std::string&);
template SandboxRecord from_text(const std::string&, const std::string&);
template SnapshotRecord from_text(const std::string&, const std::string&);

}  // namespace sandfork::records
