#pragma once

#include <cstddef>
#include <span>

namespace dapple {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = 1024 * kibibyte;
constexpr std::size_t smallest_page = 4 * kibibyte;

template <class T>
Bytes bytes_of(const T& value) {
    return std::as_bytes(std::span(&value, 1));
}

template <class T>
MutableBytes mutable_bytes_of(T& value) {
    return std::as_writable_bytes(std::span(&value, 1));
}

} // namespace dapple
