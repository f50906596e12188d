#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <array>

#include "tools/command/commands.hpp"
#include "tools/command/descriptor.hpp"

namespace dapple {

int keygen(const std::string& path) {
    constexpr const char* device = "/dev/urandom";
    std::array<unsigned char, 32> key{};
    const Descriptor source(checked(open(device, O_RDONLY), device));
    if (checked(read(source.get(), key.data(), key.size()), device) != std::ssize(key))
        throw std::system_error(EIO, std::generic_category(), device);
    const std::string line = fmt::format("{:02x}\n", fmt::join(key, ""));

    // A key that running jobs may depend on is never overwritten.
    const Descriptor file(
        checked(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR), path.c_str()));
    errno = ENOSPC; // for a short write
    if (write(file.get(), line.data(), line.size()) == std::ssize(line) && fsync(file.get()) == 0)
        return 0;
    const int error = errno;
    unlink(path.c_str());
    throw std::system_error(error, std::generic_category(), path);
}

} // namespace dapple
