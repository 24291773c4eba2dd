#include "read/coverage.h"

#include "base/units.h"

/* As many as read-ahead can follow, so that readers who scan side by side never count. */
#define MAX_RUNS 32
/* A run that keeps missing beyond this is a scan that is short of memory. */
#define MOST_PER_RUN (4 * MIB)
#define CELLS 64
/* The header and one tensor are not a load. */
#define JUMPS_OF_A_LOAD 3
#define MAX_CAUTION 3

/* Reads that follow one another. It counts only once later runs have pushed it out. */
struct run {
    uint64_t start;
    uint64_t next;
    uint64_t missed; /* bytes */
};

struct coverage {
    uint64_t file_size;
    enum format format;
    uint64_t read;
    uint64_t jumps; /* runs that began with a miss */
    uint64_t scattered;
    uint64_t cells[CELLS]; /* `scattered` by place, so that a hot spot cannot add up to much */
    unsigned run_count;
    struct run runs[MAX_RUNS]; /* the latest first */
};

enum format format_of_name(const char *name)
{
    static const char *const weights[] = {".safetensors", ".gguf", ".pt", ".pth", ".ckpt", NULL};
    static const char *const columnar[] = {".parquet", ".parq", ".pq", ".orc", NULL};
    g_autofree char *extension = g_ascii_strdown(strrchr(name, '.') ?: "", -1);

    if (g_strv_contains(weights, extension))
        return FORMAT_WEIGHTS;
    return g_strv_contains(columnar, extension) ? FORMAT_COLUMNAR : FORMAT_UNKNOWN;
}

bool format_is_columnar(const char end[static 4])
{
    /* Parquet, plain or encrypted, and ORC, whose last byte is a length. */
    return memcmp(end, "PAR1", 4) == 0 || memcmp(end, "PARE", 4) == 0 || memcmp(end, "ORC", 3) == 0;
}

struct coverage *coverage_new(uint64_t file_size, enum format format)
{
    struct coverage *coverage = g_new0(struct coverage, 1);

    coverage->file_size = file_size;
    coverage->format = format;
    return coverage;
}

/* The kernel may send neighbouring reads out of order. */
static bool continues(const struct run *run, struct extent read)
{
    uint64_t length = extent_length(read);

    return read.start <= run->next + length && run->next <= read.start + 2 * length;
}

static void count_run(struct coverage *coverage, const struct run *run)
{
    uint64_t cell_size = coverage->file_size / CELLS + 1;
    uint64_t *cell = &coverage->cells[MIN(run->start / cell_size, CELLS - 1)];
    uint64_t bytes = MIN(MIN(run->missed, MOST_PER_RUN), cell_size - *cell);

    *cell += bytes;
    coverage->scattered += bytes;
}

/* Returns its index. */
static unsigned begin_run(struct coverage *coverage, uint64_t start)
{
    if (coverage->run_count == MAX_RUNS)
        count_run(coverage, &coverage->runs[--coverage->run_count]);
    coverage->runs[coverage->run_count] = (struct run){start, start};
    return coverage->run_count++;
}

void coverage_observe(struct coverage *coverage, struct extent read, bool missed)
{
    unsigned index = 0;

    while (index < coverage->run_count && !continues(&coverage->runs[index], read))
        index++;
    if (index == coverage->run_count) {
        index = begin_run(coverage, read.start);
        coverage->jumps += missed;
    }

    struct run run = coverage->runs[index];

    run.next = MAX(run.next, read.end);
    run.missed += missed ? extent_length(read) : 0;
    memmove(coverage->runs + 1, coverage->runs, index * sizeof run);
    coverage->runs[0] = run;
    coverage->read += extent_length(read);
}

bool coverage_is_due(const struct coverage *coverage, unsigned caution)
{
    if (coverage->format == FORMAT_COLUMNAR)
        return false;
    if (coverage->format == FORMAT_WEIGHTS && caution == 0)
        return coverage->jumps >= JUMPS_OF_A_LOAD &&
               coverage->read > coverage->file_size / COVERAGE_PART_OF_WEIGHTS;
    return coverage->scattered > coverage->file_size / COVERAGE_PART << caution;
}

unsigned coverage_next_caution(unsigned caution, uint64_t file_size, uint64_t bytes_read)
{
    return bytes_read < file_size / 2 ? MIN(caution + 1, MAX_CAUTION) : 0;
}
