// Key files, and adapters that open with them.
#pragma once

#include "test/harness/host.hpp"

#include <sys/stat.h>

namespace dapple::test {

inline const std::string old_key(64, 'a');
inline const std::string new_key(64, 'B');

struct KeyFile {
    explicit KeyFile(const std::string& text, mode_t mode = 0600) {
        const Descriptor file(mkstemp(path.data()));
        CHECK_EQ(write(file, text.data(), text.size()), text.size());
        CHECK_EQ(fchmod(file, mode), 0);
    }
    KeyFile(const KeyFile&) = delete;
    ~KeyFile() { unlink(path.c_str()); }

    std::string path = "/tmp/dapple-key-XXXXXX";
};

/// Adapters of different names have settings of their own, even in one process.
inline Host host_with(const std::string& keys, const char* name = "tcp") {
    const KeyFile file(keys);
    const Setting setting("DAPPLE_KEY_FILE", keys.empty() ? "none" : file.path.c_str());
    return Host(name);
}

inline std::string encryption_of(const Endpoint& endpoint) {
    const DAT_EP_ATTR attributes = endpoint.query().ep_attr;
    return value_of("DAPPLE_ENCRYPTED", attributes.ep_provider_specific,
                    attributes.ep_provider_specific_count);
}

} // namespace dapple::test
