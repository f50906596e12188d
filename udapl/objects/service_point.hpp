// The objects that listen.
#pragma once

#include "udapl/objects/ep.hpp"

namespace dapple {

/// Turns requests into CRs and their events.
class ServicePoint : public Object, public ListenerUser {
public:
    void free() { delete this; }

    /// The IA's service point that takes requests for `qualifier`, or null.
    static ServicePoint* listening_on(Ia& ia, DAT_CONN_QUAL qualifier);
    /// Refuses the request if there is no room for it.
    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override;

protected:
    /// Where the endpoint for a request comes from.
    enum class Endpoints { consumer, provider };
    /// A single-use point stops listening at its first request.
    enum class Lifetime { persistent, single_use };

    ServicePoint(Ia& ia, DAT_HANDLE_TYPE type, DAT_EVD_HANDLE evd, Endpoints endpoints,
                 Lifetime lifetime);
    ~ServicePoint() override;

    void listen(const os::Address& address);
    void listen(DAT_CONN_QUAL qualifier);
    /// Holds `ep` for the first request.
    void reserve(Ep& ep);
    void listener_failed() noexcept override;
    std::optional<DAT_CONN_QUAL> qualifier() const override { return given_qualifier_; }

    Held<Listener> listener_;
    std::optional<DAT_CONN_QUAL> given_qualifier_;
    DAT_CONN_QUAL qualifier_ = 0;
    Reference<Evd> evd_;
    Endpoints endpoints_;
    DAT_EP_HANDLE ep_handle_ = DAT_HANDLE_NULL; ///< for queries; it may be stale

private:
    void raise(std::unique_ptr<ConnectionRequest>& request);

    Lifetime lifetime_;
    Ep* reserved_ = nullptr;
};

/// Public service point.
class Psp final : public ServicePoint {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_PSP;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_PSP;

    static void create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                       DAT_PSP_HANDLE* result);
    static void create_any(Ia& ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                           DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result);
    void query(DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* result) const;

private:
    Psp(Ia& ia, std::optional<DAT_CONN_QUAL> qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags);
};

/// Reserved service point: for one request, and one endpoint.
class Rsp final : public ServicePoint {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_RSP;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_RSP;

    static void create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
                       DAT_RSP_HANDLE* result);
    void query(DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* result) const;

private:
    Rsp(Ia& ia, DAT_CONN_QUAL qualifier, Ep* ep, DAT_EVD_HANDLE evd);
};

/// Common service point: one that is named by a socket address.
class Csp final : public ServicePoint {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_CSP;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_CSP;

    static void create(Ia& ia, const DAT_COMM* comm, const DAT_SOCK_ADDR* address,
                       DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* result);
    void query(DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* result);

private:
    Csp(Ia& ia, const DAT_COMM& comm, const os::Address& address, DAT_EVD_HANDLE evd);

    DAT_COMM comm_;
    os::Address address_;
};

} // namespace dapple
