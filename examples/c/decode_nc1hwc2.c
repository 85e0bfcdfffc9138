// Decodes int8 NC1HWC2 buffers, the native outputs of a Rockchip NPU, with amble::host.
//
//     decode_nc1hwc2 MODEL.amble OUTPUTS
//
// On a board, the runtime describes the outputs and owns their memory. Here the file OUTPUTS stands
// in for it. For each output it has the line "NAME C H W C2 SCALE ZERO_POINT", then the buffer.
#include <amble/amble.h>
#include <stdio.h>
#include <stdlib.h>

enum { max_outputs = 32 };

// What a vendor's runtime reports about one native output.
typedef struct native_output {
  char name[256];
  int channels;
  int height;
  int width;
  int c2;
  float scale;
  int zero_point;
  size_t size;
  void* memory;
} native_output;

static bool read_output(FILE* file, native_output* out) {
  char line[512];
  if (!fgets(line, sizeof line, file)) return false;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the widths bound the numbers.
  const int fields = sscanf(line, "%255s %4d %4d %4d %2d %f %9d", out->name, &out->channels,
                            &out->height, &out->width, &out->c2, &out->scale, &out->zero_point);
  if (fields != 7) return false;
  if (out->channels < 1 || out->height < 1 || out->width < 1 || out->c2 < 1) return false;
  const size_t c1 = (out->channels + out->c2 - 1) / out->c2;
  out->size = c1 * out->height * out->width * out->c2;
  out->memory = malloc(out->size);
  if (out->memory && fread(out->memory, 1, out->size, file) == out->size) return true;
  free(out->memory);
  return false;
}

// The shape is the graph's own. The order and the block say how the NPU stores it.
static amble_tensor describe(const native_output* out) {
  return (amble_tensor){.name = out->name,
                        .type = AMBLE_INT8,
                        .rank = 4,
                        .shape = {1, out->channels, out->height, out->width},
                        .order = "nchwc",
                        .block = out->c2,
                        .scale = out->scale,
                        .zero_point = out->zero_point};
}

static amble_status decode(const char* package, const native_output* outputs, size_t count) {
  amble_tensor tensors[max_outputs];
  amble_buffer buffers[max_outputs];
  for (size_t i = 0; i < count; ++i) {
    tensors[i] = describe(&outputs[i]);
    buffers[i] = (amble_buffer){outputs[i].memory, outputs[i].size};
  }

  // Once, at start-up. Outputs that the decoder does not need, such as score sums, are ignored.
  amble_decoder* decoder = NULL;
  amble_status status = amble_decoder_open(package, tensors, count, &decoder);
  if (status != AMBLE_OK) return status;

  // For each frame, after the NPU has run and its outputs are synchronised.
  const amble_options options = amble_default_options();
  amble_results results;
  status = amble_decode(decoder, buffers, count, &options, &results);
  for (size_t i = 0; results.boxes && i < results.count; ++i) {
    const amble_box box = results.boxes[i];
    const char* label = amble_label(decoder, results.classes[i]);
    printf("%d %.3f %.1f %.1f %.1f %.1f %s\n", results.classes[i], results.scores[i], box.x0,
           box.y0, box.x1, box.y1, label ? label : "");
  }
  amble_decoder_close(decoder);
  return status;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: decode_nc1hwc2 MODEL.amble OUTPUTS\n");
    return 2;
  }
  FILE* file = fopen(argv[2], "rb");
  if (!file) {
    perror(argv[2]);
    return 1;
  }
  native_output outputs[max_outputs];
  size_t count = 0;
  while (count < max_outputs && read_output(file, &outputs[count])) ++count;
  fclose(file);

  const amble_status status = decode(argv[1], outputs, count);
  if (status != AMBLE_OK) fprintf(stderr, "%s\n", amble_last_error());
  for (size_t i = 0; i < count; ++i) free(outputs[i].memory);
  return status == AMBLE_OK ? 0 : 1;
}
