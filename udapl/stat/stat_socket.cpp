#include "udapl/stat/stat_socket.hpp"

#include "udapl/adapter.hpp"
#include "udapl/os/random.hpp"
#include "udapl/stat/census.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace dapple {
namespace {

/// Each holds a census until it has read it. The oldest gives way.
constexpr std::size_t max_visitors = 8;
constexpr Duration pause_in_shortage = 1s;

bool may_look(const os::Socket& visitor) {
    const uid_t user = visitor.peer_credentials().uid;
    return user == 0 || user == geteuid();
}

/// As those have that gave up on a stopped process.
bool has_left(os::Socket& visitor) {
    std::byte ignored{};
    return visitor.receive(mutable_bytes_of(ignored)).ended;
}

} // namespace

StatSocket::Visitor::Visitor(StatSocket& host, os::Socket its_socket)
    : socket(std::move(its_socket)),
      census(Census::of(host.adapter_)),
      watch(host.adapter_.strand, [this, &host](os::Readiness) { host.serve(*this); }) {
    watch.start(socket.get(), os::writable);
}

StatSocket::StatSocket(Adapter& adapter)
    : adapter_(adapter),
      watch_(adapter.strand, [this](os::Readiness) { admit(); }),
      pause_(adapter.strand, [this] { watch_.change(os::readable); }) {
    try {
        listener_ = os::Socket(AF_UNIX);
        // Nobody can take a random name first.
        listener_.bind(fmt::format("dapple.stat.{}.{:x}", getpid(), os::random<std::uint64_t>()));
        listener_.listen();
        watch_.start(listener_.get(), os::readable);
    } catch (const std::exception& error) {
        close(error);
    }
}

void StatSocket::admit() noexcept try {
    os::Socket socket = listener_.accept();
    if (!socket || !may_look(socket) || has_left(socket)) return;
    if (visitors_.size() == max_visitors) visitors_.pop_front();
    visitors_.emplace_back(*this, std::move(socket));
} catch (const std::exception& error) {
    if (DAT_GET_TYPE(current_failure()) != DAT_INSUFFICIENT_RESOURCES) return close(error);
    watch_.change(0);
    pause_.start(pause_in_shortage);
}

void StatSocket::serve(Visitor& visitor) noexcept {
    const Bytes rest = std::as_bytes(std::span(visitor.census)).subspan(visitor.sent);
    const os::Transfer transfer = visitor.socket.send(rest);
    visitor.sent += transfer.size;
    if (transfer.ended || transfer.size == rest.size()) {
        visitors_.remove_if([&](const Visitor& each) { return &each == &visitor; });
    }
}

void StatSocket::close(const std::exception& cause) noexcept {
    log::info("`dapple stat` cannot see this adapter: {}", cause.what());
    watch_.stop();
    listener_ = {};
}

} // namespace dapple
