#include "providers/verbs/codec/private_data.hpp"

#include <algorithm>
#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstring>

namespace dapple::verbs {
namespace {

constexpr std::uint32_t mark_magic = 0xda'99'1e'01; // the last byte is the version

struct Mark {
    boost::endian::big_uint32_t magic;
    boost::endian::big_uint8_t data_size;
    boost::endian::big_uint24_t notifier;
};
static_assert(sizeof(Mark) == 8);

/// The versions of the DAT interface and of OFA's provider.
constexpr std::array reject_prefix{std::byte{2}, std::byte{0}, std::byte{2}, std::byte{0}};

} // namespace

PrivateData encode(const MarkedData& marked, Field field) {
    PrivateData result(marked.data.begin(), marked.data.end());
    const std::size_t needed = result.size() + sizeof(Mark);
    const std::size_t size = field == Field::unpadded ? needed : static_cast<std::size_t>(field);
    if (!marked.mark || size < needed) return result;

    const Mark mark{mark_magic, static_cast<std::uint8_t>(result.size()), *marked.mark};
    result.resize(size);
    std::memcpy(&result[size - sizeof mark], &mark, sizeof mark);
    return result;
}

MarkedData decode(Bytes received) {
    Mark mark{};
    if (received.size() < sizeof mark) return {received};
    const std::size_t room = received.size() - sizeof mark;
    std::memcpy(&mark, &received[room], sizeof mark);
    if (mark.magic != mark_magic || mark.data_size > room) return {received};
    return {received.first(mark.data_size), mark.notifier};
}

PrivateData with_reject_prefix(Bytes data) {
    PrivateData result(reject_prefix.begin(), reject_prefix.end());
    result.insert(result.end(), data.begin(), data.end());
    return result;
}

std::optional<Bytes> without_reject_prefix(Bytes data) {
    const Bytes start = data.first(std::min(data.size(), reject_prefix.size()));
    if (!std::ranges::equal(start, reject_prefix)) return std::nullopt;
    return data.subspan(start.size());
}

} // namespace dapple::verbs
