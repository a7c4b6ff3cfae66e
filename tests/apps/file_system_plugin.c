// Preloaded, it makes the folder FILE_SYSTEM_AT behave as a network file system of the kind
// FILE_SYSTEM:
//   dvs, fuse    shared mappings are refused: the writable ones with ENOSYS, or all with ENODEV
//   nfs          as it is, but the name of each file that is opened there is added to
//                FILE_SYSTEM_AT.log
//   gpfs         `read` sees what was written through a shard's mapping only after an msync
//   late-close   closing a shard that is over the quota fails
//   late-page    space over the quota is granted, and then its pages raise SIGBUS
//   full         a shard can be created, but not written
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ALIAS(name) __attribute__((alias(name)))
// The virtual GPU comes after this library, and needs to see these calls too.
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { QUOTA = 400 << 10, LONGEST_PATH = 1024 };

static int is(const char* kind) { return !strcmp(getenv("FILE_SYSTEM"), kind); }

static int is_there(const char* path) { return !strncmp(path, getenv("FILE_SYSTEM_AT"), strlen(getenv("FILE_SYSTEM_AT"))); }

static int file_is_there(int file, char* path) {
  char link[32];
  sprintf(link, "/proc/self/fd/%d", file);
  long length = syscall(SYS_readlink, link, path, LONGEST_PATH - 16);
  return length > 0 && (path[length] = 0, is_there(path));
}

static int is_shard(int file) {
  char path[LONGEST_PATH];
  return file_is_there(file, path) && !strcmp(path + strlen(path) - 6, ".shard");
}

static long size_of(int file) {
  struct stat about;
  return syscall(SYS_fstat, file, &about) ? 0 : about.st_size;
}

static int open_with(const char* path, const char* suffix, int flags) {
  char whole[LONGEST_PATH + 16];
  sprintf(whole, "%s%s", path, suffix);
  return syscall(SYS_open, whole, flags | O_CLOEXEC, 0644);
}

// Copies what `to` lacks of `from` after `offset`, and closes both.
static void copy(int from, int to, off_t offset) {
  lseek(to, offset, SEEK_SET);
  while (sendfile(to, from, &offset, 1 << 20) > 0) {
  }
  syscall(SYS_close, from), syscall(SYS_close, to);
}

static char mapped_shard[LONGEST_PATH];

void* mmap(void* address, size_t length, int rights, int flags, int file, off_t offset) {
  char path[LONGEST_PATH];
  if (!(flags & MAP_SHARED) || file < 0 || !file_is_there(file, path)) {
  } else if (is("fuse") || (is("dvs") && rights & PROT_WRITE)) {
    return errno = is("dvs") ? ENOSYS : ENODEV, MAP_FAILED;
  } else if (is("gpfs") && is_shard(file)) {
    int shadow = open_with(strcpy(mapped_shard, path), ".shadow", O_RDWR | O_CREAT);
    copy(open_with(path, "", O_RDONLY), dup(shadow), size_of(shadow));
    address = (void*)syscall(SYS_mmap, address, length, rights, flags, shadow, offset);
    return syscall(SYS_close, shadow), address;
  }
  return NEXT(mmap)(address, length, rights, flags, file, offset);
}
void* mmap64(void*, size_t, int, int, int, off64_t) ALIAS("mmap");

int msync(void* address, size_t length, int flags) {
  if (*mapped_shard) copy(open_with(mapped_shard, ".shadow", O_RDONLY), open_with(mapped_shard, "", O_WRONLY), 0);
  return syscall(SYS_msync, address, length, flags);
}

int statfs(const char* path, struct statfs* about) {
  char real[4096];
  int outcome = syscall(SYS_statfs, path, about);
  if (!outcome && realpath(path, real) && is_there(real)) about->f_type = NFS_SUPER_MAGIC;
  return outcome;
}
int statfs64(const char*, struct statfs64*) ALIAS("statfs");

int open(const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int file = NEXT(open)(name, flags, va_arg(rest, int));
  va_end(rest);
  char path[LONGEST_PATH];
  if (file >= 0 && is("nfs") && file_is_there(file, path)) {
    int log = open_with(getenv("FILE_SYSTEM_AT"), ".log", O_WRONLY | O_CREAT | O_APPEND);
    dprintf(log, "%d %s\n", getpid(), strrchr(path, '/') + 1);
    syscall(SYS_close, log);
  }
  return file;
}
int open64(const char*, int, ...) ALIAS("open");

int close(int file) {
  int fails = is("late-close") && is_shard(file) && (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY && size_of(file) > QUOTA;
  int outcome = syscall(SYS_close, file);
  return fails ? errno = EDQUOT, -1 : outcome;
}

int posix_fallocate(int file, off_t offset, off_t length) {
  if (is("full") && is_shard(file)) return EDQUOT;
  if (is("late-page") && is_shard(file) && offset + length > QUOTA) length = QUOTA - offset;
  return length > 0 && syscall(SYS_fallocate, file, 0, offset, length) ? errno : 0;
}
int posix_fallocate64(int, off64_t, off64_t) ALIAS("posix_fallocate");

ssize_t pwrite(int file, const void* bytes, size_t length, off_t offset) {
  return is("full") && is_shard(file) ? errno = EDQUOT, -1 : syscall(SYS_pwrite64, file, bytes, length, offset);
}
ssize_t pwrite64(int, const void*, size_t, off64_t) ALIAS("pwrite");
