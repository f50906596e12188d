#pragma once

#include "providers/verbs/scm/record.hpp"
#include "udapl/os/socket.hpp"
#include "udapl/progress/sources.hpp"

namespace dapple::verbs::scm {

/// Each of these may destroy the line.
class LineUser {
public:
    virtual void record_arrived(const Record& record) noexcept = 0;
    /// Nothing more will come. `error` is 0 for a plain close, and EPROTO for what is no record.
    virtual void line_ended(int error) noexcept = 0;

protected:
    ~LineUser() = default;
};

/// Records over a TCP connection, which may still be connecting.
class Line : Pinned {
public:
    /// Takes `socket`, unless it throws.
    Line(Strand& strand, os::Socket& socket, LineUser& user);

    /// A failure is reported later, as the line's end.
    void send(const Record& record) noexcept;
    /// Whether TCP has connected, as far as sending shows.
    bool sent_any() const { return sent_any_; }
    os::Socket& socket() { return socket_; }
    /// Ends the line's use of the socket. No byte beyond the last record has been read.
    os::Socket take_socket() noexcept;

private:
    void on_ready() noexcept;
    void flush() noexcept;
    void end(int error) noexcept;

    LineUser& user_;
    os::Socket socket_;
    Watch watch_;
    RecordBytes input_;
    /// A side sends one record, then a ready and a goodbye at most.
    boost::container::static_vector<std::byte, max_record_size + 8> output_;
    bool sent_any_ = false;
    int send_error_ = 0;
};

/// Sends a last record on a socket that has sent nothing yet, and so has room.
void send_last(os::Socket& socket, const Record& record) noexcept;

} // namespace dapple::verbs::scm
