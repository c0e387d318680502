// The vocabulary in which the API's records, enums and calls are described. The command line's
// JSON, the records of runs, the JSON Schema and the Python package are derived from those
// descriptions.
//
// After changing a description, run scripts/generate-api.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace sandfork::description {

/// What a value means, where its C++ type does not say so.
enum class ValueForm : std::uint8_t {
  plain,
  path,         ///< A string that is a path in the sandbox.
  bytes,        ///< A string that need not be text.
  size,         ///< A number of bytes, which a client may also give as a text such as `512M`.
  json,         ///< A string that holds any JSON value, or is empty for null.
  json_object,  ///< A string that holds a JSON object.
};

/// Bytes that need not be text, as a parameter or as the result of a call.
struct Bytes {
  std::string content;
};

/// How a record passes between the library and a client in another language.
enum class RecordRole : std::uint8_t {
  result,   ///< The library returns it.
  input,    ///< The client builds it, and passes it as one value.
  value,    ///< It passes in both directions.
  options,  ///< Its fields are the keyword arguments of a call.
};

// The flags of a field.

/// A client that builds the record must give this field.
inline constexpr unsigned kRequired = 1U << 0U;
/// A client may give the field without its name.
inline constexpr unsigned kPositional = 1U << 1U;
/// A client that builds a result, as a test may, can leave it out.
inline constexpr unsigned kDefaulted = 1U << 2U;
/// The value may hold a key, so it is not printed with its record.
inline constexpr unsigned kSensitive = 1U << 3U;
/// The field is a record whose own fields are keyword arguments.
inline constexpr unsigned kFlattened = 1U << 4U;
/// The JSON has null for an empty text or for 0.
inline constexpr unsigned kNullIfEmpty = 1U << 5U;
/// The JSON leaves the field out.
inline constexpr unsigned kNotInJson = 1U << 6U;
/// Only the JSON has the field, and clients do not.
inline constexpr unsigned kOnlyInJson = 1U << 7U;
/// The JSON of a run's records leaves the field out.
inline constexpr unsigned kNotStored = 1U << 8U;

struct FieldTraits {
  unsigned flags = 0;
  ValueForm form = ValueForm::plain;
  /// The key that the JSON uses, if that is not the field's name.
  const char* json_key = nullptr;
  /// All the values that a string can have, separated by spaces.
  const char* choices = nullptr;
};

struct FieldDescription : FieldTraits {
  const char* name;
  const char* doc;

  constexpr bool has(unsigned flag) const { return (flags & flag) != 0; }
};

/// `SANDFORK_RECORD` specialises this for each struct of the API.
template <class T>
struct RecordDescription;

template <class T>
concept DescribedRecord = requires { RecordDescription<T>::kName; };

/// The object, called `field`, with which the body of a `SANDFORK_RECORD` lists its members.
template <class Visit>
struct FieldList {
  /// Adds a field. `get` points to a member, or is a function that computes a value from a result.
  template <class Get>
  constexpr void operator()(Get get, const char* name, const char* doc, FieldTraits traits = {}) {
    members += std::is_member_object_pointer_v<Get> ? 1U : 0U;
    visit(get, FieldDescription{traits, name, doc});
  }

  template <class Get>
  constexpr void operator()(Get get, const char* name, const char* doc, unsigned flags) {
    (*this)(get, name, doc, FieldTraits{.flags = flags});
  }

  /// Accounts for members that only C++ sees.
  template <class... Pointers>
  constexpr void omit(Pointers... /*members*/) {
    members += sizeof...(Pointers);
  }

  /// Adds the fields of a base class.
  template <class Base>
  constexpr void inherit(std::type_identity<Base> /*base*/) {
    FieldList inherited{visit};
    RecordDescription<Base>::list(inherited);
    base = RecordDescription<Base>::kName;
    ++members;
  }

  const Visit& visit;
  std::size_t members = 0;
  const char* base = nullptr;
};

/// Converts to the type of any member. It is never evaluated.
struct AnyMember {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class T, std::size_t... index>
constexpr bool has_members(std::index_sequence<index...> /*at_least*/) {
  return requires { T{(void(index), AnyMember{})...}; };
}

template <class T>
constexpr std::size_t described_members() {
  const auto ignore = [](auto /*get*/, const FieldDescription& /*field*/) {};
  FieldList<decltype(ignore)> list{ignore};
  RecordDescription<T>::list(list);
  return list.members;
}

/// Calls `visit(get, field)` for each field of `T`. Returns the name of its base class, or null.
template <DescribedRecord T, class Visit>
const char* for_each_field(const Visit& visit) {
  static_assert(has_members<T>(std::make_index_sequence<described_members<T>()>()) &&
                    !has_members<T>(std::make_index_sequence<described_members<T>() + 1>()),
                "list each member of this struct once in its SANDFORK_RECORD, "
                "in src/api/description/, with `field` or `field.omit`");
  FieldList<Visit> list{visit};
  RecordDescription<T>::list(list);
  return list.base;
}

/// Returns a record whose members have their defaults.
template <class T>
T blank_record() {
  return {};
}

/// `SANDFORK_ENUM` specialises this for each enum of the API.
template <class T>
struct EnumDescription;

template <class T>
concept DescribedEnum = requires { EnumDescription<T>::kName; };

/// Returns the name that a value has in C++, for a `to_string` that spells it the same way.
template <DescribedEnum T>
std::string_view enumerator_name(T value) {
  std::string_view names = EnumDescription<T>::kEnumerators;
  for (const T each : EnumDescription<T>::values()) {
    const std::string_view name = names.substr(0, names.find(", "));
    if (each == value) return name;
    names.remove_prefix(std::min(names.size(), name.size() + 2));
  }
  return "unknown";
}

/// The name of the class by which a client holds a `T`, which stays in the library.
template <class T>
inline constexpr const char* kHandleName = nullptr;

template <class T>
concept HeldByHandle = (kHandleName<T> != nullptr);

// The flags of a call.

/// No flag applies, so the call never blocks.
inline constexpr unsigned kQuick = 0;
/// The call may block.
inline constexpr unsigned kWaits = 1U << 0U;
/// The caller can make it use files, variables or ports of the host.
inline constexpr unsigned kHost = 1U << 1U;
/// Its object allows only one such call at a time.
inline constexpr unsigned kExclusive = 1U << 2U;
/// A client reads it as an attribute.
inline constexpr unsigned kProperty = 1U << 3U;
/// It serves a client's own classes, and is no method of theirs.
inline constexpr unsigned kInternal = 1U << 4U;

struct ParameterDescription {
  // NOLINTNEXTLINE(google-explicit-constructor): most parameters have only a name.
  ParameterDescription(const char* its_name, ValueForm its_form = ValueForm::plain,
                       const char* json = nullptr)
      : name(its_name), form(its_form), default_json(json) {}

  const char* name;
  ValueForm form;
  const char* default_json;
};

/// A call can be cancelled if one of its parameters is a stop token, or has one as `stop`.
struct CallDescription {
  /// `Class.method`, or the name of a free function. A constructor is `Class.new`.
  std::string_view name;
  unsigned flags;
  /// The first parameter of a method is its object. A stop token comes last, and is not listed.
  std::vector<ParameterDescription> parameters;
  const char* doc;
  /// The fields of its options that this call does not take.
  std::vector<std::string> without{};
};

/// The object, called `call`, with which the calls are listed.
template <class Visit>
struct CallList {
  template <class Function>
  void operator()(std::string_view name, Function function, unsigned flags,
                  std::vector<ParameterDescription> parameters, const char* doc,
                  std::vector<std::string> without = {}) const {
    visit(CallDescription{name, flags, std::move(parameters), doc, std::move(without)}, function);
  }

  Visit& visit;
};

/// The types of a function. The object of a method counts as its first parameter.
template <class Result, class... Parameters>
struct Signature {};

template <class Result, class... Parameters>
Signature<Result, Parameters...> signature_of(Result (*function)(Parameters...));
template <class Result, class Object, class... Parameters>
Signature<Result, Object&, Parameters...> signature_of(Result (Object::*method)(Parameters...));
template <class Result, class Object, class... Parameters>
Signature<Result, Object&, Parameters...> signature_of(Result (Object::*method)(Parameters...)
                                                           const);
template <class Member, class Object>
  requires std::is_object_v<Member>
Signature<Member, Object&> signature_of(Member Object::* member);

}  // namespace sandfork::description

/// Describes a struct. A body follows, which lists the members of `T` through `field`.
#define SANDFORK_RECORD(Type, name, role, doc)            \
  template <>                                             \
  struct RecordDescription<Type> {                        \
    using T = Type;                                       \
    static constexpr const char* kName = name;            \
    static constexpr const char* kDoc = doc;              \
    static constexpr RecordRole kRole = RecordRole::role; \
    template <class Visit>                                \
    static constexpr void list(FieldList<Visit>& field);  \
  };                                                      \
  template <class Visit>                                  \
  constexpr void RecordDescription<Type>::list(FieldList<Visit>& field)

/// Adds a member of `T` as the field of the same name. Its documentation and its traits follow.
#define MEMBER(name, ...) field(&T::name, #name, __VA_ARGS__)

/// Describes an enum, whose values `to_string` spells. A value that is not listed is null.
#define SANDFORK_ENUM(Type, name, doc, ...)                   \
  template <>                                                 \
  struct EnumDescription<Type> {                              \
    static constexpr const char* kName = name;                \
    static constexpr const char* kDoc = doc;                  \
    static constexpr const char* kEnumerators = #__VA_ARGS__; \
    static std::vector<Type> values() {                       \
      using enum Type;                                        \
      return {__VA_ARGS__};                                   \
    }                                                         \
  }
