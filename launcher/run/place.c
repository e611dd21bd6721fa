/* Rank, size and job key, from whichever launcher started us. */
#include "run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The names of variables. */
struct launcher {
    const char *sign; /* is set by this launcher alone */
    const char *rank, *size, *local_rank, *local_size;
    const char *job[4]; /* together name the job */
    const char *hosts;  /* their number, where there is no local size */
    bool hydra;
};

/* The first that matches wins. Slurm's comes late, because mpirun in an allocation inherits its variables.
 * torchrun's comes first, because any of the others may start it. Its id can be `none`. */
static const struct launcher LAUNCHERS[] = {
    {"TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
     .job = {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"}},
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", .job = {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"I_MPI_HYDRA_UUID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", .job = {"I_MPI_HYDRA_UUID"}},
    {"MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS",
     .job = {"SLURM_JOB_ID", "PBS_JOBID"}, .hydra = true},
    {"MPI_LOCALNRANKS", "PMI_ID", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", .job = {"PMI_PORT"}, .hydra = true},
    {"MPISPAWN_MPIRUN_ID", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE", .job = {"MPISPAWN_MPIRUN_HOST", "MPISPAWN_MPIRUN_ID"}},
    {"PALS_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", .job = {"PALS_APID"}},
    /* Slurm's Cray plugin imitates PALS. */
    {"PALS_APID", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PMI_LOCAL_SIZE", .job = {"PALS_APID"}},
    /* Flux's ids are unique only within an instance, and each batch job is one. */
    {"FLUX_JOB_ID", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", "",
     .job = {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH", "FLUX_ENCLOSING_ID"}, .hosts = "FLUX_JOB_NNODES"},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE",
     .job = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
    {"PMIX_NAMESPACE", "PMIX_RANK", "", "", "", .job = {"PMIX_NAMESPACE"}},
};

static const char *variable(const char *name) {
    const char *value = name ? getenv(name) : NULL;
    return value ? value : "";
}

/* FNV-1a, with the terminator, so that "1", "23" and "12", "3" differ. */
static uint64_t mix(uint64_t hash, const char *text) {
    do hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    while (*text++);
    return hash;
}

/* MPICH's Hydra exports no job id. But each host's proxy, an ancestor of ours, has the address of mpiexec
 * on its command line. */
static uint64_t mix_hydra_address(uint64_t hash) {
    char words[4096];
    for (pid_t pid = getppid(); pid > 0; pid = parent_of(pid)) {
        char *end = words + read_proc(pid, "cmdline", words, sizeof words);
        bool is_proxy = false;
        for (char *word = words, *next; (next = word + strlen(word) + 1) < end; word = next) {
            is_proxy |= !strcmp(word, "--control-port");
            if (is_proxy && (!strcmp(word, "--control-port") || !strcmp(word, "--pgid"))) hash = mix(hash, next);
        }
        if (is_proxy) break;
    }
    return hash;
}

struct place find_place(void) {
    struct place place = {.rank = "0", .size = "1", .local_rank = "0", .local_size = "1"};
    uint64_t hash = 0xcbf29ce484222325;
    for (const struct launcher *launcher = LAUNCHERS; launcher < LAUNCHERS + COUNT(LAUNCHERS); launcher++) {
        if (!*variable(launcher->sign) || !*variable(launcher->rank)) continue;
        place.rank = variable(launcher->rank);
        place.size = variable(launcher->size);
        place.local_rank = variable(launcher->local_rank);
        place.local_size = strcmp(variable(launcher->hosts), "1") ? variable(launcher->local_size) : place.size;
        for (size_t i = 0; i < COUNT(launcher->job); i++) hash = mix(hash, variable(launcher->job[i]));
        if (launcher->hydra) hash = mix_hydra_address(hash);
        break;
    }
    if (!strcmp(place.size, "1")) { /* a shell on a compute node starts many such jobs under one job id */
        char self[320], host[256] = "";
        gethostname(host, sizeof host - 1);
        snprintf(self, sizeof self, "%s %d %.9f", host, (int)getpid(), seconds_now());
        hash = mix(hash, self);
    }
    snprintf(place.key, sizeof place.key, "%016" PRIx64, mix(hash, place.size));
    return place;
}
