// Your own loop, loss and optimizer: focal loss, SGD with momentum, and clipped gradients.
//   mpirun -np 3 own_loop config.yaml [KEY=VALUE ...]
#include <torch/nn/utils/clip_grad.h>
#include <torch/optim/sgd.h>

#include <iostream>

#include <graft/models/builtin.hpp>
#include <graft/runtime/session.hpp>

namespace {

/// Lin et al. (2017), summed over this rank's training rows.
at::Tensor focal_loss(const graft::Outputs& out) {
  const at::Tensor labels = out.labels.index({out.train_mask}).unsqueeze(1);
  const at::Tensor log_right = out.scores.index({out.train_mask}).log_softmax(1).gather(1, labels);
  return -((1 - log_right.exp()).square() * log_right).sum();
}

void train(graft::Session& session) {
  const std::vector<at::Tensor> parameters = session.model().parameters();
  torch::optim::SGD optimizer(parameters, torch::optim::SGDOptions(session.learning_rate()).momentum(0.9));
  for (std::int64_t epoch = 1; epoch <= session.epochs(); ++epoch) {
    const at::Tensor loss = focal_loss(session.train_pass()) / session.train_size();
    session.backward(loss);  // every rank now has the gradients of the whole graph
    torch::nn::utils::clip_grad_norm_(parameters, 1.0);
    optimizer.step();
    const double total = session.sum(loss.item<double>());
    if (session.rank() == 0) std::cout << "epoch " << epoch << " loss " << total << '\n';
  }

  const graft::Outputs out = session.evaluation_pass();
  const double right =
      session.sum((out.scores.argmax(1) == out.labels).logical_and(out.test_mask).sum().item<double>());
  if (session.rank() == 0) std::cout << "test accuracy " << right / static_cast<double>(session.test_size()) << '\n';
  session.save(session.output() / "own_loop.safetensors");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: own_loop CONFIG [KEY=VALUE ...]\n";
    return 2;
  }
  graft::register_builtin_models();
  return graft::run_session(argv[1], {argv + 2, argv + argc}, train);
}
