#include "udapl/os/random.hpp"

#include "udapl/os/descriptor.hpp"
#include "udapl/os/error.hpp"
#include "udapl/os/facilities.hpp"
#include "udapl/os/linux.hpp"

#include <fcntl.h>

namespace dapple::os {

void fill_at_random(MutableBytes bytes) {
    if (has(Facility::getrandom)) {
        check(kernel::getrandom(bytes.data(), bytes.size()), "getrandom");
        return;
    }
    constexpr const char* device = "/dev/urandom";
    const Descriptor source(open(device, O_RDONLY | O_CLOEXEC), device);
    if (check(read(source.get(), bytes.data(), bytes.size()), device) != std::ssize(bytes)) {
        fail(device, EIO);
    }
}

} // namespace dapple::os
