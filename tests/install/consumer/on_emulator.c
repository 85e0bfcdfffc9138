// Calls only functions of amble::host, yet gets the emulator by linking amble::amble.
#include <amble/amble.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const uint8_t red[3] = {255, 0, 0};
  const amble_image image = {AMBLE_RGB, 1, 1, {red}};
  amble_model* model = NULL;
  amble_results results;
  int status = 0;
  if (amble_model_open(argv[1], "emulator", NULL, &model) != AMBLE_OK ||
      amble_model_run(model, &image, NULL, &results) != AMBLE_OK) {
    fprintf(stderr, "%s\n", amble_last_error());
    status = 1;
  } else if (results.count > 0) {
    puts(amble_model_label(model, results.classes[0]));
  }
  amble_model_close(model);
  return status;
}
