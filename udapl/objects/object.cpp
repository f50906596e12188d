#include "udapl/objects/object.hpp"

#include "udapl/objects/ia.hpp"

#include <cstring>

namespace dapple {

Object::Object(Ia& ia, DAT_HANDLE_TYPE type)
    : adapter_(ia.adapter()), ia_(ia), cell_(adapter_.allocate_handle(*this, type)) {
    ia.adopt(*this);
}

Object::Object(Adapter& adapter, Ia& self)
    : adapter_(adapter), ia_(self), cell_(adapter.allocate_handle(*this, DAT_HANDLE_TYPE_IA)) {}

Object::~Object() {
    for (ReferenceBase& user : users_) user.target_ = nullptr;
    if (handle_type() != DAT_HANDLE_TYPE_IA) ia_.count_free(handle_type());
    adapter_.free_handle(cell_);
}

void Object::get_context(DAT_CONTEXT* context) const {
    require_argument(context != nullptr, 2);
    *context = context_;
}

void Object::get_type(DAT_HANDLE_TYPE* handle_type) const {
    require_argument(handle_type != nullptr, 2);
    *handle_type = cell_.type;
}

Object* Object::find(const DAT_PROVIDER* provider, DAT_HANDLE handle, DAT_HANDLE_TYPE type) {
    const HandleCell* cell = cell_of(handle);
    // Another provider's object shares only the first word with ours.
    if (!cell || std::memcmp(handle, &provider, sizeof(void*)) != 0) return nullptr;
    return cell->type == type ? cell->object : nullptr;
}

void Object::free_unless_used(DAT_RETURN_SUBTYPE in_use) {
    require(users_.empty(), DAT_INVALID_STATE, in_use);
    delete this;
}

} // namespace dapple
