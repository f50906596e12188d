#pragma once

#include "udapl/list.hpp"
#include "udapl/objects/handle.hpp"
#include "udapl/os/error.hpp"

namespace dapple {

class Adapter;
class Ia;
class Object;
class WorkerObject;

/// DAT's own types, and the socket service point.
constexpr std::size_t handle_types = DAT_HANDLE_TYPE_EXTENSION_BASE + 1;

/// One object's reliance on another, which keeps the consumer from freeing that one. If it is
/// destroyed all the same, by an abrupt close, the reference becomes null.
class ReferenceBase : public Listed<ReferenceBase>, Pinned {
public:
    /// The user, if it must be on the same worker.
    WorkerObject* tied_user = nullptr;

protected:
    friend Object;

    Object* target_ = nullptr;
};

/// Anything with a handle. It is made with `new`, and its IA owns it from then on.
/// A derived class has `type`, and `invalid_handle` as the subtype for a handle of another type.
class Object : public Listed<Object>, Pinned {
public:
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE1;

    virtual ~Object();

    DAT_HANDLE handle() const { return &cell_; }
    DAT_HANDLE_TYPE handle_type() const { return cell_.type; }
    Ia& ia() const { return ia_; }
    Adapter& adapter() const { return adapter_; }

    void set_context(DAT_CONTEXT context) { context_ = context; }
    void get_context(DAT_CONTEXT* context) const;
    void get_type(DAT_HANDLE_TYPE* handle_type) const;

    /// Under all locks: see `EventObject`.
    virtual void migrate_to_caller() noexcept {}

    /// The object behind a further argument of a call on this one. It must be of the same IA.
    template <class T>
    T& argument(DAT_HANDLE handle, DAT_RETURN_SUBTYPE subtype = T::invalid_handle) const {
        T& object = adapter_argument<T>(handle, subtype);
        require(&object.ia() == &ia_, DAT_INVALID_HANDLE, subtype);
        return object;
    }
    /// The same, but it may be of any IA of the adapter.
    template <class T>
    T& adapter_argument(DAT_HANDLE handle, DAT_RETURN_SUBTYPE subtype = T::invalid_handle) const {
        Object* object = find(cell_.provider, handle, T::type);
        require(object != nullptr, DAT_INVALID_HANDLE, subtype);
        return static_cast<T&>(*object);
    }
    static Object* find(const DAT_PROVIDER* provider, DAT_HANDLE handle, DAT_HANDLE_TYPE type);

protected:
    Object(Ia& ia, DAT_HANDLE_TYPE type);
    /// For the IA itself.
    Object(Adapter& adapter, Ia& self);

    /// Frees the object, or refuses with `in_use` while another relies on it.
    void free_unless_used(DAT_RETURN_SUBTYPE in_use = DAT_NO_SUBTYPE);

private:
    template <class T>
    friend class Reference;
    friend WorkerObject;

    Adapter& adapter_;
    Ia& ia_;
    HandleCell& cell_;
    DAT_CONTEXT context_{};
    List<ReferenceBase, ReferenceBase> users_;
};

template <class T>
class Reference : public ReferenceBase {
public:
    explicit Reference(T* target = nullptr) { reset(target); }

    void reset(T* target = nullptr) noexcept {
        unlink();
        target_ = target;
        if (target) target_->users_.push_back(*this);
    }

    T* get() const { return static_cast<T*>(target_); }
    T* operator->() const { return get(); }
    explicit operator bool() const { return target_ != nullptr; }
    DAT_HANDLE handle() const { return target_ ? target_->handle() : DAT_HANDLE_NULL; }
};

constexpr bool within(DAT_COUNT value, DAT_COUNT least, DAT_COUNT most) {
    return value >= least && value <= most;
}

/// The checks that every query starts with. The mask does not limit what is filled in.
inline void require_query(std::uint64_t mask, std::uint64_t all_fields, const void* result) {
    require_argument((mask & ~all_fields) == 0, 2);
    require_argument(result != nullptr, 3);
}

/// Stores an output that the consumer may not want.
template <class T>
void store_if_wanted(T* output, const std::type_identity_t<T>& value) {
    if (output) *output = value;
}

} // namespace dapple
