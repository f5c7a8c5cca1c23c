/* What a crashing proc writes to milkweed-backtrace, its child. */
#ifndef MW_SERVER_BACKTRACE_FRAMES_H
#define MW_SERVER_BACKTRACE_FRAMES_H

#include <stdint.h>

#define MW_FRAMES_MAX 256

/* Of the text that goes into an error, which has to say where and what as well. */
#define MW_BACKTRACE_MAX 768

typedef struct mw_frames {
    uint32_t count;
    uintptr_t addresses[MW_FRAMES_MAX]; /* each within an instruction; the innermost is first */
} mw_frames;

#endif
