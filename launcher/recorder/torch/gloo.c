/* torch.distributed over gloo. A launch and its wait are events, like MPI's nonblocking calls, and a worker's
   execution is a span. Of PyTorch's objects only addresses are used. */
#include "devices/spans.h"
#include "mpi/comms.h"
#include "process/memory.h"
#include "torch/torch_symbols.h"
#include "torch/training.h"

#ifdef __x86_64__

enum { MOST_GROUPS = 1024, STORES = 8, CHANNEL_BITS = 12 };

static struct group {
    word address;
    uint32_t id, collectives;
    int size;
    bool is_world;
} groups[MOST_GROUPS];
static int group_count;

/* A ring of the latest operations, each under the address of PyTorch's Work object. It is searched from the newest. */
static struct gloo_work {
    word address;
    int function, op;
    struct envelope about;
    struct lane_span span;
    struct writer *writer;
    int64_t event;
    unsigned backward_pass;
    bool executed, awaited;
} works[1024];
static uint64_t work_count;
static bool busy;

static struct gloo_work *work_of_age(uint64_t age) {
    return age < work_count && age < LENGTH(works) ? &works[(work_count - 1 - age) % LENGTH(works)] : NULL;
}

static struct gloo_work *find_work(word address) {
    struct gloo_work *work;
    for (uint64_t age = 0; (work = work_of_age(age)) && work->address != address;) age++;
    return work;
}

/* A group's id must be the same in all its members. It is a hash of the prefixes of the group's store, so the hashes
   of the last few stores are kept. */
static struct store {
    word address;
    uint64_t hash;
} stores[STORES];
static unsigned store_count;

static uint64_t hash_of_store(word address) {
    for (unsigned age = 1; age <= STORES; age++)
        if (stores[(store_count - age) % STORES].address == address) return stores[(store_count - age) % STORES].hash;
    return 0;
}

EXPORT void on_store(word store, const char *const *prefix, const word *inner) __asm__(TORCH_STORE);
void on_store(word store, const char *const *prefix, const word *inner) {
    struct store made = {store, mix_text(hash_of_store(*inner), *prefix)};
    stores[ADD(store_count, 1) % STORES] = made;
    TORCH(TORCH_STORE)(store, prefix, inner);
}

/* Making the first group brings the ranks together as MPI_Init does. */
EXPORT void on_group(word address, const word *store, int rank, int size, word options) __asm__(TORCH_GROUP);
void on_group(word address, const word *store, int rank, int size, word options) {
    uint64_t hash = hash_of_store(*store);
    TORCH(TORCH_GROUP)(address, store, rank, size, options);
    if (!follow_training(rank, size)) return;
    lock(&busy);
    hold();
    if (group_count == MOST_GROUPS) note(NOTE_COMMUNICATORS_FULL);
    else groups[group_count++] = (struct group){address, publish_comm(hash, size, rank), 0, size, size == header->size && rank == header->rank};
    release();
    unlock(&busy);
}

/* A call that is being recorded. It is closed even if it throws, and then has no effect. */
struct visit {
    struct call call;
    bool recorded;
};

static void open_visit(struct visit *visit, int function, struct envelope about) {
    visit->call = (struct call){.function = &functions[function], .frame = {.pc = FROM_PYTHON}};
    if ((visit->recorded = enter(&visit->call))) draft_event(&visit->call, OP_NONE, about, 0, 0);
}

static void stop_clock(struct call *call) {
    int64_t now = ticks();
    if (!call->end) call->end = now > call->start ? now : call->start;
}

static void close_visit(struct visit *visit) {
    if (!visit->recorded) return;
    stop_clock(&visit->call);
    leave(&visit->call, 0);
}

enum form_of_data { NOTHING, UNSIZED, TENSOR, VECTOR };

/* Through the functions that PyTorch keeps stable for compiled models. A tensor is one pointer. */
static int64_t bytes_of(enum form_of_data form, const word *data) {
    if (form == NOTHING) return 0;
    torch_function count_of = TORCH("aoti_torch_get_numel"), type_of = TORCH("aoti_torch_get_dtype"),
                   size_of = TORCH("aoti_torch_dtype_element_size");
    if (form == UNSIZED || !count_of || !type_of || !size_of) return UNKNOWN;
    int64_t bytes = 0, count;
    int32_t type;
    for (word tensor = form == TENSOR ? (word)data : data[0], end = form == TENSOR ? tensor + 1 : data[1]; tensor < end; tensor += sizeof(word)) {
        if ((int)count_of(tensor, &count) || (int)type_of(tensor, &type)) return UNKNOWN;
        bytes += count * size_of(type);
    }
    return bytes;
}

/* A message's peer is known where its group is the world. */
static struct envelope address_of(struct group *group, int op, int peer, int tag) {
    static struct { uint64_t key; uint32_t count; } channels[1 << CHANNEL_BITS];
    static unsigned used;
    if (!group) return NO_ENVELOPE;
    if (op == OP_COLLECTIVE_START) return (struct envelope){-1, -1, group->id, as_ordinal(group->collectives++)};
    if (!group->is_world) return (struct envelope){-1, tag, group->id, UNKNOWN_ORDINAL};
    uint64_t key = mix(mix(mix(group->id, op), peer), tag) | 1;
    unsigned at = slot_of(key, CHANNEL_BITS);
    while (channels[at].key && channels[at].key != key) at = (at + 1) % LENGTH(channels);
    if (!channels[at].key && used == LENGTH(channels) / 2) return note(NOTE_CHANNELS_FULL), (struct envelope){peer, tag, group->id, UNKNOWN_ORDINAL};
    used += !channels[at].key;
    channels[at].key = key;
    return (struct envelope){peer, tag, group->id, as_ordinal(channels[at].count++)};
}

/* One operation may be made of others, and only the outer one counts. */
static PER_THREAD struct gloo_work *launching;

static void end_launch(struct gloo_work *const *work) {
    if (*work) launching = NULL;
}

static word launch(torch_function real, const word *a, int function, const char *name, enum form_of_data form, int data) {
    if (!recording_calls || paused || launching) return real(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    int op = function == CALL_torch_send ? OP_SEND : function == CALL_torch_recv ? OP_POST : OP_COLLECTIVE_START;
    struct lane_span span = launch_span(KIND_COLLECTIVE, name, ON_HOST, 0, bytes_of(form, (const word *)a[data]), ticks());
    lock(&busy);
    struct group *group = groups + group_count;
    while (group > groups && group[-1].address != a[1]) group--;
    group = group > groups ? group - 1 : NULL;
    struct envelope about = address_of(group, op, a[3], a[4]);
    if (group && op == OP_COLLECTIVE_START) span.group = about.comm, span.ordinal = about.ordinal, span.members = group->size;
    __attribute__((cleanup(end_launch))) struct gloo_work *work = launching = &works[work_count++ % LENGTH(works)];
    *work = (struct gloo_work){0, function, op, about, span, .backward_pass = backward_passes};
    unlock(&busy);

    __attribute__((cleanup(close_visit))) struct visit visit;
    open_visit(&visit, function, about);
    word made = real(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    if (!work->address) PUBLISH(work->address, *(word *)made);
    if (!visit.recorded) return made;
    stop_clock(&visit.call);
    int64_t bytes = op == OP_POST || span.bytes < 0 ? 0 : span.bytes;
    if (op == OP_POST) about.ordinal = UNKNOWN_ORDINAL;
    visit.call.edge->bytes += bytes;
    work->event = emit(&visit.call, op, about, bytes, -1);
    work->writer = visit.call.writer;
    return made;
}

#define LAUNCH(method, operation, form, data, symbol)                                                      \
    EXPORT word on_##method##_launch(word, word, word, word, word, word, word) __asm__(GLOO symbol);       \
    word on_##method##_launch(word a, word b, word c, word d, word e, word f, word g) {                    \
        return launch(TORCH(GLOO symbol), (word[]){a, b, c, d, e, f, g}, CALL_torch_##operation, "gloo:" #operation, form, data); \
    }
GLOO_OPERATIONS(LAUNCH)

/* A worker may begin before the launch returns. */
EXPORT void on_enqueue(word group, const word *work) __asm__(TORCH_ENQUEUE);
void on_enqueue(word group, const word *work) {
    if (launching && !launching->address) PUBLISH(launching->address, *work);
    else if (!launching && recording_calls && !paused) note(NOTE_UNKNOWN_TORCH);
    TORCH(TORCH_ENQUEUE)(group, work);
}

/* Marks a work as executed or as awaited, and returns a copy. Its address is 0 if it is unknown or was so marked before. */
static struct gloo_work take_work(word address, bool to_execute) {
    struct gloo_work taken = {0};
    if (!recording_calls) return taken;
    lock(&busy);
    struct gloo_work *work = find_work(address);
    bool *done = !work ? NULL : to_execute ? &work->executed : &work->awaited;
    if (done && !*done) taken = *work, *done = true;
    unlock(&busy);
    return taken;
}

static void finish_work(struct gloo_work *work, int64_t start) {
    work->span.lane = own_lane() ?: 2 * MAX_TEAM;
    work->span.start = start;
    work->span.end = ticks();
    finish_span(work->span);
}

EXPORT void on_execute(const word *address) __asm__(TORCH_EXECUTE);
void on_execute(const word *address) {
    struct gloo_work work = take_work(*address, true);
    int64_t start = work.address ? ticks() : 0;
    TORCH(TORCH_EXECUTE)((word)address);
    if (work.address) finish_work(&work, start);
}

static void report_done(struct visit *visit, const struct gloo_work *work) {
    if (!visit->recorded) return;
    stop_clock(&visit->call);
    int op = work->op == OP_SEND ? OP_SEND_DONE : work->op == OP_POST ? OP_RECV : OP_COLLECTIVE_DONE;
    emit(&visit->call, op, work->about, op == OP_RECV && work->span.bytes > 0 ? work->span.bytes : 0,
         work->writer == visit->call.writer ? work->event : -1);
}

/* In calls.txt, each operation is followed by its wait. No worker thread executes a send or a receive, so its span
   ends here. */
static word wait_for(torch_function real, word address, word timeout) {
    struct gloo_work work = take_work(address, false);
    if (!work.address) return real(address, timeout);
    __attribute__((cleanup(close_visit))) struct visit visit;
    open_visit(&visit, work.function + 1, work.about);
    word result = real(address, timeout);
    report_done(&visit, &work);
    if (work.op != OP_COLLECTIVE_START) finish_work(&work, work.span.launched);
    return result;
}

#define WAIT(name, symbol)                        \
    EXPORT word name(word, word) __asm__(symbol); \
    word name(word address, word timeout) { return wait_for(TORCH(symbol), address, timeout); }
WAIT(on_work_wait, TORCH_WAIT)
WAIT(on_send_wait, TORCH_WAIT_FOR_SEND)
WAIT(on_recv_wait, TORCH_WAIT_FOR_RECV)

static bool is_gradient(const struct gloo_work *work) {
    return work->function == CALL_torch_all_reduce && !work->awaited && work->backward_pass == backward_passes;
}

/* DistributedDataParallel waits for its gradients here, and not through their works. */
EXPORT void on_gradients(word reducer) __asm__(TORCH_WAIT_FOR_GRADIENTS);
void on_gradients(word reducer) {
    uint64_t oldest = work_count;
    struct envelope about = NO_ENVELOPE;
    __attribute__((cleanup(close_visit))) struct visit visit = {0};
    if (recording_calls) {
        lock(&busy);
        const struct gloo_work *work;
        for (uint64_t age = 0; (work = work_of_age(age)) && work->backward_pass == backward_passes; age++)
            if (is_gradient(work)) {
                oldest = work_count - 1 - age;
                if (!about.comm) about = work->about;
            }
        unlock(&busy);
        if (about.comm) open_visit(&visit, CALL_torch_all_reduce_wait, about);
    }
    uint64_t end = work_count;
    TORCH(TORCH_WAIT_FOR_GRADIENTS)(reducer);
    for (uint64_t number = oldest; about.comm && number < end; number++) {
        struct gloo_work *work = &works[number % LENGTH(works)];
        if (is_gradient(work)) work->awaited = true, report_done(&visit, work);
    }
}

#endif
