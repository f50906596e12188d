// Who gets in, with a key or with allow=.
#include "test/harness/network.hpp"
#include "test/security/keys.hpp"

#include <dat2/dat_iw_extensions.h>
#include <malloc.h>
#include <sys/socket.h>
#include <deque>

namespace dapple::test {
namespace {

constexpr auto refused = DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
constexpr const char* other_adapter = "tcp-ib";

/// Returns the caller's endpoint.
Endpoint expect_admitted(const Host& caller, const Host& listener, const Target& target) {
    const Endpoint near = caller.make_ep();
    const Endpoint far = listener.make_ep();
    OK(near.connect(target));
    listener.accept(far);
    for (const Endpoint& end : {near, far}) end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    CHECK_TEXT(encryption_of(far), encryption_of(near));
    CHECK(is_empty(listener.arrivals));
    return near;
}

/// However often the caller tries, each end's log gives its reason, and the listener's only once.
void expect_kept_out(const Host& caller, const Host& listener, std::string_view callers_reason,
                     std::string_view listeners_reason) {
    constexpr int tries = 5;
    const Target target = listener.listen();
    const Log log;
    for (int attempt = 0; attempt < tries; ++attempt) {
        const Endpoint endpoint = caller.make_ep();
        OK(endpoint.connect(target, "a secret"));
        endpoint.expect(refused);
    }
    CHECK(stays_empty(listener.arrivals) && is_empty(listener.async_evd));
    log.expect_warnings(caller, tries, "no connection to");
    CHECK(log.says(callers_reason) && log.says(listeners_reason));
    log.expect_warnings(listener, listeners_reason.empty() ? 0 : 1, "refused 127.0.0.1");
}

void expect_no_open(const std::string& path, std::string_view reason) {
    in_case(reason);
    const Setting setting("DAPPLE_KEY_FILE", path.c_str());
    const Log log;
    DAT_EVD_HANDLE evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    RETURNS(dat_ia_open(const_cast<char*>("tcp"), 8, &evd, &ia), DAT_INVALID_PARAMETER);
    CHECK(log.says(reason) && log.says(path) && !log.says(old_key.substr(0, 16)));
}

bool has_loaded(std::string_view library) {
    return read_file("/proc/self/maps").find(library) != std::string::npos;
}

BARE_TEST(key, only_an_adapter_with_one_loads_the_module_and_none_loads_the_systems_openssl) {
    Host plain = host_with("", other_adapter);
    CHECK_TEXT(encryption_of(expect_admitted(plain, plain, plain.listen())), "no");
    CHECK(!has_loaded("libdapple-tls"));
    Host keyed = host_with(old_key);
    Loop loop(keyed);
    loop.expect_working();
    CHECK_TEXT(encryption_of(loop.near), "yes");
    CHECK(has_loaded("libdapple-tls") && !has_loaded("libssl") && !has_loaded("libcrypto"));
}

BARE_TEST(key, shared_memory_follows_the_handshake_and_is_not_encrypted) {
    const Host listener = host_with(old_key, "shm");
    const Endpoint endpoint = expect_admitted(listener, listener, listener.listen());
    endpoint.expect_path("shm");
    CHECK_TEXT(encryption_of(endpoint), "no");
    expect_kept_out(host_with("", "shm-ib"), listener, "it needs a key", "it has no key");
}

BARE_TEST(key, a_caller_with_none_is_refused) {
    expect_kept_out(host_with("", other_adapter), host_with(old_key), "it needs a key",
                    "it has no key");
}

BARE_TEST(key, a_caller_of_revision_1_with_none_is_refused) {
    const Setting revision("DAPPLE_MPA", "1");
    expect_kept_out(host_with("", other_adapter), host_with(old_key), "it needs a key",
                    "it has no key");
}

BARE_TEST(key, a_caller_with_another_is_refused) {
    expect_kept_out(host_with(new_key, other_adapter), host_with(old_key), "a different key",
                    "a different key");
}

BARE_TEST(key, a_caller_with_one_does_not_fall_back_to_plain_tcp) {
    expect_kept_out(host_with(old_key, other_adapter), host_with(""), "it has no key", "");
}

BARE_TEST(key, either_end_may_hold_two) {
    const Host listener = host_with(old_key + '\n' + new_key + '\n');
    for (const std::string& key : {old_key, new_key}) {
        const Host caller = host_with(key, other_adapter);
        expect_admitted(caller, listener, listener.listen());
        expect_admitted(listener, caller, caller.listen());
    }
}

BARE_TEST(key, a_bad_file_fails_the_open) {
    expect_no_open("/tmp/dapple-key-that-is-missing", "No such file");
    expect_no_open("/tmp", "not a regular file");
    for (const mode_t mode : {0640, 0604, 0620}) {
        expect_no_open(KeyFile(old_key, mode).path, "others have access");
    }
    for (const std::string& text :
         {std::string(), old_key.substr(1), old_key + 'a', old_key.substr(1) + 'g',
          old_key + "\nabc", fmt::format("{0} {0} {0}", old_key),
          old_key + std::string(mib, '\n')}) {
        expect_no_open(KeyFile(text).path, "64 hexadecimal digits");
    }
}

/// Returns what the listener's SSP came to.
DAT_RETURN convert(const Host& listener, const Endpoint& far, const Endpoint& near) {
    const Listener plain;
    const Descriptor dialled = dial(plain.target);
    DAT_IW_SSP_HANDLE ssp = nullptr;
    const DAT_RETURN result =
        dat_iw_ssp_create(listener.ia, plain.accept(), far, listener.arrivals, nullptr, 0, &ssp);
    OK(dat_iw_socket_connect(near, dialled, DAT_TIMEOUT_INFINITE, 0, nullptr));
    return result;
}

BARE_TEST(key, a_converted_socket_needs_it_too) {
    const Host listener = host_with(old_key);
    for (const std::string& key : {std::string(), new_key, old_key}) {
        const Host caller = host_with(key, other_adapter);
        const Endpoint near = caller.make_ep();
        const Endpoint far = listener.make_ep();
        OK(convert(listener, far, near));
        if (key == old_key) listener.accept(far);
        near.expect(key == old_key ? DAT_CONNECTION_EVENT_ESTABLISHED : refused);
        CHECK_TEXT(encryption_of(near), key == old_key ? "yes" : "");
        CHECK(stays_empty(listener.arrivals));
    }
}

Host host_allowing(const char* subnets) {
    const Setting setting("DAPPLE_ALLOW", subnets);
    return Host("tcp");
}

BARE_TEST(allow, lets_its_subnets_in) {
    const Host listener = host_allowing("192.0.2.0/24,127.0.0.0/30");
    const Host caller(other_adapter);
    expect_admitted(caller, listener, listener.listen());
}

BARE_TEST(allow, keeps_others_out) {
    expect_kept_out(Host(other_adapter), host_allowing("127.0.0.2,::1"),
                    "allow=", "outside the subnets");
}

BARE_TEST(allow, keeps_out_even_a_holder_of_the_key) {
    const Host caller = host_with(old_key, other_adapter);
    const Setting subnets("DAPPLE_ALLOW", "127.0.0.2");
    expect_kept_out(caller, host_with(old_key), "allow=", "outside the subnets");
}

BARE_TEST(allow, holds_for_a_converted_socket) {
    const Host listener = host_allowing("127.0.0.2");
    const Host caller(other_adapter);
    const Endpoint near = caller.make_ep();
    RETURNS(convert(listener, listener.make_ep(), near), DAT_PRIVILEGES_VIOLATION);
    near.expect(refused);
}

/// What a caller that holds the key sends first.
std::string hello_of(const Host& caller) {
    const Listener plain;
    const Endpoint endpoint = caller.make_ep();
    OK(endpoint.connect(plain.target));
    const Descriptor accepted = plain.accept();
    std::string hello(2 * kib, '\0');
    const ssize_t size = read(accepted, hello.data(), hello.size());
    CHECK(size > 100);
    OK(dat_ep_free(endpoint));
    return hello.substr(0, size);
}

// They send nothing, a part of a ClientHello, a whole one that is replayed, or the start of a huge
// one. A proper peer calls after each thousand.
BARE_TEST(crowd, ten_thousand_unfinished_handshakes_hold_little_and_keep_nobody_out) {
    constexpr int crowd = 10'000;
    constexpr std::size_t bound = 64 * mib;
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    need(descriptors.rlim_max > crowd + 1000, "a limit of 11,000 descriptors");
    set_limit(RLIMIT_NOFILE, crowd + 1000);

    const Host listener = host_with(old_key);
    const Host caller = host_with(old_key, other_adapter);
    const Target target = listener.listen();
    const std::string hello = hello_of(caller);
    const std::array openings{std::string(), hello.substr(0, 50), hello,
                              std::string("\x16\x03\x01\x00\x80\x01\x02\x00\x00", 9) + hello};
    const std::size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
    std::size_t growth = 0;
    std::deque<Descriptor> strangers;
    for (int count = 1; count <= crowd; ++count) {
        const std::string& opening = openings[count % openings.size()];
        send(strangers.emplace_back(dial(target)), opening.data(), opening.size(), MSG_NOSIGNAL);
        if (count % 1000 != 0) continue;
        expect_admitted(caller, listener, target);
        growth = std::max(growth, mallinfo2().uordblks + mallinfo2().hblkhd - before);
        heartbeat();
    }
    print_figure("the heap grew by {} KiB at most", growth / kib);
    CHECK(growth < bound);
}

} // namespace
} // namespace dapple::test
