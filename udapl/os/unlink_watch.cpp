#include "udapl/os/unlink_watch.hpp"

#include "udapl/os/error.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

namespace dapple::os {

UnlinkWatch::UnlinkWatch(const std::string& path, int file)
    : changes_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC), "inotify_init1"), file_(file) {
    check(inotify_add_watch(changes_.get(), path.c_str(), IN_ATTRIB), "inotify_add_watch");
}

bool UnlinkWatch::unlinked() noexcept {
    inotify_event change{}; // one about the file itself carries no name
    struct stat status {};
    return read(changes_.get(), &change, sizeof change) > 0 && fstat(file_, &status) == 0 &&
           status.st_nlink == 0;
}

} // namespace dapple::os
