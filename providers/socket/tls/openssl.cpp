// libdapple-tls: the engine, on a copy of OpenSSL that nothing else in the process can see.
#include "providers/socket/tls/engine.hpp"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <algorithm>
#include <cstdint>
#include <new>
#include <string_view>

namespace dapple::tls {
namespace {

constexpr const char* suite_name = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> suite_number{0x13, 0x01};
/// Well within what AES-GCM allows (RFC 8446 §5.5). OpenSSL does not count them itself.
constexpr std::uint32_t records_per_traffic_key = 1 << 16;

template <auto Free>
struct FreeWith {
    void operator()(auto* object) const { Free(object); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

const unsigned char* octets(const void* bytes) {
    return static_cast<const unsigned char*>(bytes);
}

/// A key, and the name that it goes by on the wire.
struct Psk {
    ~Psk() { OPENSSL_cleanse(key.data(), key.size()); }

    bool set(const Key& its_key) {
        constexpr std::string_view label = "dapple key identity";
        constexpr std::size_t digest_used = 8;
        std::array<unsigned char, EVP_MAX_MD_SIZE> digest;
        key = its_key;
        return HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(label.data()),
                    label.size(), digest.data(), nullptr) &&
               OPENSSL_buf2hexstr_ex(digits.data(), digits.size(), nullptr, digest.data(),
                                     digest_used, '\0');
    }

    std::string_view identity() const { return digits.data(); }

    /// OpenSSL takes an external key in the form of a session to resume.
    SSL_SESSION* as_session(SSL* ssl) const {
        Owned<SSL_SESSION, SSL_SESSION_free> session(SSL_SESSION_new());
        const bool made =
            session && SSL_SESSION_set1_master_key(session.get(), octets(key.data()), key.size()) &&
            SSL_SESSION_set_cipher(session.get(), SSL_CIPHER_find(ssl, suite_number.data())) &&
            SSL_SESSION_set_protocol_version(session.get(), TLS1_3_VERSION);
        return made ? session.release() : nullptr;
    }

    Key key{};
    std::array<char, 17> digits{};
};

class OpenSslSession final : public Session {
public:
    /// An initiator has one key.
    explicit OpenSslSession(std::span<const Psk> keys) : keys_(keys) {}

    bool start(SSL_CTX* context, const BIO_METHOD* method, void (*set_role)(SSL*)) {
        ssl_.reset(SSL_new(context));
        BIO* bio = ssl_ ? BIO_new(method) : nullptr;
        if (!bio) return false;
        BIO_set_data(bio, this);
        BIO_set_init(bio, 1);
        SSL_set_bio(ssl_.get(), bio, bio);
        set_role(ssl_.get());
        return SSL_set_app_data(ssl_.get(), this);
    }

    Status shake_hands(Wire& wire) noexcept override {
        use(wire);
        if (SSL_do_handshake(ssl_.get()) == 1) {
            return SSL_session_reused(ssl_.get()) ? Status::done : Status::failed;
        }
        if (wire.wanted > 0) return Status::starved;
        const bool refused =
            ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE;
        ERR_clear_error();
        return refused || unknown_key_ ? Status::wrong_key : Status::failed;
    }

    Status seal(Wire& wire, Bytes plaintext) noexcept override {
        use(wire);
        const bool keyed = ++records_ % records_per_traffic_key != 0 ||
                           SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED);
        std::size_t size = 0;
        return keyed && SSL_write_ex(ssl_.get(), plaintext.data(), plaintext.size(), &size)
                   ? Status::done
                   : failure();
    }

    Status open(Wire& wire, MutableBytes& space) noexcept override {
        use(wire);
        std::size_t size = 0;
        if (SSL_read_ex(ssl_.get(), space.data(), space.size(), &size)) {
            space = space.subspan(size);
            return Status::done;
        }
        if (wire.wanted > 0) return Status::starved;
        return SSL_get_error(ssl_.get(), 0) == SSL_ERROR_ZERO_RETURN ? Status::closed : failure();
    }

    bool holds_plaintext() const noexcept override { return SSL_pending(ssl_.get()) > 0; }

    void close(Wire& wire) noexcept override {
        use(wire);
        if (SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
    }

    // What OpenSSL calls back.

    static int offer_key(SSL* ssl, const EVP_MD*, const unsigned char** identity, std::size_t* size,
                         SSL_SESSION** session) {
        const Psk& psk = of(ssl).keys_.front();
        *identity = octets(psk.identity().data());
        *size = psk.identity().size();
        *session = psk.as_session(ssl);
        return *session != nullptr;
    }

    /// With no key the handshake fails, since a responder has no certificate to go on with.
    static int find_key(SSL* ssl, const unsigned char* identity, std::size_t size,
                        SSL_SESSION** session) {
        OpenSslSession& self = of(ssl);
        const std::string_view name(reinterpret_cast<const char*>(identity), size);
        const auto psk = std::ranges::find(self.keys_, name, &Psk::identity);
        self.unknown_key_ = psk == self.keys_.end();
        *session = self.unknown_key_ ? nullptr : psk->as_session(ssl);
        return self.unknown_key_ || *session;
    }

    static int read(BIO* bio, char* space, std::size_t room, std::size_t* size) {
        Wire& wire = wire_of(bio);
        BIO_clear_retry_flags(bio);
        if (wire.input.empty()) {
            wire.wanted = room;
            BIO_set_retry_read(bio);
            return 0;
        }
        *size = std::min(room, wire.input.size());
        std::copy_n(wire.input.data(), *size, reinterpret_cast<std::byte*>(space));
        wire.input = wire.input.subspan(*size);
        return 1;
    }

    static int write(BIO* bio, const char* bytes, std::size_t offered, std::size_t* size) {
        Wire& wire = wire_of(bio);
        BIO_clear_retry_flags(bio);
        if (offered > wire.room.size()) return 0;
        std::copy_n(reinterpret_cast<const std::byte*>(bytes), offered, wire.room.data());
        wire.room = wire.room.subspan(*size = offered);
        return 1;
    }

    static long control(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH; }

private:
    static OpenSslSession& of(SSL* ssl) {
        return *static_cast<OpenSslSession*>(SSL_get_app_data(ssl));
    }
    static Wire& wire_of(BIO* bio) {
        return *static_cast<OpenSslSession*>(BIO_get_data(bio))->wire_;
    }

    /// The thread's queue of errors is left empty for its next session.
    static Status failure() {
        ERR_clear_error();
        return Status::failed;
    }

    void use(Wire& wire) {
        wire_ = &wire;
        wire.wanted = 0;
    }

    std::span<const Psk> keys_;
    Owned<SSL, SSL_free> ssl_;
    Wire* wire_ = nullptr; // during a call
    std::uint32_t records_ = 0;
    bool unknown_key_ = false;
};

class OpenSslEngine final : public Engine {
public:
    bool start(std::span<const Key> keys) {
        // The host's openssl.cnf is for another copy. Connections still close while we exit.
        if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr)) {
            return false;
        }
        for (const Key& key : keys) {
            if (count_ == max_keys || !keys_[count_++].set(key)) return false;
        }
        return make_context() && make_method();
    }

    std::unique_ptr<Session> initiate(std::size_t key) noexcept override {
        return make_session({&keys_[key], 1}, [](SSL* ssl) {
            SSL_set_connect_state(ssl);
            // No authority is trusted, so a certificate cannot stand in for the key.
            SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
        });
    }

    std::unique_ptr<Session> respond() noexcept override {
        return make_session({keys_.data(), count_}, SSL_set_accept_state);
    }

private:
    /// OpenSSL by default insists on a key exchange beside the key, which gives forward secrecy.
    bool make_context() {
        context_.reset(SSL_CTX_new(TLS_method()));
        SSL_CTX* context = context_.get();
        if (!context) return false;
        SSL_CTX_set_psk_use_session_callback(context, OpenSslSession::offer_key);
        SSL_CTX_set_psk_find_session_callback(context, OpenSslSession::find_key);
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
        SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
        return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
               SSL_CTX_set_ciphersuites(context, suite_name) &&
               SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set_num_tickets(context, 0) &&
               SSL_CTX_set_recv_max_early_data(context, 0);
    }

    bool make_method() {
        method_.reset(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "wire"));
        return method_ && BIO_meth_set_read_ex(method_.get(), OpenSslSession::read) &&
               BIO_meth_set_write_ex(method_.get(), OpenSslSession::write) &&
               BIO_meth_set_ctrl(method_.get(), OpenSslSession::control);
    }

    std::unique_ptr<Session> make_session(std::span<const Psk> keys, void (*set_role)(SSL*)) {
        std::unique_ptr<OpenSslSession> session(new (std::nothrow) OpenSslSession(keys));
        if (session && session->start(context_.get(), method_.get(), set_role)) return session;
        ERR_clear_error();
        return nullptr;
    }

    std::array<Psk, max_keys> keys_;
    std::size_t count_ = 0;
    Owned<SSL_CTX, SSL_CTX_free> context_;
    Owned<BIO_METHOD, BIO_meth_free> method_;
};

} // namespace
} // namespace dapple::tls

dapple::tls::Engine* dapple_tls_engine(const dapple::tls::Key* keys, std::size_t count) noexcept {
    using dapple::tls::OpenSslEngine;
    std::unique_ptr<OpenSslEngine> engine(new (std::nothrow) OpenSslEngine);
    return engine && engine->start({keys, count}) ? engine.release() : nullptr;
}
