#include "runtime/src/device/gpu/emulated/torch_device.hpp"

#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <mutex>

#include "runtime/src/device/gpu/emulated/emulated_gpu.hpp"

namespace graft::emulated {
namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
constexpr c10::DeviceIndex kDevices = 64;

c10::Device current_device() { return {kType, static_cast<c10::DeviceIndex>(current_index())}; }

/// Each device has one stream, its queue of kernels, so LibTorch's events have nothing to order.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kType; }
  c10::DeviceIndex deviceCount() const noexcept override { return kDevices; }
  c10::Device getDevice() const override { return current_device(); }
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_index() = static_cast<unsigned char>(device.index());
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device former = getDevice();
    setDevice(device);
    return former;
  }

  c10::Stream getStream(c10::Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

struct Allocator final : c10::Allocator {
  static void release(void* address) { gpu_with(address)->release(address); }

  c10::DataPtr allocate(std::size_t bytes) override {
    if (bytes == 0) return {nullptr, current_device()};
    void* address = open_gpu(current_index()).allocate(bytes);
    return {address, address, &release, current_device()};
  }
  void copy_data(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) const override {
    throw std::logic_error("an emulated GPU's storage is copied through its tensors");
  }
};

Allocator& allocator() {
  static Allocator one;
  return one;
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype, std::optional<at::Layout> /*layout*/,
                 std::optional<at::Device> device, std::optional<bool> /*pinned*/,
                 std::optional<at::MemoryFormat> format) {
  const c10::DeviceGuard guard(device.value_or(current_device()));
  return at::detail::empty_generic(sizes, &allocator(), kKeys, c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                         std::optional<bool> /*pinned*/) {
  const c10::DeviceGuard guard(device.value_or(current_device()));
  return at::detail::empty_strided_generic(sizes, strides, &allocator(), kKeys, c10::dtype_or_default(dtype));
}

/// Only for results that are about to be written.
const at::Tensor& resize(const at::Tensor& tensor, at::IntArrayRef sizes, std::optional<at::MemoryFormat> /*format*/) {
  if (tensor.sizes() != sizes) {
    TORCH_CHECK(tensor.numel() == 0, "an emulated GPU resizes empty tensors only");
    const at::Tensor fresh = empty(sizes, tensor.scalar_type(), {}, tensor.device(), {}, {});
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, fresh.strides(), 0);
  }
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): LibTorch's signature
}

/// The processor's view of a tensor's values. It holds no reference, so that the memory may be freed while it is
/// queued.
at::Tensor values_behind(const at::Tensor& tensor) {
  const std::size_t bytes = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
  void* values = open_gpu(tensor.device().index()).memory().resolve(tensor.const_data_ptr(), bytes, "LibTorch");
  return at::from_blob(values, tensor.sizes(), tensor.strides(), tensor.scalar_type());
}

bool& is_in_kernel() {
  thread_local bool is = false;
  return is;
}

/// As in CUDA, a copy from or to the host's own memory waits for the kernels before it.
at::Tensor copy_from(const at::Tensor& from, const at::Tensor& to, bool /*non_blocking*/) {
  if (to.numel() == 0) return to;
  EmulatedGpu& gpu = open_gpu((from.is_cpu() ? to : from).device().index());
  if (to.is_cpu()) {
    gpu.finish(Queue::kKernels);
    return to.copy_(values_behind(from));
  }
  TORCH_CHECK(from.is_cpu() || from.device() == to.device(), "a tensor goes from one emulated GPU to another");
  gpu.add(Queue::kKernels, [source = from.is_cpu() ? from.detach().clone() : values_behind(from),
                            target = values_behind(to)] { target.copy_(source); });
  if (from.is_cpu() && !is_in_kernel()) gpu.finish(Queue::kKernels);
  return to;
}

at::Tensor copy_and_resize(const at::Tensor& from, const at::Tensor& to) {
  return copy_from(from, resize(to, from.sizes(), {}), false);
}

void require_one_device(const c10::OperatorHandle& operation, c10::ArrayRef<c10::IValue> arguments) {
  std::optional<c10::Device> device;
  const auto require = [&](const at::Tensor& tensor) {
    if (!tensor.defined() || (tensor.is_cpu() && tensor.dim() == 0)) return;
    TORCH_CHECK(device.value_or(tensor.device()) == tensor.device(), operation.schema().name(),
                " expected all tensors to be on the same device, but found ", *device, " and ", tensor.device());
    device = tensor.device();
  };
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor()) require(argument.toTensor());
    if (argument.isTensorList()) std::ranges::for_each(argument.toTensorVector(), require);
  }
}

/// The processor computes it from the inputs as the queue has them, and the results are queued in turn.
void run_as_kernel(const c10::OperatorHandle& operation, torch::jit::Stack* stack) {
  require_one_device(operation, torch::jit::last(stack, operation.schema().arguments().size()));
  const auto restore =
      c10::make_scope_exit([former = std::exchange(is_in_kernel(), true)] { is_in_kernel() = former; });
  at::native::cpu_fallback(operation, stack);
}

bool can_change_device(const at::Tensor& /*tensor*/, const at::Tensor& /*other*/) { return true; }

void register_operations() {
  // Never destroyed, like the GPUs.
  static auto* const own =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  own->impl("empty.memory_format", &empty);
  own->impl("empty_strided", &empty_strided);
  own->impl("resize_", &resize);
  own->impl("_copy_from", &copy_from);
  own->impl("_copy_from_and_resize", &copy_and_resize);
  own->impl("_has_compatible_shallow_copy_type", &can_change_device);
  own->impl("as_strided", &at::native::as_strided_tensorimpl);
  own->impl("view", &at::native::view);
  own->impl("unfold", &at::native::unfold);
  own->impl("_reshape_alias", &at::native::_reshape_alias);

  static auto* const others =
      new torch::Library(torch::Library::IMPL, "_", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  others->fallback(torch::CppFunction::makeFromBoxedFunction<&run_as_kernel>());
}

}  // namespace

void register_with_torch() {
  static std::once_flag once;
  std::call_once(once, [] {
    static const Guard guard;
    static Hooks hooks;
    const c10::impl::DeviceGuardImplRegistrar registrar(kType, &guard);
    at::RegisterPrivateUse1HooksInterface(&hooks);
    c10::SetAllocator(kType, &allocator());
    c10::register_privateuse1_backend("emulated");
    register_operations();
  });
}

}  // namespace graft::emulated
