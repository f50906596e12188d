#include "udapl/objects/memory.hpp"

#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/os/mappings.hpp"

namespace dapple {
namespace {

void require_addressing(const Object& object, DAT_VA_TYPE addressing, int position) {
    require_argument(addressing == DAT_VA_TYPE_VA || addressing == DAT_VA_TYPE_ZB, position);
    require(addressing == DAT_VA_TYPE_VA || object.adapter().capabilities().zero_based,
            DAT_MODEL_NOT_SUPPORTED);
}

DAT_VADDR start_of(MutableBytes memory, DAT_VA_TYPE addressing) {
    return addressing == DAT_VA_TYPE_ZB ? 0 : reinterpret_cast<std::uintptr_t>(memory.data());
}

MutableBytes virtual_memory(const Ia& ia, void* start, DAT_VLEN length) {
    require(length > 0, DAT_LENGTH_ERROR);
    require_argument(start != nullptr, 3);
    require_argument(length <= ia.adapter().capabilities().max_region_size &&
                         length <= ~reinterpret_cast<std::uintptr_t>(start),
                     4);
    return {static_cast<std::byte*>(start), length};
}

MutableBytes described_memory(const Ia& ia, DAT_MEM_TYPE memory_type,
                              const DAT_REGION_DESCRIPTION& description, DAT_VLEN length) {
    if (memory_type == DAT_MEM_TYPE_VIRTUAL) return virtual_memory(ia, description.for_va, length);
    if (memory_type == DAT_MEM_TYPE_LMR) {
        return ia.argument<Lmr>(description.for_lmr_handle).region().memory;
    }
    require_argument(memory_type == DAT_MEM_TYPE_SHARED_VIRTUAL, 2);
    // The cookie would let processes share a registration. Each makes its own, so it goes unused.
    const DAT_SHARED_MEMORY& shared = description.for_shared_memory;
    require_argument(shared.shared_memory_id != nullptr, 3);
    const MutableBytes memory = virtual_memory(ia, shared.virtual_address, length);
    require(os::is_shared(memory), DAT_INVALID_STATE);
    return memory;
}

} // namespace

Pz::Pz(Ia& ia) : Object(ia, type), zone_(adapter().memory().create_zone()) {}

void Pz::create(Ia& ia, DAT_PZ_HANDLE* result) {
    require_argument(result != nullptr, 2);
    *result = (new Pz(ia))->handle();
}

void Pz::query(DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* result) const {
    require_query(mask, DAT_PZ_FIELD_ALL, result);
    *result = {ia().handle()};
}

void Listing::publish(std::uint32_t key, const Region& region) {
    index_.add(key, region);
    if (key != key_) revoke();
    key_ = key;
    region_ = &region;
}

void Listing::revoke() noexcept {
    const std::uint32_t key = std::exchange(key_, 0);
    if (key != 0 && index_.find(key) == region_) regions_.revoke(index_, key);
}

Lmr::Lmr(Pz& pz, MutableBytes memory, DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE addressing)
    : Object(pz.ia(), type),
      pz_(&pz),
      registration_(adapter().memory().register_memory(pz.zone(), memory, rights, addressing)),
      region_{memory, start_of(memory, addressing), rights, registration_->local_key, &pz, this},
      local_(adapter().regions, adapter().regions.local),
      remote_(adapter().regions, adapter().regions.remote),
      addressing_(addressing) {
    local_.publish(registration_->local_key, region_);
    if (rights & remote_rights) remote_.publish(registration_->remote_key, region_);
}

void Lmr::create(Ia& ia, DAT_MEM_TYPE memory_type, DAT_REGION_DESCRIPTION description,
                 DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS rights,
                 DAT_VA_TYPE addressing, DAT_LMR_HANDLE* result, DAT_LMR_CONTEXT* lmr_context,
                 DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                 DAT_VADDR* registered_address) {
    Pz& zone = ia.argument<Pz>(pz);
    const MutableBytes memory = described_memory(ia, memory_type, description, length);
    require_argument((rights & ~every_right) == 0, 6);
    require_addressing(ia, addressing, 7);
    require_argument(result != nullptr, 8);

    auto* lmr = new Lmr(zone, memory, rights, addressing);
    lmr->memory_type_ = memory_type;
    lmr->description_ = description;
    *result = lmr->handle();
    store_if_wanted(lmr_context, lmr->local_.key());
    store_if_wanted(rmr_context, lmr->remote_.key());
    store_if_wanted(registered_size, memory.size());
    store_if_wanted(registered_address, lmr->region_.start);
}

void Lmr::query(DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* result) const {
    require_query(mask, DAT_LMR_FIELD_ALL, result);
    *result = {
        .ia_handle = ia().handle(),
        .mem_type = memory_type_,
        .region_desc = description_,
        .length = region_.memory.size(),
        .pz_handle = pz_.handle(),
        .mem_priv = region_.rights,
        .va_type = addressing_,
        .lmr_context = local_.key(),
        .rmr_context = remote_.key(),
        .registered_size = region_.memory.size(),
        .registered_address = region_.start,
    };
}

void Lmr::synchronise(Ia& ia, const DAT_LMR_TRIPLET* triplets, DAT_VLEN count) {
    require_argument(triplets || count == 0, 2);
    for (const DAT_LMR_TRIPLET& triplet : std::span(triplets, count)) {
        if (triplet.segment_length == 0) continue;
        const Region* region = ia.adapter().regions.local.find(triplet.lmr_context);
        require_argument(region && region->locate(triplet.virtual_address, triplet.segment_length),
                         2);
    }
}

Rmr::Rmr(Pz& pz, DAT_RMR_SCOPE scope)
    : Object(pz.ia(), type),
      pz_(&pz),
      scope_(scope),
      window_(adapter().memory().create_window(pz.zone(), scope)),
      listing_(adapter().regions, adapter().regions.remote) {}

void Rmr::create_for_zone(Pz& pz, DAT_RMR_HANDLE* result) {
    create(pz, DAT_RMR_SCOPE_PZ, pz.adapter().capabilities().zone_windows, result);
}

void Rmr::create_for_endpoint(Pz& pz, DAT_RMR_HANDLE* result) {
    create(pz, DAT_RMR_SCOPE_EP, pz.adapter().capabilities().endpoint_windows, result);
}

void Rmr::create(Pz& pz, DAT_RMR_SCOPE scope, bool supported, DAT_RMR_HANDLE* result) {
    require_argument(result != nullptr, 2);
    require(supported, DAT_MODEL_NOT_SUPPORTED);
    *result = (new Rmr(pz, scope))->handle();
}

void Rmr::query(DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* result) const {
    require_query(mask, DAT_RMR_FIELD_ALL, result);
    *result = {ia().handle(),  pz_.handle(), triplet_,   region_.rights,
               listing_.key(), scope_,       addressing_};
}

/// DAT 1.2 has no LMR argument, so a null handle leaves it to the triplet.
Lmr& Rmr::lmr_for(DAT_LMR_HANDLE handle, const DAT_LMR_TRIPLET& triplet) const {
    const Region* region = handle ? nullptr : adapter().regions.local.find(triplet.lmr_context);
    return argument<Lmr>(region ? region->lmr->handle() : handle);
}

MutableBytes Rmr::check_range(const Lmr& lmr, const DAT_LMR_TRIPLET& triplet,
                              DAT_MEM_PRIV_FLAGS rights) const {
    const Region& whole = lmr.region();
    require(whole.pz == pz_.get(), DAT_PROTECTION_VIOLATION);
    std::byte* start = whole.locate(triplet.virtual_address, triplet.segment_length);
    require_argument(start && triplet.lmr_context == whole.local_key, 3);
    require(!(rights & remote_changes) || (whole.rights & DAT_MEM_PRIV_LOCAL_WRITE_FLAG),
            DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_WRITE);
    return {start, triplet.segment_length};
}

/// The table changes at once, so the old context is dead when this returns. Only the completion
/// waits its turn on the endpoint.
DAT_RETURN Rmr::bind(DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* triplet, DAT_MEM_PRIV_FLAGS rights,
                     DAT_VA_TYPE addressing, DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie,
                     DAT_COMPLETION_FLAGS flags, DAT_RMR_CONTEXT* context) {
    require_argument(triplet != nullptr, 3);
    Lmr* target = triplet->segment_length > 0 ? &lmr_for(lmr, *triplet) : nullptr;
    require_argument((rights & ~every_right) == 0, 4);
    require_addressing(*this, addressing, 5);
    Ep& endpoint = argument<Ep>(ep);
    require_argument(context || !target, 9);
    require(endpoint.pz() == pz_.get(), DAT_PROTECTION_VIOLATION);
    const Binding binding{target ? &target->registration() : nullptr,
                          target ? check_range(*target, *triplet, rights) : MutableBytes(), rights,
                          addressing};

    WorkPool::Pointer request = endpoint.make_request(Operation::bind, cookie, flags, 8);
    if (!request) return queue_full;
    request->subject = handle();
    Channel* channel = endpoint.channel();
    if (channel) {
        const DAT_RMR_CONTEXT key = channel->bind(*request, *window_, binding);
        if (target) {
            listing_.publish(key, region_);
            const std::uint64_t connection = scope_ == DAT_RMR_SCOPE_EP ? endpoint.connection() : 0;
            region_ = {binding.memory, start_of(binding.memory, addressing),
                       rights,         triplet->lmr_context,
                       pz_.get(),      target,
                       this,           connection};
            lmr_.reset(target);
            triplet_ = *triplet;
            addressing_ = addressing;
        } else {
            unbind();
        }
    }
    store_if_wanted(context, channel ? listing_.key() : 0);
    return endpoint.submit(std::move(request));
}

void Rmr::unbind() noexcept {
    listing_.revoke();
    lmr_.reset();
    region_ = {};
    triplet_ = {};
}

} // namespace dapple
