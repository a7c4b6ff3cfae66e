// Takes 20,000 page faults in one function, slowly enough for each sample to be kept.
#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 20000, PAGE = 4096 };

__attribute__((noipa)) static void touch(char* page) { *page = 1; }

int main(void) {
  char* memory = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, PAGES * PAGE, MADV_NOHUGEPAGE);
  for (int page = 0; page < PAGES; page++) {
    touch(memory + page * PAGE);
    if (page % 500 == 0) usleep(2000);
  }
}
