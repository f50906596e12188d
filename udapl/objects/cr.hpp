#pragma once

#include "udapl/objects/ep.hpp"

namespace dapple {

/// Connection request. An answer destroys it; destroying it unanswered refuses the peer.
class Cr final : public Object {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_CR;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_CR;

    /// Takes `request`, and the `reserved` endpoint if there is one, unless it throws.
    static Cr& create(Ia& ia, std::unique_ptr<ConnectionRequest>& request, Ep* reserved,
                      bool make_ep);

    void query(DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* result);
    void accept(DAT_EP_HANDLE ep, DAT_COUNT size, const void* data);
    void reject(DAT_COUNT size, const void* data);
    void hand_off(DAT_CONN_QUAL qualifier);

    DAT_EP_HANDLE ep_handle() const { return ep_ ? ep_->handle() : DAT_HANDLE_NULL; }
    DAT_IA_ADDRESS_PTR local_address();

private:
    friend class Census;

    Cr(Ia& ia, const ConnectionRequest& request, Ep* reserved, bool make_ep);
    ~Cr() override;

    std::unique_ptr<ConnectionRequest> request_;
    // The consumer may write to these copies.
    Route route_;
    std::vector<std::byte> private_data_;
    Ep* ep_; // it cannot be freed while it awaits the answer
    Time arrived_ = Clock::now();
};

} // namespace dapple
