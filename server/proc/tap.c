#include "server/proc/tap.h"

#include <string.h>
#include <sys/param.h>

static size_t line_size(const mw_tap *tap, size_t start) {
    const uint8_t *line = tap->text.data + start;
    return (size_t)((const uint8_t *)memchr(line, '\n', tap->text.size - start) - line) + 1;
}

static void remove_front(mw_tap *tap, size_t size) {
    tap->text.size -= size;
    if (tap->text.size)
        memmove(tap->text.data, tap->text.data + size, tap->text.size);
    else
        mw_vector_clear(&tap->text);
}

/* It drops half at once, so that a flood does not move the text for each line. */
static void shed(mw_tap *tap, int64_t now) {
    int64_t credit = mw_allowance_refill(&tap->allowance, now);
    int64_t kept = MAX(credit, 0) + MW_TAIL_COST;
    size_t size = 0;
    if (tap->cost <= 2 * kept)
        return;
    for (size_t line; tap->cost > kept; size += line, tap->lost++) {
        line = line_size(tap, size);
        tap->cost -= (int64_t)line + MW_LINE_COST;
    }
    remove_front(tap, size);
}

/* Returns the bytes that it wrote. */
static size_t end_line(mw_tap *tap, uint8_t *out, bool newline) {
    bool ends = tap->unfinished || (newline && !tap->broken);
    if (ends) {
        *out = '\n';
        tap->cost += (int64_t)tap->unfinished + 1 + MW_LINE_COST;
    }
    tap->broken = !newline && (ends || tap->broken);
    tap->unfinished = 0;
    return ends;
}

static bool is_full(const mw_tap *tap, uint8_t next) {
    bool continues_character = (next & 0xc0) == 0x80;
    return tap->unfinished >= MW_LINE_MAX + (continues_character ? 3 : 0);
}

/* Room that the text does not count yet. With no memory, there is a gap to report. */
static uint8_t *reserve(mw_tap *tap, size_t size) {
    uint8_t *room = mw_vector_extend(&tap->text, size);
    tap->text.size -= room ? size : 0;
    tap->text.failed = false;
    tap->lost += !room;
    return room;
}

void mw_tap_add(mw_tap *tap, mw_bytes printed, int64_t now) {
    uint8_t *out = reserve(tap, printed.size + printed.size / MW_LINE_MAX + 1);
    if (!out)
        return;
    for (size_t at = 0; at < printed.size; at++) {
        uint8_t byte = printed.data[at];
        /* A progress bar redraws itself after a carriage return. */
        bool ends = byte == '\n' || byte == '\r';
        if (ends || is_full(tap, byte))
            out += end_line(tap, out, byte == '\n');
        if (!ends) {
            *out++ = byte;
            tap->unfinished++;
        }
    }
    tap->text.size = (size_t)(out - tap->text.data);
    shed(tap, now);
}

void mw_tap_break(mw_tap *tap) {
    uint8_t *out = tap->unfinished ? reserve(tap, 1) : NULL;
    if (out)
        tap->text.size += end_line(tap, out, false);
}

mw_bytes mw_tap_peek(mw_tap *tap, size_t room, int64_t floor, int64_t now) {
    int64_t credit = mw_allowance_refill(&tap->allowance, now);
    size_t size = 0;
    for (size_t line; credit > floor && size < tap->text.size - tap->unfinished; size += line) {
        line = line_size(tap, size);
        if (size + line > room)
            break;
        credit -= (int64_t)line + MW_LINE_COST;
    }
    return (mw_bytes){tap->text.data, size};
}

void mw_tap_take(mw_tap *tap, mw_bytes lines) {
    int64_t cost = mw_lines_cost(lines);
    tap->allowance.credit -= cost;
    tap->cost -= cost;
    tap->lost = 0;
    remove_front(tap, lines.size);
}
