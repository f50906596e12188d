#pragma once

#include <mutex>
#include <string>

namespace dapple::registry {

/// A JSON array of events in Chrome's trace format, to which all the processes of a job add. It is
/// whole after each write, so it can be opened while they run or after they have been killed.
///
/// A thread writes what has gathered, a moment later, and then ends. It may outlast `main`, so the
/// object must never be destroyed.
class TimelineFile {
public:
    explicit TimelineFile(std::string path);

    /// `event` is a JSON object.
    void add(std::string_view event);
    /// It does not wait long for a lock: `exit` may have been called by a signal handler.
    void flush();

private:
    void flush_soon();
    /// Returns the reason for a failure, or null.
    const char* append(std::string& batch) const;

    const std::string path_;
    const std::string introduction_; // an event that names this process

    std::timed_mutex writing_; // taken first; a lock on the file does not keep threads apart
    bool has_failed_ = false;

    std::timed_mutex gathering_;
    std::string gathered_; // each event has a comma before it
    bool has_writer_ = false;
};

} // namespace dapple::registry
