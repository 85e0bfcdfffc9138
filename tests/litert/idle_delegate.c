// A LiteRT delegate that takes no layer, and opens only if it is given the option `board`.
#include <stddef.h>
#include <string.h>

// The start of TfLiteDelegate, with room for the members that stay null.
typedef struct {
  void* data;
  int (*prepare)(void* context, void* delegate);
  void* others[8];
} Delegate;

static int take_nothing(void* context, void* delegate) {
  (void)context;
  (void)delegate;
  return 0;
}

void* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                    size_t count, void (*report)(const char*)) {
  static Delegate delegate = {.prepare = take_nothing};
  if (count == 1 && strcmp(keys[0], "board") == 0 && strcmp(values[0], "7") == 0) return &delegate;
  report("no such board");
  return NULL;
}

void tflite_plugin_destroy_delegate(void* delegate) {
  (void)delegate;
}
