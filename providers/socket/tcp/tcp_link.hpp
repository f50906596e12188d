#pragma once

#include "providers/socket/codec/fpdu.hpp"
#include "providers/socket/iwarp/link.hpp"
#include "providers/socket/services.hpp"
#include "providers/socket/tcp/burst.hpp"
#include "providers/socket/tcp/tcp_socket.hpp"

namespace dapple {

/// DDP segments in MPA frames over TCP. tcp_link.cpp has its life, tcp_output.cpp and
/// tcp_input.cpp the two directions.
///
/// With CRCs, a payload always passes through our own buffer: the sender's sum must cover bytes
/// that cannot change, and the receiver must place nothing unverified. Without them, long payloads
/// go straight between the socket and the program's memory.
class TcpLink final : public Link, Poller, Batch {
public:
    struct Framing {
        bool crc;
        bool markers; ///< in what is sent
    };

    /// It watches `socket`, but does not own or change it until `take_over`.
    TcpLink(Services& services, Strand& strand, const TcpSocket& socket, Framing framing);
    ~TcpLink() override { close(); }

    /// Takes the socket, and first sends `frame` on it as plain bytes.
    void take_over(TcpSocket& socket, const Route& route, Bytes frame) noexcept;

    void start(LinkUser& user) noexcept override { user_ = &user; }
    bool send(Outbound& message) override;
    void flush() noexcept override;
    void push() noexcept override;
    void allow_long_segments() noexcept override;
    void pause(bool paused) noexcept override;
    bool finish(Outbound* last) noexcept override;
    void close() noexcept override;
    void abort() noexcept override;
    void observe(Observation& seen) const noexcept override { seen.tcp_socket = &socket_; }

private:
    /// The rest of a long FPDU whose payload is being read into place.
    struct Remainder {
        ddp::Header header;
        std::size_t payload;
        std::size_t trailer;
    };

    void on_ready(os::Readiness events) noexcept;
    bool poll() noexcept override;
    bool arm() noexcept override;
    void count_readiness() noexcept;
    void update_watch() noexcept;
    void watch_again() noexcept;
    void check_liveness() noexcept;
    void check_liveness_later() noexcept;
    void end(int error) noexcept;

    std::size_t payload_limit(const Outbound& message) const;
    void stage(Outbound& message, std::size_t size);
    void send_from_source(Outbound& message);
    void account_output(const os::Transfer& transfer, std::size_t offered) noexcept;

    bool read_input() noexcept;
    os::Transfer read_once(bool& filled);
    std::size_t read_limit() const;
    void deliver_input();
    bool deliver_remainder();
    bool begin_remainder(const fpdu::Front& front, const ddp::Header& header);
    void deliver_part(Bytes part);
    void input_ended(int error) noexcept;
    bool delivering() const { return user_ && !finishing_; }
    /// What a peer sent before it closed is bounded, so it is taken even while paused. So is the
    /// rest of an FPDU, which lets the buffer go.
    bool reading() const { return !paused_ || peer_closed_ || finishing_ || !input_.empty(); }

    Services& services_;
    TcpSocket socket_;
    Watch watch_;
    LinkUser* user_ = nullptr; // null once closed
    bool finishing_ = false;

    fpdu::Framer framer_;
    bool markers_;
    std::size_t mulpdu_;
    Buffer output_;
    bool blocked_ = false;
    bool shut_down_ = false;
    int output_error_ = 0;
    Burst<> burst_;

    bool crc_;
    Buffer input_;
    std::optional<Remainder> remainder_;
    bool paused_ = false;
    bool peer_closed_ = false;
    bool input_ended_ = false;
    bool read_in_this_pass_ = false;
    unsigned times_ready_ = 0;  // in a row, among the worker's links
    unsigned direct_reads_ = 0; // since the watch was last needed
    bool unwatched_ = false;

    Liveness liveness_;
    Timer liveness_timer_; // it also retries a watch that failed
    Timer held_input_;     // for input that the descriptor will not signal
};

} // namespace dapple
