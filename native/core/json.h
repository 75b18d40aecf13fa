// Writes JSON text.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <type_traits>

namespace kl {

struct Json {
  std::string text;
};

inline std::string to_json(const Json& value) { return value.text; }

inline std::string to_json(std::string_view value) {
  std::string text = "\"";
  for (const unsigned char character : value) {
    char escape[8];
    if (character < ' ' || character == '"' || character == '\\') {
      text.append(escape, std::snprintf(escape, sizeof escape, "\\u%04x", character));
    } else {
      text += char(character);
    }
  }
  return text + '"';
}

template <class Number, class = std::enable_if_t<std::is_integral_v<Number>>>
std::string to_json(Number value) {
  return std::is_same_v<Number, bool> ? (value ? "true" : "false") : std::to_string(value);
}

template <class Items>
Json json_list(const Items& items) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + to_json(item);
  return {"[" + text + "]"};
}

class Object {
 public:
  template <class Value>
  Object& set(const char* name, const Value& value) {
    members_ += (members_.empty() ? "" : ",") + to_json(name) + ":" + to_json(value);
    return *this;
  }
  Json json() const { return {"{" + members_ + "}"}; }

 private:
  std::string members_;
};

}  // namespace kl
