// steps CODE_OBJECT: does as each word of stdin says, then makes the file "step-N".
//   kernel        runs one of N workgroups to its end
//   EXEC          calls that one of the exec family, which fails
//   EXEC!         the same, which starts a shell that prints its arguments and $WORD
//   shut_down     shuts the runtime down
//   mark          sets a marker, through the tool library's own function
//   exit          goes on inside a handler of exit; quick_exit likewise
//   kill          dies of SIGKILL
//   abort         launches a kernel that never ends, and aborts at once
//   pthread_exit  ends the main thread
//   cancel        leaves a cancellation of the thread pending, and takes the next step at once
//   _exit         ends with the status 7
//   marks         sets 50,000 markers
//   bad_header    makes the shard's header a page that raises SIGBUS, and lets no file grow
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <string>

#include "hsa_app.h"

extern "C" __attribute__((weak)) int execveat(int, const char*, char* const*, char* const*, int) noexcept;

#define WORDS "sh", "-c", "echo $* $WORD", "sh", "1", "2", "3", "4", "5", nullptr

static const char* code_object;
static Gpu* gpu;
static hsa_queue_t* queue;
static int step;

static int exec(const std::string& name, const char* path) {
  const char *word_list[] = {WORDS}, *variable_list[] = {"WORD=given", nullptr};
  auto words = (char**)word_list, variables = (char**)variable_list;
  setenv("WORD", "inherited", 1);
  if (name == "execl") return execl(path, WORDS);
  if (name == "execle") return execle(path, WORDS, variables);
  if (name == "execlp") return execlp(path + strlen("/bin/"), WORDS);
  if (name == "execv") return execv(path, words);
  if (name == "execve") return execve(path, words, variables);
  if (name == "execvp") return execvp(path + strlen("/bin/"), words);
  if (name == "execvpe") return execvpe(path + strlen("/bin/"), words, variables);
  if (name == "execveat") return execveat(AT_FDCWD, path, words, variables, 0);
  return fexecve(open(access(path, F_OK) ? "/" : path, O_RDONLY), words, variables);
}

static void tell() { fclose(fopen(("step-" + std::to_string(step)).c_str(), "w")); }

static void spoil_header() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; getline(maps, line);) {
    unsigned long start, offset;
    sscanf(line.c_str(), "%lx-%*x %*s %lx", &start, &offset);
    if (offset || line.substr(line.size() - 6) != ".shard") continue;
    mmap((void*)start, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memfd_create("empty", 0), 0);
  }
  rlimit size = {4096, 4096};
  setrlimit(RLIMIT_FSIZE, &size);
}

static void go_on() {
  for (char text[32]; tell(), scanf("%31s", text) == 1;) {
    std::string word = text;
    step++;
    if (word == "cancel" && scanf("%31s", text) == 1) word = text, step++, pthread_cancel(pthread_self());
    if (word == "kernel" || word == "abort") {
      if (!gpu) gpu = new Gpu(code_object), queue = gpu->queue(64);
      Packet packet = gpu->dispatch(step);
      if (word == "abort") packet.grid_size_x = 0xffffffff, packet.grid_size_y = packet.grid_size_z = 65535;
      submit(queue, {packet});
      if (word == "abort") abort();
      finish(queue);
    } else if (word == "shut_down") {
      CHECK(hsa_queue_destroy(queue));
      CHECK(hsa_shut_down());
    } else if (word == "mark" || word == "marks") {
      auto mark = (void (*)(const char*))dlsym(RTLD_DEFAULT, "roctxMarkA");
      for (int count = word == "mark" ? 1 : 50000; count--;) mark("a step");
      pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    } else if (word == "bad_header") {
      spoil_header();
    } else if (word == "_exit") {
      _exit(7);
    } else if (word == "exit") {
      atexit(go_on), exit(0);
    } else if (word == "quick_exit") {
      at_quick_exit(go_on), quick_exit(0);
    } else if (word == "kill") {
      raise(SIGKILL);
    } else if (word == "pthread_exit") {
      pthread_exit(nullptr);
    } else if (word.back() == '!') {
      exec(word.substr(0, word.size() - 1), "/bin/sh"), abort();
    } else if (exec(word, "/bin/no-such-program") != -1 || errno != (word == "fexecve" ? EACCES : ENOENT)) {
      perror(text), abort();
    }
  }
}

int main(int, char** argv) {
  code_object = argv[1];
  go_on();
}
