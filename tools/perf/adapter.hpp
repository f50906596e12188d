// Owners for the DAT objects that the tools use. Failures are thrown as std::runtime_error.
#pragma once

#include <dat2/dat_ib_extensions.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace dapple {

/// Bounds every wait for a step of connection set-up or tear-down, in microseconds.
inline constexpr DAT_TIMEOUT setup_timeout = 30'000'000;

/// The names of a result's type and subtype.
std::string describe(DAT_RETURN result);

[[noreturn]] void throw_failure(DAT_RETURN result, std::string_view action);

inline void check(DAT_RETURN result, std::string_view action) {
    if (result != DAT_SUCCESS) throw_failure(result, action);
}

template <DAT_RETURN (*free_handle)(DAT_HANDLE)>
struct HandleDeleter {
    void operator()(DAT_HANDLE handle) const { free_handle(handle); }
};
template <DAT_RETURN (*free_handle)(DAT_HANDLE)>
using Owned = std::unique_ptr<void, HandleDeleter<free_handle>>;

inline DAT_RETURN close_abruptly(DAT_IA_HANDLE ia) {
    return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

using Evd = Owned<dat_evd_free>;
using Endpoint = Owned<dat_ep_free>;

/// Registered memory, open to the peer.
struct Region {
    Owned<dat_lmr_free> lmr;
    DAT_LMR_CONTEXT lmr_context = 0;
    DAT_RMR_CONTEXT rmr_context = 0;
};

/// Where a service point listens.
struct Service {
    sockaddr_storage address{};
    DAT_CONN_QUAL qualifier = 0;
};

/// An open IA with one protection zone. It must outlive what it makes.
class Adapter {
public:
    using Open = decltype(&dat_ia_openv);

    explicit Adapter(const std::string& name);
    /// Asks `open` for the API version and thread safety that `entry` states.
    Adapter(const DAT_PROVIDER_INFO& entry, Open open);

    DAT_IA_HANDLE handle() const { return ia_.get(); }
    const DAT_IA_ATTR& attributes() const { return attributes_; }
    const DAT_PROVIDER_ATTR& provider() const { return provider_; }
    std::span<const DAT_NAMED_ATTR> named_attributes() const;
    /// The size of `attributes().ia_address_ptr`'s target.
    socklen_t address_size() const;
    /// The adapter's address, in numbers.
    std::string address() const;

    Evd make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const;
    Endpoint make_endpoint(const Evd& completions, const Evd& connection_events,
                           const DAT_EP_ATTR* attributes) const;
    Region make_region(std::span<std::byte> memory) const;

private:
    Adapter(std::string name, DAT_UINT32 major, DAT_UINT32 minor, DAT_BOOLEAN thread_safe,
            Open open);

    Owned<close_abruptly> ia_;
    Owned<dat_pz_free> pz_;
    DAT_IA_ATTR attributes_{};
    DAT_PROVIDER_ATTR provider_{};
};

/// A public service point.
class Listener {
public:
    /// Qualifier 0 picks a free one.
    Listener(const Adapter& adapter, DAT_CONN_QUAL qualifier);

    const Service& service() const { return service_; }
    /// For a connection, or for a datagram endpoint's address.
    DAT_CR_HANDLE next_request() const;

private:
    Evd requests_;
    Owned<dat_psp_free> psp_;
    Service service_;
};

DAT_EVENT next_event(const Evd& evd, DAT_TIMEOUT timeout = setup_timeout);
/// Throws unless `event` is `number`.
void require_event(const DAT_EVENT& event, unsigned number);
/// Waits for the next event, which must be `number`.
DAT_EVENT_DATA expect(const Evd& evd, DAT_EVENT_NUMBER number, DAT_TIMEOUT timeout = setup_timeout);

void start_connect(const Endpoint& endpoint, Service service, std::span<std::byte> private_data);

/// The value of the attribute called `name`, or an empty string.
std::string value_of(std::span<const DAT_NAMED_ATTR> attributes, std::string_view name);

/// An endpoint's DAPPLE_PATH or DAPPLE_CARRIER; empty on another vendor's provider.
std::string path_of(const Endpoint& endpoint);

} // namespace dapple
