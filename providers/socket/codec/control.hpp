// What Dapple peers say to each other. docs/protocol.md is the definition.
//
// A control message is an STag and a tagged offset. Until the peer has shown itself to be Dapple,
// it travels only where the standard forbids a receiver to check those: in an empty message.
#pragma once

#include "providers/socket/codec/ddp.hpp"

namespace dapple {

struct Control {
    static constexpr std::uint32_t stag = 0x4441504C; // "DAPL"
    static constexpr std::uint64_t magic = 0xDA991E;
    static constexpr std::uint8_t current_version = 1;

    enum class Kind : std::uint8_t {
        hello = 1, ///< the value has a bit for each `MoveKind` that is proposed or chosen
        offer,     ///< the payload is the mover's
        ready,
        decline,
        goodbye,         ///< the value is an `Acknowledgement`, from a peer that sends those
        acknowledgement, ///< and so is this one's
    };
    static constexpr std::uint32_t move_bits = 0xFFFF;
    /// In a hello: the sender acknowledges Writes on request.
    static constexpr std::uint32_t acknowledges_writes = 1 << 16;
    /// In a hello with several moves: when one is declined, the sender goes on to the next.
    static constexpr std::uint32_t tries_moves_in_turn = 1 << 19;

    static std::optional<Control> from(std::uint32_t its_stag, std::uint64_t offset) {
        if (its_stag != stag || offset >> 40 != magic) return std::nullopt;
        return Control{Kind(offset >> 24), static_cast<std::uint32_t>(offset & 0xFFFFFF),
                       static_cast<std::uint8_t>(offset >> 32)};
    }
    /// The one in a Write, if there is one.
    static std::optional<Control> from(const ddp::Header& header) {
        if (!header.tagged() || header.opcode() != ddp::Opcode::write) return std::nullopt;
        return from(header.stag, header.offset);
    }

    std::uint64_t offset() const {
        return magic << 40 | std::uint64_t{version} << 32 | static_cast<std::uint64_t>(kind) << 24 |
               value;
    }
    ddp::Header as_write() const {
        return ddp::Header::make_tagged(ddp::Opcode::write, stag, offset());
    }

    Kind kind;
    std::uint32_t value = 0; ///< 24 bits
    std::uint8_t version = current_version;
};

struct Acknowledgement {
    static constexpr std::uint32_t modulus = 1 << 23;

    static Acknowledgement from(const Control& control) {
        return {control.value % modulus, control.value >= modulus};
    }
    std::uint32_t value() const { return placed + (full ? modulus : 0); }

    std::uint32_t placed; ///< how many Writes so far, by `modulus`
    bool full;            ///< the sender of this has stopped reading, for want of receives
};

} // namespace dapple
