#pragma once

#include "providers/socket/tls/engine.hpp"

#include <string>

namespace dapple::tls {

/// An adapter's keys, in the engine that uses them.
class Keyring {
public:
    /// Reads the file and loads the module. If either is amiss, it logs why and throws.
    explicit Keyring(const std::string& key_file);

    std::size_t size() const { return size_; }
    std::unique_ptr<Session> initiate(std::size_t key) const;
    std::unique_ptr<Session> respond() const;

private:
    std::size_t size_;
    std::unique_ptr<Engine> engine_;
};

} // namespace dapple::tls
