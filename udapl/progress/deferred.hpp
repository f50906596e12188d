// Putting work off until the stack has unwound. Deferred work runs before the call that deferred it
// returns, in order, and under all the adapter's locks: it is how one worker reaches beyond itself.
#pragma once

#include "udapl/list.hpp"

#include <functional>

namespace dapple {

class Deferred : public Listed<Deferred>, Pinned {
public:
    virtual void run_deferred() noexcept = 0;

protected:
    ~Deferred() = default;

    /// Does nothing if it is deferred already.
    void defer() noexcept;
    void cancel() noexcept { Listed<Deferred>::unlink(); }
    bool is_deferred() const { return Listed<Deferred>::is_linked(); }
};

/// A callback that can be deferred. Destroying it cancels that.
class Task final : public Deferred {
public:
    explicit Task(std::function<void()> body) : body_(std::move(body)) {}

    using Deferred::cancel;
    using Deferred::defer;

private:
    void run_deferred() noexcept override { body_(); }

    std::function<void()> body_;
};

/// An object, made with `new`, that may be let go of inside one of its own callbacks.
class Disposable : Deferred {
public:
    virtual ~Disposable() = default;

protected:
    void delete_later() noexcept { defer(); }

private:
    void run_deferred() noexcept final { delete this; }
};

} // namespace dapple
