#include "udapl/os/cross_memory.hpp"

#include "udapl/os/cancellation.hpp"
#include "udapl/os/facilities.hpp"
#include "udapl/os/random.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>
#include <array>
#include <cerrno>
#include <string_view>

namespace dapple::os {
namespace {

bool thread_is_at_rest(int threads, const char* name) {
    const int file = openat(threads, fmt::format("{}/stat", name).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return errno == ENOENT || errno == ESRCH;
    std::array<char, 64> start{};
    const ssize_t size = read(file, start.data(), start.size() - 1);
    close(file);
    // "id (name) state", where the name may hold anything.
    const std::size_t name_end = std::string_view(start.data()).rfind(')');
    if (size <= 0 || name_end + 2 >= start.size()) return false;
    return std::string_view("TtZX").find(start[name_end + 2]) != std::string_view::npos;
}

} // namespace

int copy(Direction direction, pid_t process, Bytes own, std::span<const iovec> theirs) noexcept {
    std::byte scrap{};
    const std::array<iovec, 2> ours{
        {{&scrap, 1}, {const_cast<std::byte*>(own.data()), own.size()}}};
    const auto call = direction == Direction::to_process ? process_vm_writev : process_vm_readv;
    const ssize_t copied = call(process, ours.data(), ours.size(), theirs.data(), theirs.size(), 0);
    if (copied < 0) return errno;
    return static_cast<std::size_t>(copied) == 1 + own.size() ? 0 : EFAULT;
}

bool is_at_rest(pid_t process) noexcept try {
    const Uncancellable uncancellable;
    const auto close_folder = [](DIR* folder) { closedir(folder); };
    const std::unique_ptr<DIR, decltype(close_folder)> threads(
        opendir(fmt::format("/proc/{}/task", process).c_str()));
    if (!threads) return false;
    while (const dirent* entry = readdir(threads.get())) {
        if (entry->d_name[0] != '.' && !thread_is_at_rest(dirfd(threads.get()), entry->d_name)) {
            return false;
        }
    }
    return true;
} catch (const std::bad_alloc&) {
    return false;
}

Landmark::Landmark() {
    if (!has(Facility::cross_memory)) return;
    // Linux lets a program use 47 bits of address on most machines, and 39 on some.
    for (const int bits : {46, 46, 46, 38, 38}) {
        constexpr int page_bits = 16;
        const std::uintptr_t place = random<std::uintptr_t>() >> (64 - bits + page_bits);
        void* const wanted = reinterpret_cast<void*>(place << page_bits);
        void* const page =
            mmap(wanted, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) return;
        page_.reset(page);
        if (page == wanted && madvise(page, 1, MADV_DONTFORK) == 0) return;
        page_.reset();
    }
}

void Landmark::Unmap::operator()(void* page) const noexcept {
    munmap(page, 1);
}

} // namespace dapple::os
