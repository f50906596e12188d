#pragma once

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <string>
#include <vector>

namespace dapple {

inline std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> pieces;
    boost::split(pieces, text, [=](char c) { return c == separator; });
    return pieces;
}

inline bool mentions(std::string_view text, std::string_view part) {
    return text.find(part) != text.npos;
}

/// Makes text from a file or a provider safe for a terminal.
inline std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return text;
}

} // namespace dapple
