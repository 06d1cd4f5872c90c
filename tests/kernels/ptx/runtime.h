/* What translated PTX needs: checked memory accesses, the longer instructions, and a launch on racing threads. */
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef uint8_t u8, b8, pred;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

enum { PAGE = 4096, WARP = 32, RACERS = 4, MESSAGE = 512, GARBAGE = 0xA5 };
enum { GLOBAL = 1, LOCAL = 2, GENERIC = 3 };

/* Memory outside the arena: a module's table, or a call's local variables. */
struct region { u64 start, size; const struct region *next; };

struct launch {
    u64 arena, arena_size;
    const u16 *live; /* for each page of the arena, how many of its first bytes are allocated */
    u64 blocks, threads, *arguments;
    u32 *most;     /* if not null: for each warp and basic block, the most instructions that one lane ran there */
    u64 *executed; /* and for each thread, its instructions in all */
    char *fault;
    u64 taken, failed;
};

struct thread {
    struct launch *launch;
    u32 tid, ntid, ctaid, nctaid;
    u32 *ran; /* its instructions in each basic block */
    const struct region *locals;
    jmp_buf escape;
};

static const struct region *tables(void);
static void entry(struct thread *t, u64 *arguments);

static void fail(struct thread *t, const char *what, u64 value, int line) {
    if (!__atomic_exchange_n(&t->launch->failed, 1, __ATOMIC_RELAXED))
        snprintf(t->launch->fault, MESSAGE, "%s (0x%llx) at line %d of its PTX, in thread %u of block %u",
                 what, (unsigned long long)value, line, t->tid, t->ctaid);
    longjmp(t->escape, 1);
}

static int holds(const struct region *region, u64 address, u64 size) {
    for (; region; region = region->next)
        if (address - region->start < region->size && address + size <= region->start + region->size) return 1;
    return 0;
}

/* An aligned load of eight bytes may hang over the end of an allocation, as in kernels/runtime/aligned.py. */
static void *checked(struct thread *t, int space, u64 address, u64 size, int writes, int line) {
    u64 offset = address - t->launch->arena, needed = !writes && size == 8 ? 1 : size;
    if (address & (size - 1)) fail(t, writes ? "misaligned store" : "misaligned load", address, line);
    if (offset < t->launch->arena_size
            ? space & GLOBAL && offset % PAGE + needed <= t->launch->live[offset / PAGE]
            : (space & LOCAL && holds(t->locals, address, needed))
                  || (space & GLOBAL && !writes && holds(tables(), address, needed)))
        return (void *)address;
    fail(t, writes ? "store out of bounds" : "load out of bounds", address, line);
    return 0;
}

/* Registers hold a float's bits. */
static f32 as_f32(u32 bits) { f32 x; memcpy(&x, &bits, 4); return x; }
static f64 as_f64(u64 bits) { f64 x; memcpy(&x, &bits, 8); return x; }
static u32 bits_f32(f32 x) { u32 bits; memcpy(&bits, &x, 4); return bits; }
static u64 bits_f64(f64 x) { u64 bits; memcpy(&bits, &x, 8); return bits; }

static s128 clamped(f64 x, int width, int is_signed) {
    s128 end = (s128)1 << (width - is_signed), low = is_signed ? -end : 0;
    if (x != x) return width == 64 ? (s128)1 << 63 : 0;
    return x >= (f64)end ? end - 1 : x <= (f64)low ? low : (s128)x;
}

static u64 mask(u32 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
static u32 clz(u64 x, u32 width) { return x ? __builtin_clzll(x) - (64 - width) : width; }

static u64 brev(u64 x, u32 width) {
    u64 result = 0;
    for (u32 i = 0; i < width; i++) result |= (x >> i & 1) << (width - 1 - i);
    return result;
}

static u32 bfind(s128 x, u32 width, int as_shift) {
    u32 zeros = clz(x < 0 ? ~x : x, width);
    return zeros == width ? ~0u : as_shift ? zeros : width - 1 - zeros;
}

static u64 bfe(u64 x, u8 place, u8 count, u32 width, int is_signed) {
    u32 inside = place >= width ? 0 : place + count > width ? width - place : count;
    u32 last = place + count > width ? width - 1 : place + count - 1;
    u64 field = inside ? x >> place & mask(inside) : 0;
    return is_signed && count && x >> last & 1 ? field | ~mask(inside) : field;
}

static u64 bfi(u64 field, u64 x, u8 place, u8 count) {
    return place >= 64 ? x : (x & ~(mask(count) << place)) | (field & mask(count)) << place;
}

static u32 prmt(u32 low, u32 high, u32 choices) {
    u32 result = 0;
    for (int i = 0; i < 4; i++, choices >>= 4) {
        u8 byte = ((u64)high << 32 | low) >> 8 * (choices & 7);
        result |= (u32)(u8)(choices & 8 ? (s8)byte >> 7 : byte) << 8 * i;
    }
    return result;
}

static u32 lop3(u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++)
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static void count(struct thread *t, u64 number) {
    u32 *most = t->launch->most + number / WARP * BASIC_BLOCKS;
    for (int block = 0; block < BASIC_BLOCKS; block++) {
        u32 ran = t->ran[block], old = most[block];
        while (ran > old && !__atomic_compare_exchange_n(most + block, &old, ran, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
        t->launch->executed[number] += ran, t->ran[block] = 0;
    }
}

/* Each racer takes the next GPU thread, in a scrambled order so that nothing can lean on the natural one. */
static void *race(void *shared) {
    struct launch *launch = shared;
    u32 ran[BASIC_BLOCKS] = {0};
    struct thread t = {launch, .ntid = launch->threads, .nctaid = launch->blocks, .ran = ran};
    u64 total = launch->blocks * launch->threads, turn;
    if (setjmp(t.escape)) return 0;
    while (!launch->failed && (turn = __atomic_fetch_add(&launch->taken, 1, __ATOMIC_RELAXED)) < total) {
        u64 number = (turn + 1) * 2654435761u % total; /* a prime, so each comes once */
        t.tid = number % launch->threads, t.ctaid = number / launch->threads;
        entry(&t, launch->arguments);
        if (launch->most) count(&t, number);
    }
    return 0;
}

int run(u64 arena, u64 arena_size, const u16 *live, u64 blocks, u64 threads, u64 *arguments, u32 *most,
        u64 *executed, char *fault) {
    struct launch launch = {arena, arena_size, live, blocks, threads, arguments, most, executed, fault};
    pthread_t racers[RACERS];
    int started = 0;
    while (started < RACERS - 1 && !pthread_create(&racers[started], 0, race, &launch)) started++;
    race(&launch);
    while (started) pthread_join(racers[--started], 0);
    return launch.failed;
}
