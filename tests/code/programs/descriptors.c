/* Descriptors that change behind the C library's wrappers, and bytes that move without read or write.
   test_descriptors.py has what each file truly gets.   descriptors [no-handles] */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPECT(truth) ((truth) || (fprintf(stderr, "line %d\n", __LINE__), exit(1), 0))

static char data[100000];

static int written(const char *name, size_t bytes) {
    int file = open(name, O_RDWR | O_CREAT, 0666);
    errno = EDOM;
    EXPECT(write(file, data, bytes) == (ssize_t)bytes && errno == EDOM);
    return file;
}

static void wait_for_child(int from, int to) {
    if (!fork()) usleep(20000), _exit(write(to, data, 100) < 0);
    EXPECT(read(from, data, 100) == 100);
}

/* As on a file system that has none. */
static void refuse_handles(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_name_to_handle_at, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}));
}

static void change_unseen(void) {
    int ends[2], file = open(".", O_RDONLY | O_DIRECTORY);
    closedir(fdopendir(file));
    char name[] = "temporary-XXXXXX";
    EXPECT(mkstemp(name) == file && write(file, data, 1000) == 1000 && !unlink(name) && write(file, data, 1) == 1);

    /* The new file may well get the old one's inode. */
    syscall(SYS_close, file);
    EXPECT(syscall(SYS_openat, AT_FDCWD, "raw", O_WRONLY | O_CREAT, 0666) == file && write(file, data, 7) == 7);

    int other = written("duplicated", 10);
    syscall(SYS_close, file);
    EXPECT(dup(other) == file && write(file, data, 1) == 1);

    file = written("busy", 0);
    for (int i = 0; i < 5000; i++) write(file, data, 1);
    dup2(written("replacement", 0), file);
    for (int i = 0; i < 3000; i++) write(file, data, 1);
    syscall(SYS_close, file);
    EXPECT(!pipe(ends) && ends[0] == file);
    wait_for_child(ends[0], ends[1]);

    FILE *command = popen("true", "r");
    file = fileno(command);
    getc(command);
    pclose(command);
    EXPECT(dup(written("after-popen", 0)) >= 0 && write(file, data, 5) == 5);

    file = written("parent", 0);
    if (!vfork()) dup2(creat("child", 0666), file), write(file, data, 1), _exit(0);
    write(file, data, 900);

    mkfifo("fifo", 0666);
    file = open("fifo", O_RDWR);
    wait_for_child(file, file);
}

static void copy(void) {
    int ends[2], source = written("source", 50000);
    pipe(ends);
    EXPECT(copy_file_range(source, &(off_t){0}, written("copied", 0), NULL, 99999, 0) == 50000);
    EXPECT(sendfile(written("sent", 0), source, &(off_t){0}, 4000) == 4000);
    EXPECT(splice(source, &(off_t){0}, ends[1], NULL, 300, 0) == 300);
    EXPECT(splice(ends[0], NULL, written("spliced", 0), NULL, 300, 0) == 300);
}

static sigjmp_buf before_read;
static void jump_out(int signal) { siglongjmp(before_read, signal); }

/* Neither read returns. */
static void *leave_reads(void *pipe_end) {
    if (!sigsetjmp(before_read, 1)) {
        sigset_t alarm;
        sigemptyset(&alarm);
        signal(SIGALRM, jump_out);
        ualarm(2000, 0);
        pthread_sigmask(SIG_SETMASK, &alarm, NULL);
        read(*(int *)pipe_end, data, 1);
    }
    close(written("small-stack", 11));
    pthread_cancel(pthread_self());
    read(*(int *)pipe_end, data, 1);
    return NULL;
}

/* A path of 1,400 bytes needs more room than a short one, and the kernel tells none of over 4,096. */
static void *go_deep(void *unused) {
    memset(data, 'd', 200);
    for (int depth = 1; depth <= 21; depth++) {
        EXPECT(!mkdir(data, 0777) && !chdir(data));
        if (depth == 7) written("long-a", 20), written("long-b", 30);
    }
    written("too-long", 40);
    return unused;
}

static void *on_small_stack(void *(*function)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    EXPECT(!pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN) && !pthread_create(&thread, &small, function, argument));
    pthread_join(thread, &argument);
    return argument;
}

int main(int argc, char **argv) {
    int ends[2], start = open(".", O_PATH);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    MPI_Init(&argc, &argv);
    if (argc > 1) refuse_handles();
    change_unseen();
    copy();
    pipe(ends);
    EXPECT(on_small_stack(leave_reads, ends) == PTHREAD_CANCELED);
    on_small_stack(go_deep, NULL);
    fchdir(start);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
