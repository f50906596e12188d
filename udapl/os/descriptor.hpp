#pragma once

#include <utility>

namespace dapple::os {

/// Owns a file descriptor. Make it close-on-exec; a forked child closes its copy by itself.
class Descriptor {
public:
    Descriptor() = default;
    /// Takes the result of the system call named `call`, and throws if that failed.
    Descriptor(int result, const char* call);
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();

    int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_ = -1;
};

/// Says whether a forked child closes `descriptor`. This is for those that a library owns.
void set_close_on_fork(int descriptor, bool close) noexcept;

/// Closes them in the child, so that it neither disturbs the parent's connections nor hides
/// the parent's death. Their owners must never be used or destroyed afterwards.
void close_after_fork() noexcept;

} // namespace dapple::os
