#pragma once

#include <optional>

#include "test/harness/endpoint.hpp"

namespace dapple::test {

// Whether the two sides of a test are on different hosts.
bool between_hosts();

// An open IA and a PZ, with the objects that can be made of them. Closing the IA frees those.
struct Adapter {
    static constexpr DAT_COUNT evd_length = 128;
    static constexpr DAT_COUNT queue_depth = 64;

    Adapter() : Adapter(options().ia_name, evd_length) {}
    Adapter(std::string name, DAT_COUNT its_evd_length);

    DAT_PZ_HANDLE make_pz(Where where = here()) const;
    DAT_CNO_HANDLE make_cno(DAT_OS_WAIT_PROXY_AGENT agent = {}, Where where = here()) const;
    DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags, std::optional<DAT_COUNT> length = {},
                            DAT_CNO_HANDLE cno = nullptr, Where where = here()) const;
    DAT_SRQ_HANDLE make_srq(DAT_COUNT length = 16, Where where = here()) const;
    DAT_RMR_HANDLE make_rmr(Where where = here()) const;
    DAT_EP_ATTR usual_attributes() const;
    // Fills in whichever EVDs `evds` lacks with new ones.
    Endpoint with_evds(Endpoint evds) const;
    Endpoint make_ep(Endpoint evds = {}, Where where = here()) const;
    Endpoint make_ep(const DAT_EP_ATTR& attributes, Endpoint evds = {}, Where where = here()) const;
    Buffer make_buffer(std::size_t size, DAT_MEM_PRIV_FLAGS rights = DAT_MEM_PRIV_ALL_FLAG,
                       DAT_PZ_HANDLE zone = nullptr, Where where = here()) const;
    // Registers `buffer`'s memory as `region` describes it, and fills in the rest of `buffer`.
    [[nodiscard]] DAT_RETURN create_lmr(Buffer& buffer, DAT_MEM_TYPE type,
                                        DAT_REGION_DESCRIPTION region,
                                        DAT_MEM_PRIV_FLAGS rights = DAT_MEM_PRIV_ALL_FLAG,
                                        DAT_VA_TYPE addressing = DAT_VA_TYPE_VA,
                                        DAT_PZ_HANDLE zone = nullptr) const;

    // This adapter's address with a qualifier on which nothing listens.
    Target vacant_target() const;

    std::string provider_attribute(std::string_view name) const;
    // Whether the provider is Dapple's software transport, with no device under it.
    bool in_software() const;
    // Whether connections start as TCP connections, as they do in software and on iWARP devices.
    bool over_tcp() const;
    bool has_rmrs() const { return limits.max_rmrs > 0; }
    bool has_srqs() const { return provider.srq_supported == DAT_TRUE; }
    bool makes_endpoints() const { return provider.ep_creator != DAT_PSP_CREATES_EP_NEVER; }
    void need_held_sends() const;
    bool can_freeze_peer() const;
    void need_freezable_peer() const;

    DAT_COUNT usual_evd_length;
    DAT_IA_HANDLE ia = nullptr;
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_PZ_HANDLE pz = nullptr;
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
};

} // namespace dapple::test
