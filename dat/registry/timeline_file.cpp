#include "dat/registry/timeline_file.hpp"

#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "dat/registry/support.hpp"
#include "udapl/os/log_file.hpp"

namespace dapple::registry {
namespace {

constexpr std::chrono::milliseconds gathering_time{100};
/// A program that gathers more than the writer can put away has to wait for it.
constexpr std::size_t most_gathered = std::size_t{16} << 20;
constexpr std::string_view array_end = "\n]\n";

std::unique_lock<std::timed_mutex> lock_patiently(std::timed_mutex& mutex) {
    return {mutex, std::chrono::system_clock::now() + std::chrono::seconds(2)};
}

/// `batch` replaces the end of the array, in one write. It starts with a comma.
const char* extend_array(int file, std::string& batch) {
    struct stat status {};
    // Some cluster file systems have no locks. There each process needs a file of its own.
    if (lockf(file, F_LOCK, 0) != 0 && errno != ENOSYS && errno != ENOLCK) return strerror(errno);
    if (fstat(file, &status) != 0) return strerror(errno);
    off_t end = std::max<off_t>(status.st_size - std::ssize(array_end), 0);
    std::array<char, array_end.size()> last{};
    if (status.st_size > 0 &&
        (pread(file, last.data(), last.size(), end) < 0 || !std::ranges::equal(last, array_end)))
        return "it is no timeline";
    if (end <= 1) { // there is no event yet
        end = 0;
        batch.front() = '[';
    }
    batch += array_end;
    const ssize_t written = pwrite(file, batch.data(), batch.size(), end);
    if (written == std::ssize(batch)) return nullptr;
    const char* reason = written < 0 ? strerror(errno) : "there is no room for it to grow";
    if (end > 0 && pwrite(file, array_end.data(), array_end.size(), end) > 0) {
        [[maybe_unused]] const int whole_again = ftruncate(file, status.st_size);
    }
    return reason;
}

} // namespace

TimelineFile::TimelineFile(std::string path)
    : path_(std::move(path)),
      introduction_(
          fmt::format(",\n"
                      R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"{} on {}"}}}})",
                      getpid(), lines::plain_name(program_invocation_short_name).get(),
                      lines::host_name().get())) {}

void TimelineFile::add(std::string_view event) {
    std::unique_lock guard(gathering_);
    // Each write has it, since another process may have started the file afresh.
    if (gathered_.empty()) gathered_ = introduction_;
    gathered_ += fmt::format(",\n{}", event);
    const bool is_full = gathered_.size() > most_gathered;
    const bool needs_writer = !std::exchange(has_writer_, true);
    guard.unlock();
    if (needs_writer) flush_soon();
    if (is_full) flush();
}

void TimelineFile::flush_soon() {
    const auto write = [this] {
        {
            const std::lock_guard guard(gathering_);
            has_writer_ = false;
        }
        flush();
    };
    // The thread must take none of the program's signals.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
        std::thread([write] {
            std::this_thread::sleep_for(gathering_time);
            write();
        }).detach();
    } catch (const std::exception&) {
        write();
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void TimelineFile::flush() {
    guarded([&] {
        const auto writing = lock_patiently(writing_);
        std::string batch;
        if (const auto gathering = lock_patiently(gathering_); writing && gathering)
            batch.swap(gathered_);
        if (batch.empty() || has_failed_) return DAT_SUCCESS;
        if (const char* reason = append(batch)) {
            has_failed_ = true;
            log(Level::warn, "the timeline ends here: cannot add to {:?}: {}", path_, reason);
        }
        return DAT_SUCCESS;
    });
}

const char* TimelineFile::append(std::string& batch) const {
    batch.reserve(batch.size() + array_end.size()); // so that nothing throws while it is open
    const int file = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (file < 0) return strerror(errno);
    const char* reason = extend_array(file, batch);
    close(file);
    return reason;
}

} // namespace dapple::registry
