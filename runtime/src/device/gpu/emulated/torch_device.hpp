#pragma once

namespace graft::emulated {

/// From now on LibTorch has the devices emulated:INDEX, and refuses to mix their tensors with others, as it does a
/// GPU's. It takes LibTorch's one place for a device of another maker, and so is called only when such a GPU is opened.
void register_with_torch();

}  // namespace graft::emulated
