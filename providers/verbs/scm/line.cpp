#include "providers/verbs/scm/line.hpp"

#include "udapl/os/tcp.hpp"

namespace dapple::verbs::scm {

Line::Line(Strand& strand, os::Socket& socket, LineUser& user)
    : user_(user), watch_(strand, [this](os::Readiness) { on_ready(); }) {
    watch_.start(socket.get(), os::readable);
    socket_ = std::move(socket);
    os::tcp::send_at_once(socket_);
}

/// OFA reads a record with no second try, so each leaves in one piece.
void Line::send(const Record& record) noexcept {
    const RecordBytes bytes = encode(record);
    output_.insert(output_.end(), bytes.begin(), bytes.end());
    flush();
}

os::Socket Line::take_socket() noexcept {
    watch_.stop();
    return std::move(socket_);
}

void Line::flush() noexcept {
    if (output_.empty() || send_error_ != 0) return;
    const os::Transfer transfer = socket_.send(Bytes(output_.data(), output_.size()));
    output_.erase(output_.begin(), output_.begin() + static_cast<std::ptrdiff_t>(transfer.size));
    sent_any_ |= transfer.size > 0;
    send_error_ = transfer.error;
    watch_.change(output_.empty() ? os::readable : os::writable);
}

void Line::on_ready() noexcept {
    flush();
    if (send_error_ != 0) return end(send_error_);
    for (;;) {
        const std::size_t have = input_.size();
        const auto size = record_size({input_.data(), have});
        if (!size) return end(EPROTO);
        if (*size == have) break;
        input_.resize(*size);
        const os::Transfer transfer = socket_.receive(MutableBytes(&input_[have], *size - have));
        input_.resize(have + transfer.size);
        if (transfer.ended) return end(transfer.error);
        if (transfer.size == 0) return;
    }
    const Record record = decode({input_.data(), input_.size()});
    input_.clear();
    user_.record_arrived(record);
}

void Line::end(int error) noexcept {
    watch_.stop();
    user_.line_ended(error);
}

void send_last(os::Socket& socket, const Record& record) noexcept {
    const RecordBytes bytes = encode(record);
    socket.send(Bytes(bytes.data(), bytes.size()));
    socket = {};
}

} // namespace dapple::verbs::scm
