#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace dapple {

using Json = nlohmann::ordered_json;

/// Names and paths need not be UTF-8; bytes that are not become U+FFFD.
inline std::string to_text(const Json& document) {
    return document.dump(2, ' ', false, Json::error_handler_t::replace);
}

/// The same on one line.
inline std::string to_line(const Json& document) {
    return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// A string's content, or any other value as JSON.
inline std::string plain(const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

} // namespace dapple
