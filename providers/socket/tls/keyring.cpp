#include "providers/socket/tls/keyring.hpp"

#include "udapl/os/descriptor.hpp"
#include "udapl/os/error.hpp"
#include "udapl/os/log.hpp"
#include "udapl/os/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <boost/algorithm/hex.hpp>
#include <boost/container/static_vector.hpp>

namespace dapple::tls {
namespace {

using Keys = boost::container::static_vector<Key, max_keys>;

constexpr const char* module_name = "libdapple-tls.so.1";
constexpr std::size_t max_file_size = kibibyte;

[[noreturn]] void refuse_file(const std::string& name, const char* cause) {
    log::error("not opening the adapter with key_file={}: {}", name, cause);
    fail(DAT_INVALID_PARAMETER);
}

std::string read_private_file(const std::string& name) {
    // A FIFO must not hold up the open.
    const int number = open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (number < 0) refuse_file(name, os::describe(errno));
    const os::Descriptor file(number, "open");
    struct stat status {};
    os::check(fstat(file.get(), &status), "fstat");
    if (!S_ISREG(status.st_mode)) refuse_file(name, "it is not a regular file");
    if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        refuse_file(name, "others have access to it; replace it, or chmod 600 it");
    }
    if (status.st_uid != geteuid() && status.st_uid != 0) {
        refuse_file(name, "it belongs to another user");
    }
    std::string text(max_file_size + 1, '\0');
    text.resize(os::check(read(file.get(), text.data(), text.size()), "read"));
    return text;
}

/// Empty unless `text` is one or two keys in hexadecimal, with white space around them.
Keys keys_in(std::string_view text) try {
    constexpr std::string_view blanks = " \t\r\n";
    if (text.size() > max_file_size) return {};
    Keys keys;
    for (std::size_t start = 0; (start = text.find_first_not_of(blanks)) != text.npos;) {
        const std::string_view word = text.substr(start, text.find_first_of(blanks, start) - start);
        if (word.size() != 2 * sizeof(Key) || keys.size() == max_keys) return {};
        boost::algorithm::unhex(word.begin(), word.end(),
                                reinterpret_cast<unsigned char*>(keys.emplace_back().data()));
        text.remove_prefix(start + word.size());
    }
    return keys;
} catch (const boost::algorithm::hex_decode_error&) {
    return {};
}

/// The module is never unloaded: OpenSSL leaves a destructor with each thread that it has run on.
decltype(&dapple_tls_engine) load_module() {
    const std::string path = os::own_folder() + module_name;
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library ? dlsym(library, "dapple_tls_engine") : nullptr;
    if (!entry) {
        log::error("not opening an adapter that has a key: {}", dlerror());
        fail(DAT_MODEL_NOT_SUPPORTED);
    }
    return reinterpret_cast<decltype(&dapple_tls_engine)>(entry);
}

std::unique_ptr<Session> made(std::unique_ptr<Session> session) {
    if (!session) throw std::bad_alloc();
    return session;
}

} // namespace

Keyring::Keyring(const std::string& key_file) {
    const Keys keys = keys_in(read_private_file(key_file));
    if (keys.empty()) {
        refuse_file(key_file,
                    "it must hold one or two lines of 64 hexadecimal digits, as "
                    "'dapple keygen' writes");
    }
    size_ = keys.size();
    engine_.reset(load_module()(keys.data(), keys.size()));
    if (!engine_) {
        log::error("not opening an adapter that has a key: the TLS library does not start");
        fail(DAT_INSUFFICIENT_RESOURCES);
    }
}

std::unique_ptr<Session> Keyring::initiate(std::size_t key) const {
    return made(engine_->initiate(key));
}

std::unique_ptr<Session> Keyring::respond() const {
    return made(engine_->respond());
}

} // namespace dapple::tls
