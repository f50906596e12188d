#pragma once

#include "udapl/list.hpp"
#include "udapl/os/bytes.hpp"
#include "udapl/progress/per_worker.hpp"

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstring>
#include <memory>
#include <utility>

namespace dapple {

/// Lends blocks to links while they have bytes in hand, so that an idle one has none.
class BufferPool : Pinned {
public:
    static constexpr std::size_t block_size = 256 * kibibyte;

    class Block {
    public:
        /// It is in mid-page, far from where the kernel's packets begin, because the kernel's
        /// copies do nothing about `slows_string_copy`.
        std::byte* data() {
            const auto start = reinterpret_cast<std::uintptr_t>(bytes_.data());
            return &bytes_[(smallest_page / 2 - start) % smallest_page];
        }

    private:
        std::array<std::byte, block_size + smallest_page> bytes_;
    };

    std::unique_ptr<Block> take() {
        if (spare_->empty()) return std::make_unique_for_overwrite<Block>();
        std::unique_ptr<Block> block = std::move(spare_->back());
        spare_->pop_back();
        return block;
    }
    void give_back(std::unique_ptr<Block> block) noexcept {
        if (spare_->size() < spare_->capacity()) spare_->push_back(std::move(block));
    }

private:
    PerWorker<boost::container::static_vector<std::unique_ptr<Block>, 8>> spare_;
};

/// A queue of bytes in a borrowed block.
class Buffer : Pinned {
public:
    explicit Buffer(BufferPool& pool) : pool_(pool) {}

    Bytes bytes() const { return block_ ? Bytes(block_->data() + begin_, size()) : Bytes(); }
    std::size_t size() const { return end_ - begin_; }
    bool empty() const { return begin_ == end_; }
    /// How much `space` would give without moving anything.
    std::size_t room() const { return BufferPool::block_size - end_; }

    /// The space behind the bytes. They are moved to the front if it is less than `wanted`.
    MutableBytes space(std::size_t wanted = 0) {
        if (!block_) block_ = pool_.take();
        if (room() < wanted) {
            std::memmove(block_->data(), block_->data() + begin_, size());
            end_ -= std::exchange(begin_, 0);
        }
        return {block_->data() + end_, room()};
    }
    void append(std::size_t size) { end_ += size; }
    void consume(std::size_t size) {
        begin_ += size;
        if (empty()) begin_ = end_ = 0;
    }
    void return_if_empty() noexcept {
        if (block_ && empty()) pool_.give_back(std::move(block_));
    }

private:
    BufferPool& pool_;
    std::unique_ptr<BufferPool::Block> block_;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

} // namespace dapple
