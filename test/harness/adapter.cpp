#include "test/harness/adapter.hpp"

#include <unistd.h>

#include <algorithm>

#include "test/harness/other_host.hpp"

namespace dapple::test {

bool between_hosts() {
    return other_host().has_value();
}

Adapter::Adapter(std::string name, DAT_COUNT its_evd_length) : usual_evd_length(its_evd_length) {
    OK(dat_ia_open(name.data(), usual_evd_length, &async_evd, &ia));
    OK(dat_ia_query(ia, &async_evd, DAT_IA_FIELD_ALL, &limits, DAT_PROVIDER_FIELD_ALL, &provider));
    pz = make_pz();
}

DAT_PZ_HANDLE Adapter::make_pz(Where where) const {
    DAT_PZ_HANDLE zone = nullptr;
    OK_AT(dat_pz_create(ia, &zone), where);
    return zone;
}

DAT_CNO_HANDLE Adapter::make_cno(DAT_OS_WAIT_PROXY_AGENT agent, Where where) const {
    DAT_CNO_HANDLE cno = nullptr;
    OK_AT(dat_cno_create(ia, agent, &cno), where);
    return cno;
}

DAT_EVD_HANDLE Adapter::make_evd(DAT_EVD_FLAGS flags, std::optional<DAT_COUNT> length,
                                 DAT_CNO_HANDLE cno, Where where) const {
    DAT_EVD_HANDLE evd = nullptr;
    OK_AT(dat_evd_create(ia, length.value_or(usual_evd_length), cno, flags, &evd), where);
    return evd;
}

DAT_SRQ_HANDLE Adapter::make_srq(DAT_COUNT length, Where where) const {
    need(has_srqs(), "shared receive queues");
    DAT_SRQ_ATTR attributes{length, 2, DAT_SRQ_LW_DEFAULT};
    DAT_SRQ_HANDLE srq = nullptr;
    OK_AT(dat_srq_create(ia, pz, &attributes, &srq), where);
    return srq;
}

DAT_RMR_HANDLE Adapter::make_rmr(Where where) const {
    need(has_rmrs(), "RMRs (memory windows)");
    DAT_RMR_HANDLE rmr = nullptr;
    OK_AT(dat_rmr_create(pz, &rmr), where);
    return rmr;
}

DAT_EP_ATTR Adapter::usual_attributes() const {
    const DAT_COUNT segments = std::min(4, limits.max_iov_segments_per_dto);
    return {.service_type = DAT_SERVICE_TYPE_RC,
            .max_message_size = limits.max_message_size,
            .max_rdma_size = limits.max_rdma_size,
            .max_recv_dtos = queue_depth,
            .max_request_dtos = queue_depth,
            .max_recv_iov = segments,
            .max_request_iov = segments,
            .max_rdma_read_in = 4,
            .max_rdma_read_out = 4,
            .srq_soft_hw = DAT_HW_DEFAULT,
            .max_rdma_read_iov = std::min(4, limits.max_iov_segments_per_rdma_read),
            .max_rdma_write_iov = segments};
}

Endpoint Adapter::with_evds(Endpoint evds) const {
    if (!evds.receives) evds.receives = make_evd(DAT_EVD_DTO_FLAG);
    if (!evds.requests) evds.requests = make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG);
    if (!evds.connections) evds.connections = make_evd(DAT_EVD_CONNECTION_FLAG);
    return evds;
}

Endpoint Adapter::make_ep(Endpoint evds, Where where) const {
    return make_ep(usual_attributes(), evds, where);
}

Endpoint Adapter::make_ep(const DAT_EP_ATTR& attributes, Endpoint evds, Where where) const {
    Endpoint made = with_evds(evds);
    OK_AT(dat_ep_create(ia, pz, made.receives, made.requests, made.connections, &attributes,
                        &made.handle),
          where);
    return made;
}

Buffer Adapter::make_buffer(std::size_t size, DAT_MEM_PRIV_FLAGS rights, DAT_PZ_HANDLE zone,
                            Where where) const {
    Buffer buffer = allocate(size);
    OK_AT(create_lmr(buffer, DAT_MEM_TYPE_VIRTUAL, {.for_va = buffer.data}, rights, DAT_VA_TYPE_VA,
                     zone),
          where);
    return buffer;
}

DAT_RETURN Adapter::create_lmr(Buffer& buffer, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                               DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE addressing,
                               DAT_PZ_HANDLE zone) const {
    DAT_VLEN size = 0;
    DAT_VADDR address = 0;
    return dat_lmr_create(ia, type, region, buffer.size, zone ? zone : pz, rights, addressing,
                          &buffer.lmr, &buffer.lmr_context, &buffer.rmr_context, &size, &address);
}

Target Adapter::vacant_target() const {
    // Below the ports that Linux hands out, and apart from those of another run on this host.
    static DAT_CONN_QUAL taken = 0;
    DAT_EVD_HANDLE evd = make_evd(DAT_EVD_CR_FLAG, 1);
    for (int attempt = 0; attempt < 100; ++attempt) {
        // Every other thousand, since cm=socket also takes the port 1000 above.
        const DAT_CONN_QUAL place = (getpid() * 20ULL + taken++) % 10'000;
        const DAT_CONN_QUAL qualifier = 10'000 + place + place / 1000 * 1000;
        DAT_PSP_HANDLE probe = nullptr;
        if (dat_psp_create(ia, qualifier, evd, DAT_PSP_CONSUMER_FLAG, &probe) != DAT_SUCCESS) {
            continue;
        }
        OK(dat_psp_free(probe));
        OK(dat_evd_free(evd));
        return target_at(limits.ia_address_ptr, qualifier);
    }
    fail("dat_psp_create refused 100 qualifiers in a row");
}

std::string Adapter::provider_attribute(std::string_view name) const {
    return value_of(name, provider.provider_specific_attr, provider.num_provider_specific_attr);
}

bool Adapter::in_software() const {
    return provider_attribute("DAPPLE_TRANSPORT") == "software";
}

bool Adapter::over_tcp() const {
    return in_software() || limits.extension_supported != DAT_EXTENSION_IB;
}

void Adapter::need_held_sends() const {
    need(in_software() || !over_tcp(), "receiver-not-ready retries (an iWARP device)");
}

bool Adapter::can_freeze_peer() const {
    return in_software() && !between_hosts();
}

void Adapter::need_freezable_peer() const {
    need(in_software(), "a way to pause the peer (a device answers for a stopped process)");
    need(!between_hosts(), "a way to pause the peer (it is on another host)");
}

} // namespace dapple::test
