#pragma once

#include "udapl/os/descriptor.hpp"

#include <string>

namespace dapple::os {

/// Tells when an open file has lost its last name.
class UnlinkWatch {
public:
    /// `file` is open on `path`, and stays so.
    UnlinkWatch(const std::string& path, int file);

    /// It is readable when `unlinked` should be asked.
    int descriptor() const { return changes_.get(); }
    bool unlinked() noexcept;

private:
    Descriptor changes_;
    int file_;
};

} // namespace dapple::os
