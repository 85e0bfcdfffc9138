// Calls into each of the installed libraries.
#include <amble/model.h>
#include <vart_ml_runner/runner.h>
#include <vart_ml_utils/vart_ml_error.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::array<std::uint8_t, 3> red = {255, 0, 0};
  amble::Model model = amble::load_model(argv[1]);
  const amble::Results results = model.run({amble::PixelFormat::rgb, {1, 1}, {red.data()}});
  std::printf("%s\n", model.task().labels.at(results.classes.at(0)).c_str());

  const auto runner = vart::Runner::create_runner(argv[1]);
  std::printf("%zu\n", runner->get_input_tensors().size());
  try {
    amble::load_decoder("missing.amble");
  } catch (const amble::Error& error) {
    std::printf("%s\n", error.what());
  }
}
