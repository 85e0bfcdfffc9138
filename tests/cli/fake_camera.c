// Preloaded, this makes /dev/zero answer as a V4L2 camera does, with mapped buffers of YUYV. Frame
// i has the green tile i % 6 of tiles.py. The camera is unplugged after each 30 frames.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { buffer_count = 16, frames_until_unplugged = 30 };

static struct v4l2_pix_format format = {.width = 96, .height = 64};
static uint8_t* buffers[buffer_count];
static _Atomic int is_queued[buffer_count];
static int camera = -1;
static int buffer_to_map = -1;
static int frames;

static void paint(uint8_t* pixel, unsigned tile) {
  static const uint8_t green[4] = {145, 54, 145, 34};
  static const uint8_t black[4] = {16, 128, 16, 128};
  for (unsigned y = 0; y < format.height; ++y) {
    for (unsigned x = 0; x < format.width; x += 2, pixel += 4) {
      memcpy(pixel, y * 2 / format.height * 3 + x * 3 / format.width == tile ? green : black, 4);
    }
  }
}

static int take_frame(struct v4l2_buffer* buffer) {
  if (frames == frames_until_unplugged) return ENODEV;
  usleep(10000);
  for (unsigned i = 0; i < buffer_count; ++i) {
    if (!is_queued[i]) continue;
    is_queued[i] = 0;
    paint(buffers[i], frames++ % 6);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    buffer->index = i;
    buffer->bytesused = format.sizeimage;
    return 0;
  }
  return EAGAIN;
}

// Returns 0, or the number of an error.
static int answer(unsigned request, void* argument) {
  struct v4l2_format* asked = argument;
  struct v4l2_buffer* buffer = argument;
  switch (request) {
    case VIDIOC_QUERYCAP:
      ((struct v4l2_capability*)argument)->capabilities =
          V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_S_FMT:
      format = asked->fmt.pix;
      format.pixelformat = V4L2_PIX_FMT_YUYV;
      format.sizeimage = format.width * format.height * 2;
      // fall through
    case VIDIOC_G_FMT:
      asked->fmt.pix = format;
      return 0;
    case VIDIOC_G_PARM:
      ((struct v4l2_streamparm*)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 100};
      return 0;
    case VIDIOC_REQBUFS:
      ((struct v4l2_requestbuffers*)argument)->count = buffer_count;
      frames = 0;
      return 0;
    case VIDIOC_QUERYBUF:
      buffer->length = format.sizeimage;
      buffer_to_map = (int)buffer->index;
      return 0;
    case VIDIOC_QBUF:
      is_queued[buffer->index] = 1;
      return 0;
    case VIDIOC_DQBUF:
      return take_frame(buffer);
    case VIDIOC_G_INPUT:
      *(int*)argument = 0;
      return 0;
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
      return 0;
    default:
      return ENOTTY;
  }
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list values;
  va_start(values, request);
  void* argument = va_arg(values, void*);
  va_end(values);
  if (_IOC_TYPE(request) != 'V') return (int)syscall(SYS_ioctl, descriptor, request, argument);
  camera = descriptor;
  errno = answer((unsigned)request, argument);
  return errno == 0 ? 0 : -1;
}

void* mmap64(void* start, size_t length, int access, int flags, int descriptor, off64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel returns the address as a number.
  void* memory = (void*)syscall(SYS_mmap, start, length, access, flags, descriptor, offset);
  if (buffer_to_map >= 0 && descriptor == camera) {
    buffers[buffer_to_map] = memory;
    buffer_to_map = -1;
  }
  return memory;
}
