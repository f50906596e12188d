// The IB extension: atomics, immediate data, datagrams, and the open that only queries.
#include "ext/operations.hpp"
#include "udapl/objects/datagrams.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple::ib {
namespace {

DAT_RETURN post_atomic(Ep& ep, Operation operation, std::uint64_t operand, std::uint64_t comparand,
                       Arguments arguments) {
    const auto* result = arguments.next<DAT_LMR_TRIPLET*>();
    const auto cookie = arguments.next<DAT_DTO_COOKIE>();
    const auto* remote = arguments.next<DAT_RMR_TRIPLET*>();
    const auto flags = arguments.next<DAT_COMPLETION_FLAGS>();
    return ep.post_atomic(operation, operand, comparand, result, cookie, remote, flags);
}

Datagrams& datagrams_of(const Ep& ep) {
    require(ep.datagrams() != nullptr, DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    return *ep.datagrams();
}

} // namespace

DAT_RETURN fetch_and_add(Ep& ep, Arguments arguments) {
    const auto addend = arguments.next<DAT_UINT64>();
    return post_atomic(ep, Operation::fetch_and_add, addend, 0, arguments);
}

DAT_RETURN compare_and_swap(Ep& ep, Arguments arguments) {
    const auto comparand = arguments.next<DAT_UINT64>();
    const auto replacement = arguments.next<DAT_UINT64>();
    return post_atomic(ep, Operation::compare_and_swap, replacement, comparand, arguments);
}

DAT_RETURN write_with_immediate(Ep& ep, Arguments arguments) {
    const auto count = arguments.next<DAT_COUNT>();
    const auto* triplets = arguments.next<DAT_LMR_TRIPLET*>();
    const auto cookie = arguments.next<DAT_DTO_COOKIE>();
    const auto* remote = arguments.next<DAT_RMR_TRIPLET*>();
    const auto immediate = arguments.next<DAT_UINT32>();
    const auto flags = arguments.next<DAT_COMPLETION_FLAGS>();
    return ep.post_write_with_immediate(count, triplets, cookie, remote, immediate, flags);
}

DAT_RETURN send_datagram(Ep& ep, Arguments arguments) {
    const auto count = arguments.next<DAT_COUNT>();
    const auto* triplets = arguments.next<DAT_LMR_TRIPLET*>();
    const auto* destination = arguments.next<DAT_IB_ADDR_HANDLE*>();
    const auto cookie = arguments.next<DAT_DTO_COOKIE>();
    const auto flags = arguments.next<DAT_COMPLETION_FLAGS>();
    return datagrams_of(ep).post_send(count, triplets, destination, cookie, flags);
}

void free_resolution(Ep& ep, Arguments arguments) {
    datagrams_of(ep).free_resolution(arguments.next<DAT_CONTEXT>());
}

void free_destination(Ep& ep, Arguments arguments) {
    datagrams_of(ep).free_destination(arguments.next<DAT_IB_ADDR_HANDLE*>());
}

void open_and_query(ProviderInstance& instance, Arguments arguments) {
    auto* result = arguments.next<DAT_IA_HANDLE*>();
    const auto ia_mask = arguments.next<DAT_IA_ATTR_MASK>();
    auto* ia_attributes = arguments.next<DAT_IA_ATTR*>();
    const auto provider_mask = arguments.next<DAT_PROVIDER_ATTR_MASK>();
    auto* provider_attributes = arguments.next<DAT_PROVIDER_ATTR*>();
    require_argument(result != nullptr, 2);

    DAT_EVD_HANDLE async_evd = DAT_EVD_ASYNC_EXISTS;
    DAT_IA_HANDLE handle = DAT_HANDLE_NULL;
    Ia::open(instance, 0, &async_evd, &handle);
    auto& ia = static_cast<Ia&>(*Object::find(&instance.table, handle, Ia::type));
    try {
        ia.query(nullptr, ia_mask, ia_attributes, provider_mask, provider_attributes);
    } catch (const Error&) {
        ia.close(DAT_CLOSE_ABRUPT_FLAG);
        throw;
    }
    *result = handle;
}

} // namespace dapple::ib
