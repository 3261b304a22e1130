/* A Video4Linux camera for LD_PRELOAD, which is unplugged 30 frames after each time that it is opened. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 48, BYTES = WIDTH * HEIGHT * 2, STRIDE = 65536, BUFFERS = 32, FRAMES = 30 };
static int camera = -1, sent;

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (strcmp(path, "/dev/video-stand-in")) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    camera = memfd_create("camera", 0), sent = 0;
    return ftruncate(camera, BUFFERS * STRIDE) ? -1 : camera;
}
int open(const char *, int, ...) __attribute__((alias("open64")));

int close(int file) {
    if (file == camera) camera = -1;
    return syscall(SYS_close, file);
}

int ioctl(int file, unsigned long request, void *argument) {
    if (file != camera) return syscall(SYS_ioctl, file, request, argument);
    struct v4l2_buffer *buffer = argument;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        ((struct v4l2_format *)argument)->fmt.pix =
            (struct v4l2_pix_format){WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE, WIDTH * 2, BYTES};
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 50};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BYTES, buffer->m.offset = buffer->index * STRIDE;
        return 0;
    case VIDIOC_DQBUF:
        if (sent == FRAMES) return errno = ENODEV, -1;
        usleep(20000);
        buffer->index = sent++, buffer->bytesused = BYTES, buffer->timestamp.tv_usec = sent * 20000;
        return 0;
    case VIDIOC_G_INPUT:
    case VIDIOC_S_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    }
    return errno = EINVAL, -1;
}
