#include "handle.hpp"

#include <string>
#include <string_view>
#include <utility>

#include "base/errors.hpp"
#include "convert.hpp"

namespace sandfork::python {
namespace {

/// Whether a forked child may use the class. The other classes have a stream or a thread, which two
/// processes cannot share.
bool can_be_inherited(std::string_view class_name) {
  return class_name == "Sandbox" || class_name == "Provider" || class_name == "Environment" ||
         class_name == "Agent" || class_name == "FrameConverter";
}

}  // namespace

Handle::Handle(const char* class_name, std::shared_ptr<void> object)
    : class_name_(class_name), object_(std::move(object)) {}

Handle::~Handle() {
  // After a fork the parent destroys the object, which may have threads that are not in this
  // process.
  if (process_ != ::getpid()) {
    std::construct_at(&object_);  // Leaks the object on purpose.
    return;
  }
  const WithoutGil released;
  object_.reset();
}

nb::object Handle::wrap(const char* class_name, std::shared_ptr<void> object) {
  auto handle = std::make_unique<Handle>(class_name, std::move(object));
  const nb::object type = import_from("sandfork", class_name);
  nb::object wrapper = type.attr("__new__")(type);
  wrapper.attr("_handle") = nb::cast(handle.release(), nb::rv_policy::take_ownership);
  return wrapper;
}

std::shared_ptr<void> Handle::unwrap(const char* class_name, nb::handle wrapper, const char* name) {
  const nb::object held = nb::getattr(wrapper, "_handle", nb::none());
  const Handle* handle = nb::isinstance<Handle>(held) ? nb::inst_ptr<Handle>(held) : nullptr;
  if (handle == nullptr || std::string_view(handle->class_name_) != class_name)
    refuse_type(name, std::string("a sandfork.") + class_name, wrapper);
  if (handle->process_ != ::getpid() && !can_be_inherited(class_name))
    fail(ErrorCode::conflict, std::string("this ") + class_name +
                                  " is the parent process's; a forked child must make its own");
  if (!handle->object_)
    fail(ErrorCode::conflict,
         std::string("this ") + class_name +
             " was for a function that has returned; use it only inside that function");
  return handle->object_;
}

BorrowedHandle::BorrowedHandle(const char* class_name, void* object) {
  auto unused = std::make_shared<std::promise<void>>();
  unused_ = unused->get_future();
  wrapper_ = Handle::wrap(class_name, {object, [unused](void*) { unused->set_value(); }});
  handle_ = wrapper_.attr("_handle");
}

BorrowedHandle::~BorrowedHandle() {
  nb::inst_ptr<Handle>(handle_)->object_.reset();
  const WithoutGil released;
  unused_.wait();
}

}  // namespace sandfork::python
