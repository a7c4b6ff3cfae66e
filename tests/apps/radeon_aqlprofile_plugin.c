// Stands in front of aqlprofile, whose packets for a Radeon the virtual GPU could not run, and has
// it build an MI210's. With TAKES_BITMAP set it knows the third version of the agent's description,
// and notes each bitmap in bitmaps.txt.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct agent {
  const char* arch;
  uint32_t xccs, engines, compute_units, arrays_per_engine, domain, location;
};

int aqlprofile_register_agent_info(uint64_t* handle, const struct agent* given, int version) {
  int (*real)(uint64_t*, const struct agent*, int) = dlsym(RTLD_NEXT, "aqlprofile_register_agent_info");
  if (version == 3 && getenv("TAKES_BITMAP")) {
    const uint32_t(*bitmap)[4] = (const void*)(given + 1);
    FILE* notes = fopen("bitmaps.txt", "a");
    fprintf(notes, "%s %x %x %x\n", given->arch, bitmap[0][0], bitmap[0][1], bitmap[1][3]);
    fclose(notes);
    version = 2;
  }
  struct agent renamed = *given;
  renamed.arch = "gfx90a";
  return real(handle, &renamed, version);
}
